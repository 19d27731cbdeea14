"""The MCP door beside FastMCP: server CPU for `tools/call` and `tools/list`, on both kinds of revision.

    python -m benchmarks.mcp_server [PYTHON_WITH_FASTMCP]

Both servers check a token and proxy to one executor, and every reply is checked. Needs Linux and Postgres.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
from aiohttp import web

from tests.support.postgres import TemporaryPostgres, free_port
from tests.support.servers import ServerProcess
from tests.support.world import World, ok

MODERN, LEGACY = "2026-07-28", "2025-11-25"
CONNECTIONS, SECONDS = 32, 3
DESCRIPTION = "Use when a customer asks how far along an order is."
PEER = """
import sys, aiohttp, uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth.providers.jwt import StaticTokenVerifier

port, count, executor, token, description = sys.argv[1:]
server = FastMCP("peer", auth=StaticTokenVerifier({token: {"client_id": "agent", "scopes": []}}))
sessions = []

async def tool(order_id: str) -> dict:
    sessions or sessions.append(aiohttp.ClientSession())
    async with sessions[0].post(executor, json={"order_id": order_id}) as reply:
        return await reply.json()

for number in range(int(count)):
    server.tool(tool, name=f"order_{number}", description=description)
app = server.http_app(stateless_http=True, json_response=True)
uvicorn.run(app, port=int(port), loop="uvloop", log_level="error")
"""


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def measure(
    url: str, pid: int, token: str, method: str, revision: str, count: int
) -> tuple[float, float]:
    """Milliseconds of server CPU a request, and requests a second."""
    params: dict = {"name": "order_0", "arguments": {"order_id": "A1"}} if method == "tools/call" else {}
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    headers |= {"MCP-Protocol-Version": revision, "Content-Type": "application/json"}
    if revision == MODERN:
        prefix = "io.modelcontextprotocol/"
        params["_meta"] = {f"{prefix}protocolVersion": revision, f"{prefix}clientCapabilities": {}}
        headers |= {"Mcp-Method": method, "Mcp-Name": "order_0"}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    mark, times = (
        (b'"structuredContent":{"status"', 1) if method == "tools/call" else (b'"inputSchema"', count)
    )

    async def load(deadline: float) -> int:
        done = 0
        while not done or time.monotonic() < deadline:
            async with session.post(f"{url}/mcp", data=body) as reply:
                content = await reply.read()
            assert content.count(mark) == times, content[:500]
            done += 1
        return done

    async with aiohttp.ClientSession(headers=headers) as session:
        await load(time.monotonic() + 0.3)
        cpu, start = cpu_seconds(pid), time.monotonic()
        done = sum(await asyncio.gather(*(load(start + SECONDS) for _ in range(CONNECTIONS))))
    return (cpu_seconds(pid) - cpu) / done * 1000, done / (time.monotonic() - start)


async def start_executor() -> tuple[web.AppRunner, str]:
    async def answer(_: web.Request) -> web.Response:
        return web.json_response({"status": "shipped"})

    app, port = web.Application(), free_port()
    app.router.add_post("/", answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    return runner, f"http://127.0.0.1:{port}/"


def publish(world: World, numbers: range, executor: str) -> None:
    common = {"version": "1.0.0", "description": DESCRIPTION, "permission_level": "read"}
    common |= {"parameters": {"order_id": {"type": "string"}}, "executor": {"type": "http", "url": executor}}
    for start in range(0, len(numbers), 500):
        ids = [f"order_{number}" for number in numbers[start : start + 500]]
        for action, fields in [("register", common), ("publish", {"version": "1.0.0"})]:
            ok(
                world.author.post(
                    "/v1/batch", json={"action": action, "items": [{"id": id, **fields} for id in ids]}
                )
            )


async def listening(port: int, process: subprocess.Popen) -> None:
    while process.poll() is None:
        try:
            return (await asyncio.open_connection("127.0.0.1", port))[1].close()
        except OSError:
            await asyncio.sleep(0.2)
    sys.exit("FastMCP did not start. Name a Python that has fastmcp, aiohttp, uvloop and httptools.")


async def compare(ours: ServerProcess, python: str) -> None:
    runner, executor = await start_executor()
    world, published = World(ours, None), 0
    token = world.agent.token
    for count, methods in [(100, ["tools/call", "tools/list"]), (1000, ["tools/list"])]:
        publish(world, range(published, count), executor)
        published, port = count, free_port()
        peer = subprocess.Popen([python, "-c", PEER, str(port), str(count), executor, token, DESCRIPTION])
        try:
            await listening(port, peer)
            for asked in [(method, revision, count) for method in methods for revision in (MODERN, LEGACY)]:
                cpu, rate = await measure(ours.url, ours.process.pid, token, *asked)
                peer_cpu, peer_rate = await measure(f"http://127.0.0.1:{port}", peer.pid, token, *asked)
                print(
                    "{} {} {:5} skills:".format(*asked),
                    f"CPU {cpu:.3f} ms against {peer_cpu:.3f} ({peer_cpu / cpu:.1f}x);",
                    f"{rate:.0f}/s against {peer_rate:.0f} ({rate / peer_rate:.1f}x)",
                )
        finally:
            peer.terminate()
            peer.wait()
    await runner.cleanup()


def main(python: str = sys.executable) -> None:
    postgres = TemporaryPostgres()
    try:
        with tempfile.TemporaryDirectory() as folder:
            ours = ServerProcess(folder, database_url=postgres.create_database(), approvals_read=0)
            try:
                asyncio.run(compare(ours, python))
            finally:
                ours.stop()
    finally:
        postgres.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
