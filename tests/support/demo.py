"""The demo as a process, with its data in a folder of the test's."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.postgres import free_port
from tests.support.servers import environment, eventually

ROOT = Path(__file__).parents[2]


@contextmanager
def demo(folder, **settings):
    port = free_port()
    command = [sys.executable, "-m", "examples.shop.demo", "--demo", f"--port={port}"]
    process = subprocess.Popen(
        [*command, f"--data-dir={folder / '.demo'}"], cwd=ROOT, env=environment(**settings)
    )

    def is_ready():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/readyz", verify=False).is_success

    try:
        eventually(is_ready, 120)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait(60)
