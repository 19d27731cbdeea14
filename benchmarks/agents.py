"""Many agents, each with grants of its own and an open stream or long poll, against ten.

Run it as `python -m benchmarks.agents`, or with `--skills 100000`. It needs what `benchmarks.peers` needs.
"""

import argparse
import asyncio
import gc
import os
import resource
import tempfile
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import httptools
import uvloop

from benchmarks.peers.__main__ import show
from benchmarks.peers.bulk import filled_registry, own_grants
from benchmarks.peers.load import Figures, Work, compare, cpu_seconds, measure, memory_mb, request
from benchmarks.peers.scenarios import ARGUMENTS, REVISIONS, SHIPPED, invocations
from benchmarks.peers.servers import LOAD_CORE, Bench, Ours
from tests.support.postgres import TemporaryPostgres
from tests.support.world import ok

ACCEPT = {"Accept": "application/json, text/event-stream"}
MAX_ENTRIES_FETCHED = 10_000_000
"""With a larger catalog fewer agents fetch their list, or poll: a list of 100,000 skills has 60 MB."""


class Connection(asyncio.Protocol):
    """Counts the notifications in what it reads, and keeps none of it."""

    etag = None
    is_open = False
    told = size = 0

    def connection_made(self, transport) -> None:
        self.transport, self._parser = transport, httptools.HttpResponseParser(self)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_header(self, name: bytes, value: bytes) -> None:
        if name == b"etag":
            self.etag = value.decode()

    def on_body(self, chunk: bytes) -> None:
        self.is_open, self.size = True, self.size + len(chunk)
        self.told += len(chunk) < 500 and b"notifications/tools/list_changed" in chunk

    def on_message_complete(self) -> None:
        self._status.set_result(self._parser.get_status_code())

    async def send(self, message: bytes) -> int:
        self._status = asyncio.get_running_loop().create_future()
        self.transport.write(message)
        return await self._status


async def connect(ours: Ours) -> Connection:
    return (await asyncio.get_running_loop().create_connection(Connection, "127.0.0.1", ours.port))[1]


async def stream(connection: Connection, token: str) -> None:
    await connection.send(request("/mcp", token, None, ACCEPT | {"MCP-Protocol-Version": REVISIONS[1]}))


async def listen(connection: Connection, token: str) -> None:
    prefix, method = "io.modelcontextprotocol/", "subscriptions/listen"
    meta = {f"{prefix}protocolVersion": REVISIONS[0], f"{prefix}clientCapabilities": {}}
    params = {"notifications": {"toolsListChanged": True}, "_meta": meta}
    headers = ACCEPT | {"MCP-Protocol-Version": REVISIONS[0], "Mcp-Method": method}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    await connection.send(request("/mcp", token, message, headers))


async def long_poll(connection: Connection, token: str) -> None:
    await connection.send(request("/v1/me/skills", token, None, {"If-None-Match": "*"}))
    connection.is_open = True
    while True:
        poll = request("/v1/me/skills?wait=60", token, None, {"If-None-Match": connection.etag})
        status = await connection.send(poll)
        assert status in (200, 304), status
        connection.told += status == 200


async def until(condition: Callable[[], bool]) -> None:
    async with asyncio.timeout(300):
        while not condition():
            await asyncio.sleep(0.05)


class Crowd:
    """A server's agents. They take turns at the three ways to wait for a change."""

    def __init__(self, ours: Ours) -> None:
        self.ours, self.connections, self._tasks = ours, [], []
        self._readers = MAX_ENTRIES_FETCHED // ours.skills

    @property
    def told(self) -> int:
        return sum(connection.told for connection in self.connections)

    async def connect(self) -> None:
        self.connections = await asyncio.gather(*(connect(self.ours) for _ in self.ours.agents))
        for number, (connection, token) in enumerate(zip(self.connections, self.ours.agents, strict=True)):
            ways = (stream, listen, long_poll) if number < self._readers else (stream, listen)
            self._tasks.append(asyncio.create_task(ways[number % len(ways)](connection, token)))
        await until(lambda: all(connection.is_open for connection in self.connections))

    async def change(self, make: Callable[[], object], concerned: int) -> None:
        expected = self.told + concerned
        await asyncio.to_thread(make)
        await until(lambda: self.told >= expected)

    async def fetch_lists(self) -> None:
        async def fetch(token: str) -> None:
            connection = await connect(self.ours)
            assert await connection.send(request("/v1/me/skills", token)) == 200
            assert connection.size > 100 * self.ours.skills
            connection.transport.close()

        await asyncio.gather(*map(fetch, self.ours.agents[: self._readers]))

    def close(self) -> None:
        ended = [task for task in self._tasks if task.done()]
        for connection in self.connections:
            connection.transport.close()
        assert not ended, f"streams ended early: {ended[0]}"


def call_for_a_second(port: int, pid: int, token: str) -> Figures:
    """It runs in a process of its own, so that reading the crowd's responses does not count as latency."""
    call = request("/v1/invoke", token, {"skill": "order_0", "arguments": ARGUMENTS})
    work = Work.repeating(SimpleNamespace(port=port, pid=pid), [call], SHIPPED)
    return uvloop.run(measure(work, 1, rate=200))


