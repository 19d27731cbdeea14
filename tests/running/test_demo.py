"""The demo, and the commands that the README and the guides run against it."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.postgres import free_port
from tests.support.servers import environment, eventually
from tests.support.world import Client, ok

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


@pytest.fixture(scope="module")
def follow(tmp_path_factory):
    """Runs the shell blocks of a page, in a folder that stands for the checkout. Only the ports differ."""
    checkout = tmp_path_factory.mktemp("checkout")
    (checkout / ".venv").symlink_to(sys.prefix)

    def follow(page):
        blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
        script = "".join(block for block in blocks if not block.startswith("scripts/"))
        script = script.replace("http://127.0.0.1:8000", url).replace("9001", str(free_port()))
        output = checkout / "output"
        env = environment(url=url, admin_token=None) | {"TMPDIR": str(checkout)}
        with output.open("w") as file:
            shell = subprocess.Popen(
                ["sh", "-ec", script], cwd=checkout, env=env, stdout=file, process_group=0
            )
        try:
            assert shell.wait(240) == 0, output.read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        return output.read_text()

    with demo(checkout) as url:
        yield follow


def test_the_readmes_call_works(follow):
    assert json.loads(follow("README.md"))["data"]["status"] == "shipped"


def test_the_authors_guide_can_be_followed(follow):
    printed = follow("docs/authors.md")
    assert printed.count('"colour": "green"') == 2
    assert "Rolled back 0.1.1" in printed
    assert "item_lookup@0.1.0: retired" in printed


def test_the_command_lines_examples_can_be_followed(follow):
    assert '"refunded_cents": 4500' in follow("docs/cli.md")


def test_a_second_run_keeps_what_was_done_and_no_run_touches_a_real_registry(tmp_path):
    real = {"database_url": f"sqlite:///{tmp_path}/real.db", "data_dir": tmp_path / "real"}

    def signed_in(url, name):
        return Client(url, name, (tmp_path / ".demo" / "tokens" / name).read_text())

    with demo(tmp_path, **real) as url, signed_in(url, "ops") as ops:
        ok(ops.post("/v1/skills/order_cancel/disable", json={"reason": "Trying it."}))
        last = ok(ops.get("/v1/events?order=newest&limit=1"))["items"][0]["revision"]
    with demo(tmp_path, **real) as url, signed_in(url, "ops") as ops, signed_in(url, "assistant") as agent:
        since = [event["type"] for event in ok(ops.get(f"/v1/events?after={last}"))["items"]]
        # The executor has a new port, and the admin a new sign-in link.
        assert since == ["service.bound", "session.link_issued"]
        assert "order_cancel" not in agent.listed()
        assert (
            ok(agent.invoke("order_create", {"sku": "KET-01", "quantity": 3}))["data"]["total_cents"] == 13500
        )
        assert ok(agent.invoke("order_create", {"sku": "KET-01"}), 424)["code"] == "executor_rejected"
    assert [path.name for path in tmp_path.iterdir()] == [".demo"]
