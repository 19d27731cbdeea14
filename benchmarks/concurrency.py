"""1,000 five-second calls at once, and a capped skill that one caller floods while another uses it.

Run it as `python -m benchmarks.concurrency`. It uses the tests' temporary Postgres.
"""

import asyncio
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial

import aiohttp
from aiohttp import web

from skill_registry import AsyncClient
from skill_registry_server.core.descriptors import LISTEN_BACKLOG, raise_descriptor_limit
from tests.support.postgres import TemporaryPostgres, free_port
from tests.support.servers import ServerProcess
from tests.support.world import World

CALLS, SECONDS = 1000, 5
CAP, CAPPED_SECONDS, FLOOD_SECONDS = 10, 0.1, 5


async def execute(request):
    """Stands in for an HTTP executor, an MCP server and a model."""
    body = await request.json()
    if request.path == "/mcp" and body["method"] != "tools/call":
        if body["method"] != "initialize":
            return web.Response(status=400 if "id" in body else 202)
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
        return web.json_response({"jsonrpc": "2.0", "id": body["id"], "result": result})
    await asyncio.sleep(CAPPED_SECONDS if request.path == "/capped" else SECONDS)
    if request.path == "/mcp":
        return web.json_response({"jsonrpc": "2.0", "id": body["id"], "result": {"content": []}})
    return web.json_response({"choices": [{"message": {"content": "Done."}}]})


async def invoke(http, caller, skill):
    async with http.post("/v1/invoke", json={"skill": skill}, headers=dict(caller.headers)) as response:
        return (await response.json())["code"]


async def burst(name, call, other):
    async def timed(calls):
        started = time.perf_counter()
        return Counter(await asyncio.gather(*calls)), (time.perf_counter() - started) / SECONDS

    async def meanwhile():
        await asyncio.sleep(SECONDS / 2)
        return await timed([other()])

    many = timed(call() for _ in range(CALLS))
    (codes, ratio), (single, single_ratio) = await asyncio.gather(many, meanwhile())
    print(f"{name:16}{codes['ok'] / CALLS:10.2f}{ratio:12.2f}{single['ok']:16}{single_ratio:10.2f}")


async def capped(name, http, connections):
    """`connections` says how many calls each caller keeps in flight."""
    served, end = Counter(), time.monotonic() + FLOOD_SECONDS

    async def repeat(caller):
        while time.monotonic() < end:
            is_ok = await invoke(http, caller, "capped") == "ok"
            served[caller] += is_ok and time.monotonic() < end

    await asyncio.gather(*(repeat(caller) for caller, count in connections.items() for _ in range(count)))
    possible = CAP * FLOOD_SECONDS / CAPPED_SECONDS
    print(f"{name:16}" + "".join(f"{served[caller] / possible:10.2f}" for caller in connections))


async def measure(world, other, port):
    runner = web.ServerRunner(web.Server(execute, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=LISTEN_BACKLOG).start()
    async with (
        aiohttp.ClientSession(world.url, connector=aiohttp.TCPConnector(limit=0)) as http,
        AsyncClient(world.url, world.agent.token) as client,
    ):

        async def by_client():
            return (await client.invoke("http")).code

        print(f"{CALLS:,} calls of {SECONDS} s. Times are ratios to that.")
        print(f"{'':16}{'succeed':>10}{'all done':>12}{'another agent':>16}{'its time':>10}")
        for skill in "http", "write", "mcp", "prompt", "composite":
            await burst(skill, partial(invoke, http, world.agent, skill), partial(invoke, http, other, skill))
        await burst("Python client", by_client, partial(invoke, http, other, "http"))
        print(f"\nTwo callers' shares of what a cap of {CAP} allows, by their calls in flight")
        for flood, few in (200, 1), (200, 20):
            await capped(f"{flood} and {few}", http, {world.agent: flood, other: few})
    await runner.cleanup()


def main():
    raise_descriptor_limit()
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    executors = {
        "http": {"url": url},
        "write": {"url": url},
        "mcp": {"type": "mcp", "url": f"{url}/mcp", "tool": "ask"},
        "prompt": {"type": "prompt", "template": "Say hello."},
        "composite": {"type": "composite", "steps": [{"id": "ask", "skill": "http"}]},
        "capped": {"url": f"{url}/capped", "max_concurrency": CAP},
    }
    with ExitStack() as at_end:
        postgres = at_end.enter_context(closing(TemporaryPostgres()))
        folder = at_end.enter_context(tempfile.TemporaryDirectory())
        server = ServerProcess(
            folder, database_url=postgres.create_database(), chat_url=url, chat_model="any"
        )
        at_end.callback(server.kill)
        world = at_end.enter_context(closing(World(server, server)))
        for skill, executor in executors.items():
            level = "write" if skill == "write" else "read"
            world.publish(skill, executor=executor, permission_level=level, requires_approval=False)
        other = world.principal("other", grants=[{"skills": "*", "max_level": "write"}])
        asyncio.run(measure(world, other, port))


if __name__ == "__main__":
    main()