async def beside_calls(pool: ProcessPoolExecutor, crowd: Crowd, event: Awaitable[None]) -> dict[str, float]:
    """The latency of another agent's calls, in the worst second while something happens."""
    ours, told, seconds = crowd.ours, crowd.told, []

    async def timed() -> float:
        started = await asyncio.sleep(0.1, time.perf_counter() + 0.1)
        await event
        return time.perf_counter() - started

    happening = asyncio.create_task(timed())
    while not happening.done():
        calling = pool.submit(call_for_a_second, ours.port, ours.pid, ours.agents[-1])
        seconds.append(await asyncio.wrap_future(calling))
    return {
        "worst p99_ms": max(each.p99_ms for each in seconds),
        "seconds": await happening,
        "agents told": crowd.told - told,
        "memory_mb": max(each.memory_mb for each in seconds),
    }


async def events(pool: ProcessPoolExecutor, crowd: Crowd) -> dict[str, dict[str, float]]:
    ours, everyone = crowd.ours, len(crowd.ours.agents)
    fresh = ("order_new", "own_0_new", "spare")
    ours.approve([ours.manifest(skill) for skill in fresh])

    def publish(skill: str, concerned: int) -> Awaitable[None]:
        path = f"/v1/skills/{skill}/versions/1.0.0/publish"
        return crowd.change(lambda: ok(ours.author.post(path, json={})), concerned)

    def grant(holder: str, grants: list[dict[str, str]], concerned: int) -> Awaitable[None]:
        path = f"/v1/{holder}/grants"
        return crowd.change(lambda: ok(ours.admin.put(path, json={"grants": grants})), concerned)

    spare = {"skills": "spare"}
    happenings = {
        "nothing": asyncio.sleep(0),
        "the first MCP request, which loads the SDK": asyncio.to_thread(
            ours.admin.get, "/mcp", headers={"Accept": "application/json"}
        ),
        "all connect at once": crowd.connect(),
        "a publication for none": publish("spare", 0),
        "a publication for one": publish("own_0_new", 1),
        "a publication for all": publish("order_new", everyone),
        "a grant to one": grant("principals/agent-1", [*own_grants(1), spare], 1),
        "the same grant to the team of all": grant("teams/shop", [spare], everyone - 1),
        "all fetch their list": crowd.fetch_lists(),
    }
    pool.submit(call_for_a_second, ours.port, ours.pid, ours.agents[-1]).result()
    return {name: await beside_calls(pool, crowd, event) for name, event in happenings.items()}


async def idle(ours: Ours, seconds: float) -> dict[str, float]:
    cpu = cpu_seconds(ours.pid)
    await asyncio.sleep(seconds)
    return {"% of a core": (cpu_seconds(ours.pid) - cpu) / seconds * 100, "memory_mb": memory_mb(ours.pid)}


def searches(ours: Ours, agents: int) -> Work:
    queries = ({"query": f"Where is my order about topic{number}?"} for number in range(1000))
    requests = [request("/v1/search", ours.agents[n % agents], query) for n, query in enumerate(queries)]
    return Work.repeating(ours, requests, b'"mode":"hybrid"')


async def run(bench: Bench, pool: ProcessPoolExecutor, skills: int, agents: int, seconds: float) -> None:
    small, large = filled_registry(bench, 110, 10), filled_registry(bench, skills, agents)
    few, many = Crowd(small), Crowd(large)
    usual, case = "110 skills, 10 agents", f"{skills:,} skills, {agents:,} agents"
    await few.connect()
    show(f"Another agent's calls, with {case}, during", await events(pool, many))
    at_rest = await asyncio.gather(idle(small, 8 * seconds), idle(large, 8 * seconds))
    show("Idle, with every stream open", dict(zip((usual, case), at_rest, strict=True)))
    calls = {usual: invocations(small, 100, 10), case: invocations(large, 100, agents)}
    show("Calls to 100 skills by every agent", await compare(calls, seconds))
    queries = {
        usual: searches(small, 10),
        case: searches(large, agents),
        "the same, by 10 of them": searches(large, 10),
    }
    await measure(queries[case], 2 * seconds, 4)
    show("Searches", await compare(queries, seconds, 4))
    few.close()
    many.close()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.agents", description=__doc__)
    parser.add_argument("--skills", type=int, default=10_000)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=2, help="the length of one round")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.sched_setaffinity(0, {LOAD_CORE})
    gc.set_threshold(1_000_000)
    with (
        closing(TemporaryPostgres()) as postgres,
        tempfile.TemporaryDirectory() as folder,
        ExitStack() as stack,
    ):
        pool = stack.enter_context(ProcessPoolExecutor(1, get_context("fork")))
        pool.submit(int).result()  # Forks before there is an event loop.
        uvloop.run(
            run(Bench(stack, Path(folder), postgres), pool, options.skills, options.agents, options.seconds)
        )


if __name__ == "__main__":
    main()
