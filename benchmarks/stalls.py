"""Another agent's latency beside each request that could stall a worker, and the server's peak memory.

python -m benchmarks.stalls [CASE ...]
"""

import asyncio
import gc
import itertools
import json
import os
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import uvloop

from benchmarks.peers.load import Work, measure, memory_mb, request
from benchmarks.peers.scenarios import ARGUMENTS, invocations, keyed_writes
from benchmarks.peers.servers import LARGE_OUTPUT, LOAD_CORE, Bench, Ours, large_reply, topics
from tests.support.postgres import TemporaryPostgres

MIB = 1024 * 1024
SECONDS = 3
OK = b'"code":"ok"'


class Case(NamedTuple):
    title: str
    requests: list[bytes]
    expected: bytes
    """Is in the first 500 bytes of each response."""
    connections: int = 1


def cases(bench: Bench, ours: Ours) -> dict[str, Case]:
    order = json.loads(large_reply())
    order["lines"] *= 69
    (bench.folder / "large.json").write_text(json.dumps(order, separators=(",", ":")))
    large = {"executor": {"url": f"{bench.executor.url}/large.json"}, "output": LARGE_OUTPUT}
    copies = ",".join(["result"] * 100)
    ours.publish(
        [
            ours.manifest("get_large", **large),
            ours.manifest(
                "get_summarised", **large, summary=f"{{length(to_string([{copies}]))}} {{[{copies}]}}"
            ),
            ours.manifest("get_checked", **large, postconditions=["!(result.lines[?price < `0`])"]),
        ]
    )
    busy, stranger = ours.principal("busy", "agent", {"skills": "*"}), ours.principal("stranger", "agent")

    def call(skill: str, arguments: Any = ARGUMENTS, **fields: Any) -> list[bytes]:
        return [request("/v1/invoke", busy, {"skill": skill, "arguments": arguments, **fields})]

    batch = request("/v1/batch", ours.author.token, {"action": "register", "items": [{}] * (4 * MIB - 20)})
    queries = (". ".join(topics(f"{n} {part}") for part in range(80))[:4000] for n in range(100))
    searches = [request("/v1/search", stranger, {"query": query}) for query in queries]
    granted = [each.replace(stranger.encode(), busy.encode()) for each in searches]
    unknown = {f"f{number}": 0 for number in range(70_000)}
    return {
        "argument": Case("a 1 MB argument of `pass`", call("order_0", {"order_id": "pass" * 250_000}), OK),
        "replies": Case("twenty 7 MiB replies", call("get_large"), OK, 20),
        "summary": Case("a wasteful summary of one", call("get_summarised"), OK),
        "batches": Case("four 16 MiB batches of empty objects", [batch], b"Send it in several parts", 4),
        "searches": Case("100 long searches with no grants", searches, b"decision_id", 100),
        "granted": Case("100 long searches with grants", granted, b"decision_id", 100),
        "postcondition": Case("a postcondition over a 7 MiB reply", call("get_checked"), OK),
        "masking": Case("twenty arguments to mask", call("order_0", {"order_id": "://a:b@" * 9000}), OK, 20),
        "arguments": Case("70,000 unknown arguments", call("order_0", unknown), b"invalid_arguments", 4),
        "fields": Case("70,000 unknown fields", call("order_0", **unknown), b"invalid_request", 4),
    }


async def latencies(others: list[Work], disturbance: "asyncio.Future[Any]") -> list[float]:
    """The p99 of the other agent's reads, writes and searches, in the worst round that the disturbance lasts."""
    rounds = []
    while not disturbance.done():
        paced = (measure(work, SECONDS, 8, rate) for work, rate in zip(others, (100, 20, 20), strict=True))
        rounds.append([figures.p99_ms for figures in await asyncio.gather(*paced)])
    await disturbance
    return [max(column) for column in zip(*rounds, strict=True)]


async def peak_memory_mb(pid: int, disturbance: "asyncio.Future[Any]") -> float:
    peak = 0.0
    while not disturbance.done():
        peak = max(peak, memory_mb(pid))
        await asyncio.sleep(0.01)
    return peak


async def run(bench: Bench, names: list[str]) -> None:
    ours = bench.registry()
    ours.grow_to(100, 1)
    search = request("/v1/search", ours.agents[0], {"query": "Where is my order?"})
    others = [invocations(ours), keyed_writes(ours), Work.repeating(ours, [search], b'"decision_id"')]
    known = cases(bench, ours)
    ours.await_vectors()

    async def row(title: str, work: Any, alone: list[float] | None = None) -> list[float]:
        disturbance = asyncio.ensure_future(work)
        p99s, peak = await asyncio.gather(
            latencies(others, disturbance), peak_memory_mb(ours.pid, disturbance)
        )
        cells = [f"{p99:.0f} ({p99 / base:.1f} ×)" for p99, base in zip(p99s, alone or p99s, strict=True)]
        own = f"{disturbance.result().p50_ms:,.0f}" if alone else ""
        print(f"| {title} | {' | '.join(cells)} | {own} | {peak:,.0f} |", flush=True)
        return p99s

    await asyncio.gather(*(measure(work, 0.5, 8) for work in others))
    print(
        "| beside | read p99 ms | write p99 ms | search p99 ms | its own p50 ms | peak MB |\n|---|"
        + "--:|" * 5
    )
    alone = await row("nothing", asyncio.sleep(SECONDS / 2))
    for title, requests, expected, connections in (known[name] for name in names or known):
        work = Work(ours.port, ours.pid, itertools.cycle(requests), lambda body, e=expected: e in body[:500])
        await row(title, measure(work, SECONDS * 2 / 3, connections), alone)


if __name__ == "__main__":
    os.sched_setaffinity(0, {LOAD_CORE})
    gc.disable()
    with (
        closing(TemporaryPostgres(durable=True)) as postgres,
        tempfile.TemporaryDirectory() as folder,
        ExitStack() as stack,
    ):
        uvloop.run(run(Bench(stack, Path(folder), postgres), sys.argv[1:]))
