"""A call through the registry to an MCP tool, beside an HTTP executor and the SDK's client with no registry.

Run from the project's root: python -m benchmarks.mcp_executor
"""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable

import aiohttp
from mcp import Client

from tests.support.executor import Executor
from tests.support.servers import ServerProcess
from tests.support.upstream import SessionServer
from tests.support.world import World


async def median_ms(call: Callable[[], Awaitable[object]], rounds: int = 300) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        await call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


async def measure(world: World, url: str) -> dict[str, float]:
    async def invoke(skill: str) -> None:
        async with http.post("/v1/invoke", json={"skill": skill}) as response:
            await response.read()

    async def on_a_new_session() -> None:
        async with Client(url) as client:
            await client.call_tool("find")

    headers = {"Authorization": f"Bearer {world.agent.token}"}
    async with (
        aiohttp.ClientSession(world.url, headers=headers, raise_for_status=True) as http,
        Client(url) as kept,
    ):
        return {
            "registry, http executor": await median_ms(lambda: invoke("over_http")),
            "registry, mcp executor": await median_ms(lambda: invoke("over_mcp")),
            "SDK client alone, one session": await median_ms(lambda: kept.call_tool("find")),
            "SDK client alone, a session a call": await median_ms(on_a_new_session, 30),
        }


def main() -> None:
    upstream = Executor()
    url = upstream.on("/mcp", SessionServer(tools=[{"name": "find", "inputSchema": {"type": "object"}}]))
    with tempfile.TemporaryDirectory() as folder:
        server = ServerProcess(folder)
        try:
            world = World(server, upstream)
            world.publish("over_http")
            world.publish("over_mcp", executor={"type": "mcp", "url": url, "tool": "find"})
            results = asyncio.run(measure(world, url))
        finally:
            server.stop()
            upstream.close()
    for name, milliseconds in results.items():
        print(f"{name:36}{milliseconds:7.2f} ms  {milliseconds / results['registry, http executor']:5.2f}x")


if __name__ == "__main__":
    main()
