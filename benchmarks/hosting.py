"""What a hosted call's own process costs, beside a bare fork and beside starting Python for each call."""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable

from skill_registry_server.host.environment import ProcessLimits
from skill_registry_server.host.runner import Code, Runner
from skill_registry_server.manifest.parsing.parser import parse_manifest

MANIFEST = {
    "id": "add_one",
    "version": "1.0.0",
    "description": "Adds one.",
    "parameters": {"number": {"type": "integer"}},
    "entry": {"script": "run.py", "method": "run"},
}


async def median_ms(action: Callable[[], Awaitable[None]], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        await action()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


async def main() -> None:
    code = Code(parse_manifest(MANIFEST).manifest, {"run.py": b"def run(number: int): return number + 1"})
    runner = Runner(code, ProcessLimits())

    async def fork() -> None:
        os.waitpid(os.fork() or os._exit(0), 0)

    async def python() -> None:
        subprocess.run([sys.executable, "-c", "import json"], check=True)

    async def call() -> None:
        assert (await runner.call(b'{"number": 1}')).data == 2

    times = {"bare fork": await median_ms(fork, 300), "new Python process": await median_ms(python, 20)}
    times |= {"first hosted call": await median_ms(call, 1), "warm hosted call": await median_ms(call, 300)}
    runner.close()
    for name, milliseconds in times.items():
        print(f"{name:20} {milliseconds:8.2f} ms {milliseconds / times['bare fork']:8.1f}x")


if __name__ == "__main__":
    asyncio.run(main())
