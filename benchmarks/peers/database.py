"""What one worker's traffic costs Postgres, from which follows how many workers one can carry."""

import asyncio
import itertools
from contextlib import suppress

import psycopg

from benchmarks.peers.load import Work, cpu_seconds, measure, request
from benchmarks.peers.scenarios import ARGUMENTS, Results, invocations
from benchmarks.peers.servers import Bench


async def database(bench: Bench, seconds: float) -> Results:
    url = bench.postgres.create_database()
    ours = bench.registry(url, embedding_model="none")
    ours.grow_to(100, 10)
    ours.publish([ours.manifest("place_order", permission_level="write", requires_approval=False)])
    writer = ours.principal("writer", "agent", {"skills": "*", "max_level": "write"})
    call = {"skill": "place_order", "arguments": ARGUMENTS}
    keyed = (request("/v1/invoke", writer, call, {"Idempotency-Key": str(n)}) for n in itertools.count())
    writes = Work(ours.port, ours.pid, keyed, lambda body: b'"code":"ok"' in body)

    with psycopg.connect(url, autocommit=True) as connection:

        def used() -> tuple[dict[int, float], int]:
            """The CPU time of each of Postgres's processes, and the database's size."""
            cpu = {}
            for (pid,) in connection.execute("SELECT pid FROM pg_stat_activity"):
                with suppress(FileNotFoundError):
                    cpu[pid] = cpu_seconds(pid)
            return cpu, connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]

        rows = {}
        for name, work in {
            "read calls": invocations(ours, 100, 10),
            "writes with a key": writes,
            "idle": None,
        }.items():
            (cpu, size), length = used(), 3 * seconds
            rate = (await measure(work, length)).rate if work else await asyncio.sleep(length, 0)
            cpu_after, size_after = used()
            spent = sum(now - cpu.get(pid, 0) for pid, now in cpu_after.items())
            rows[name] = {
                "calls a second": rate,
                "Postgres cores": spent / length,
                "bytes a call": (size_after - size) / (rate * length) if rate else 0,
            }
    yield "One worker's load on Postgres", rows
