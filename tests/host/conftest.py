import asyncio
import json
import os
import subprocess
import textwrap

import pytest

from skill_registry_server.host.environment import ProcessLimits
from skill_registry_server.host.runner import Code, Runner
from skill_registry_server.manifest.parsing.parser import parse_manifest
from tests.support.servers import COMMAND


@pytest.fixture
def write(tmp_path):
    """Writes a file in the test's folder of skills, and returns that folder."""

    def write(name, text):
        path = tmp_path / "skills" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return tmp_path / "skills"

    return write


@pytest.fixture
def load():
    """Starts real workers for a script, and returns a function that calls it."""
    runners = []

    def load(source, method="run", memory_mib=512, files=None, **fields):
        entry = {"script": "run.py", "method": method}
        document = {"id": "try_it", "version": "1.0.0", "description": "A test.", "entry": entry, **fields}
        code = Code(
            parse_manifest(document).manifest, {"run.py": textwrap.dedent(source).encode(), **(files or {})}
        )
        runners.append(runner := Runner(code, ProcessLimits(memory_mib)))

        def call(context=None, **arguments):
            return loop.run(runner.call(json.dumps(arguments).encode(), json.dumps(context or {}).encode()))

        call.runner, call.loop = runner, loop
        return call

    with asyncio.Runner() as loop:
        yield load
        for runner in runners:
            runner.close()


@pytest.fixture
def command():
    def command(*arguments, **variables):
        return subprocess.run(
            [COMMAND, *arguments], capture_output=True, text=True, env=os.environ | variables
        )

    return command


@pytest.fixture
def start_host():
    """Starts `skill-registry host` on a free port, and returns its URL."""
    processes = []

    def start(*arguments, **variables):
        process = subprocess.Popen(
            [COMMAND, "host", "--port", "0", *arguments],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | variables,
        )
        processes.append(process)
        return next(line.split()[-1] for line in process.stdout if line.startswith("Serving"))

    yield start
    for process in processes:
        process.terminate()
        process.communicate(timeout=30)
        assert process.returncode == 0
