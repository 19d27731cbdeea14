"""Many slow calls at once, through a server process that starts with few file descriptors."""

import asyncio
import resource
from collections import Counter
from contextlib import closing

import aiohttp
import pytest
from aiohttp import web

from skill_registry_server.core.descriptors import raise_descriptor_limit
from tests.support.postgres import free_port
from tests.support.servers import COMMAND, ServerProcess
from tests.support.world import World, ok

CALLS = 1000


@pytest.fixture
def limited(database_url, executor, tmp_path, request):
    """A registry that was started under the `ulimit` options that the test gives."""
    raise_descriptor_limit()
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 8192:
        pytest.skip("the hard limit on open files is too low")
    command = ("sh", "-c", f'ulimit {request.param} && exec "$@"', "sh", COMMAND, "serve")
    server = ServerProcess(tmp_path, command=command, database_url=database_url)
    try:
        with closing(World(server, executor)) as world:
            yield world
    finally:
        server.kill()


async def flood(world, port, skill, meanwhile=lambda: None):
    """The statuses of `CALLS` calls, whose executor answers none until each has arrived or been refused."""
    settled, all_settled, released = 0, asyncio.Event(), asyncio.Event()

    def count():
        nonlocal settled
        settled += 1
        if settled == CALLS:
            all_settled.set()

    async def execute(_):
        count()
        await released.wait()
        return web.json_response({})

    async def call():
        async with http.post("/v1/invoke", json={"skill": skill, "arguments": {}}) as response:
            if not response.ok:
                count()
            return response.status

    runner = web.ServerRunner(web.Server(execute, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=CALLS).start()
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with aiohttp.ClientSession(
        world.url, headers=dict(world.agent.headers), connector=connector
    ) as http:
        statuses = asyncio.gather(*(call() for _ in range(CALLS)))
        await asyncio.wait_for(all_settled.wait(), 60)
        await asyncio.to_thread(meanwhile)
        released.set()
        counts = Counter(await statuses)
    await runner.cleanup()
    return counts


@pytest.mark.parametrize("limited", ["-Sn 256"], indirect=True)
def test_a_thousand_calls_run_at_once(limited):
    port = free_port()
    limited.publish("ask_model", executor={"url": f"http://127.0.0.1:{port}"})
    steps = [{"id": "ask", "skill": "ask_model"}]
    limited.publish("ask_through", executor={"type": "composite", "steps": steps})
    for skill in "ask_model", "ask_through":
        assert asyncio.run(flood(limited, port, skill)) == {200: CALLS}


@pytest.mark.parametrize("limited", ["-n 1500"], indirect=True)
def test_a_hanging_skill_leaves_descriptors_for_others(limited):
    port = free_port()
    limited.publish("hangs", executor={"url": f"http://127.0.0.1:{port}"})
    limited.publish()
    counts = asyncio.run(flood(limited, port, "hangs", lambda: ok(limited.agent.invoke("order_status"))))
    assert counts == {200: 458, 503: 542}
