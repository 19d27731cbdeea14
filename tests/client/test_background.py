"""Background calls from Python and the command line."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from skill_registry import AsyncClient, Client
from tests.support.command_line import Shell
from tests.support.jobs import HttpJob
from tests.support.postgres import free_port
from tests.support.servers import eventually
from tests.support.world import ok


@pytest.fixture
def job(world, executor):
    return HttpJob(executor).publish(world)


def test_the_client_starts_a_call_and_waits_for_it(world, job):
    with Client(world.url, world.agent.token) as client:
        started = client.start("export")
        assert (started.code, client.wait(started, timeout=0.1).code) == ("accepted", "accepted")
        job.finish()
        ended = client.wait(started.invocation_id)
        assert (ended.data, client.verify(ended)) == ({"rows": 3}, True)
        assert client.wait(client.start("unknown")).code == "skill_not_found"
        assert client.wait("0" * 32).code == "not_found"
        assert client.skills()[0].timeout_seconds == 30 + 3600


@pytest.mark.usefixtures("poll_often")
def test_a_tool_call_in_the_background_waits_for_its_approval(world):
    world.publish(permission_level="write", requires_approval=True)
    call = {"type": "tool_use", "id": "a", "name": "order_status", "input": {"order_id": "A-1"}}
    with Client(world.url, world.agent.token) as client, ThreadPoolExecutor() as pool:
        result = pool.submit(client.run_tool_call, call, background=True)
        [approval] = eventually(lambda: ok(world.approver.get("/v1/approvals"))["items"])
        ok(world.approver.post(f"/v1/approvals/{approval['id']}", json={"decision": "approve"}))
        assert "A-1" in str(result.result()["content"])


@pytest.mark.usefixtures("poll_often")
def test_a_plain_call_waits_for_a_job_that_was_handed_over(world, start, job):
    start()
    world.server.registry.invoker.trackers.is_closing = True
    job.finish()
    with Client(world.url, world.agent.token) as client:
        assert client.invoke("export").data == {"rows": 3}


def test_a_wait_that_cannot_reach_the_registry_does_not_invite_a_repeat():
    answer = Client(f"http://127.0.0.1:{free_port()}", "token").wait("0" * 32, timeout=0.1)
    assert (answer.code, answer.retryable) == ("registry_unreachable", False)


def test_the_async_client_cancels_one(world, job):
    async def run():
        async with AsyncClient(world.url, world.agent.token) as client:
            return await client.wait(await client.cancel(await client.start("export")))

    assert asyncio.run(run()).code == "cancelled"


def test_the_command_line_starts_waits_and_cancels(world, job):
    def run(line, **options):
        return Shell(world)(line, by=world.agent, **options)

    def start():
        return next(line for line in run("invoke export --background").stdout.split("\n") if len(line) == 32)

    id = start()
    assert "is running" in run(f"invocations wait {id} --seconds 0", exits=4).stderr
    job.finish()
    assert json.dumps({"rows": 3}, indent=2) in run(f"invocations wait {id}").stdout

    job.status = {"state": "running"}
    assert "was cancelled" in run(f"invocations cancel {start()}").stderr
