"""What one worker's traffic costs Postgres, from which follows how many workers one can carry."""

import asyncio
import os

import psycopg

from benchmarks.peers.load import cpu_seconds, measure, process_status
from benchmarks.peers.scenarios import Results, invocations, keyed_writes
from benchmarks.peers.servers import Bench


async def database(bench: Bench, seconds: float) -> Results:
    url = bench.postgres.create_database()
    ours = bench.registry(url, embedding_model="none")
    ours.grow_to(100, 10)
    writes = keyed_writes(ours)

    with psycopg.connect(url, autocommit=True) as connection:

        def used() -> tuple[float, int]:
            """The CPU seconds of Postgres's processes, ended ones too, and the database's size."""
            pids = [pid for (pid,) in connection.execute("SELECT pid FROM pg_stat_activity")]
            postmaster = int(process_status(pids[0])[1])
            ended = sum(map(int, process_status(postmaster)[13:15])) / os.sysconf("SC_CLK_TCK")
            (size,) = connection.execute("SELECT pg_database_size(current_database())").fetchone()
            return ended + sum(map(cpu_seconds, pids)), size

        rows = {}
        for name, work in {
            "read calls": invocations(ours, 100, 10),
            "writes with a key": writes,
            "idle": None,
        }.items():
            (cpu, size), length = used(), 3 * seconds
            rate = (await measure(work, length)).rate if work else await asyncio.sleep(length, 0)
            cpu_after, size_after = used()
            rows[name] = {
                "calls a second": rate,
                "Postgres cores": (cpu_after - cpu) / length,
                "bytes a call": (size_after - size) / (rate * length) if rate else 0,
            }
    yield "One worker's load on Postgres", rows
