"""The call log under reads on 300 connections: how far it lags, what `kill -9` loses, and what writes wait.

python -m benchmarks.call_log [SECONDS]
"""

import asyncio
import gc
import itertools
import os
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import msgspec
import psycopg
import uvloop

from benchmarks.peers.load import Work, measure, request
from benchmarks.peers.scenarios import keyed_writes
from benchmarks.peers.servers import LOAD_CORE, Bench
from tests.support.postgres import TemporaryPostgres

CONNECTIONS = 300
PAYLOADS = {"small": 6, "4 KB": 4096, "48 KB": 48 * 1024}
_NEWEST = "SELECT extract(epoch FROM clock_timestamp() - at) FROM calls WHERE key = 'order_0' ORDER BY id DESC LIMIT 1"


class Response(msgspec.Struct):
    code: str
    invocation_id: str


async def worst_lag(connection: psycopg.AsyncConnection, seconds: float) -> float:
    """The greatest age of the newest stored read, counted from the start of its call."""
    lags, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        await asyncio.sleep(0.05)
        lags += await (await connection.execute(_NEWEST)).fetchone() or ()
    return float(max(lags))


async def case(bench: Bench, size: int, seconds: float) -> dict[str, float]:
    url = bench.postgres.create_database()
    ours = bench.registry(url, embedding_model="none")
    ours.grow_to(1, 1)
    writes = keyed_writes(ours)
    answered: dict[str, float] = {}

    def note(body: bytes) -> bool:
        response = msgspec.json.decode(body, type=Response)
        answered[response.invocation_id] = time.monotonic()
        return response.code == "ok"

    arguments = {"order_id": ("lorem ipsum " * size)[:size]}
    call = request("/v1/invoke", ours.agents[0], {"skill": "order_0", "arguments": arguments})
    reads = Work(ours.port, ours.pid, itertools.repeat(call), note)
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
        alone = await measure(writes, 1, connections=1, rate=20)
        started = time.monotonic()
        load = asyncio.create_task(measure(reads, 10 * seconds, CONNECTIONS))
        beside, lag = await asyncio.gather(
            measure(writes, seconds, connections=1), worst_lag(connection, seconds)
        )
        os.kill(ours.pid, signal.SIGKILL)
        killed = time.monotonic()
        with suppress(ConnectionError):
            await load
        rows = await connection.execute("SELECT id, arguments IS NULL FROM calls WHERE key = 'order_0'")
        is_bare = dict(await rows.fetchall())
    lost = [at for id, at in answered.items() if id not in is_bare]
    rate = len(answered) / (killed - started)
    return {
        "reads a second": rate,
        "worst lag, s": lag,
        "answered": len(answered),
        "lost": len(lost),
        "oldest lost, s": killed - min(lost, default=killed),
        "payloads dropped": sum(is_bare.values()),
        "a write alone, ms": alone.p50_ms,
        "beside the reads, ms": beside.p50_ms,
        "its p99, ms": beside.p99_ms,
        # Every connection waits its turn, so a read takes this long.
        "write / read": beside.p50_ms / (1000 * CONNECTIONS / rate),
    }


async def main(seconds: float) -> None:
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(TemporaryPostgres(durable=True)))
        bench = Bench(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())), postgres)
        cases = {name: await case(bench, size, seconds) for name, size in PAYLOADS.items()}
    print(f"| arguments | {' | '.join(cases)} |\n|---|{'---|' * len(cases)}")
    for figure in cases["small"]:
        print(f"| {figure} | {' | '.join(f'{round(each[figure], 2):,}' for each in cases.values())} |")


if __name__ == "__main__":
    os.sched_setaffinity(0, {LOAD_CORE})
    gc.freeze()
    gc.set_threshold(1_000_000)
    uvloop.run(main(float(sys.argv[1]) if sys.argv[1:] else 10))
