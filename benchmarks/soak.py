"""Mixed traffic for a long time, with the server's memory at each minute.

python -m benchmarks.soak [MINUTES]
"""

import asyncio
import itertools
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import uvloop

from benchmarks.peers import scenarios
from benchmarks.peers.load import Work, measure, memory_mb, request
from benchmarks.peers.scenarios import ARGUMENTS, REVISIONS
from benchmarks.peers.servers import Bench, Ours, topics
from tests.support.postgres import TemporaryPostgres, free_port


def traffic(ours: Ours) -> list[tuple[Work, int]]:
    """Each kind of request, with its rate. Whatever a caller can vary is different every time."""
    writer = ours.principal("writer", "agent", {"skills": "*", "max_level": "write"})
    nowhere = {"url": f"http://127.0.0.1:{free_port()}"}
    ours.publish(
        [
            ours.manifest("place_order", permission_level="write", requires_approval=False),
            ours.manifest("get_nothing", executor=nowhere),
        ]
    )

    def varied(marker: bytes, make) -> Work:
        return Work(ours.port, ours.pid, map(make, itertools.count()), lambda body: marker in body)

    def call(skill: str, arguments: dict, **headers: str) -> bytes:
        return request("/v1/invoke", writer, {"skill": skill, "arguments": arguments}, headers)

    def switch(number: int) -> bytes:
        action = "enable" if number % 2 else "disable"
        return request(f"/v1/skills/get_nothing/{action}", ours.admin.token, {"reason": str(number)})

    return [
        (scenarios.invocations(ours, 1000, 100), 400),
        (scenarios.mcp(ours, ours.agents[0], REVISIONS[0]), 50),
        (varied(b'"ok"', lambda n: call("place_order", ARGUMENTS, **{"Idempotency-Key": str(n)})), 5),
        (varied(b"invalid_arguments", lambda n: call("order_1", {f"made_up_{n}": n})), 10),
        (varied(b"skill_not_found", lambda n: call(f"made_up_{n}", {})), 10),
        (varied(b'"data":null', lambda n: call("get_nothing", ARGUMENTS)), 5),
        (varied(b'"results"', lambda n: request("/v1/search", writer, {"query": topics(str(n))})), 5),
        (varied(b'"skills"', lambda n: request(f"/v1/me/skills?ids=order_{n}", ours.agents[n % 100])), 10),
        (varied(b'"affected"', switch), 1),
    ]


async def soak(minutes: int) -> None:
    with (
        closing(TemporaryPostgres()) as postgres,
        tempfile.TemporaryDirectory() as folder,
        ExitStack() as stack,
    ):
        ours = Bench(stack, Path(folder), postgres).registry()
        ours.grow_to(1000, 100)
        works = traffic(ours)
        ours.await_vectors()
        requests = 0.0
        for minute in range(1, minutes + 1):
            figures = await asyncio.gather(*(measure(work, 60, 1 + rate // 25, rate) for work, rate in works))
            requests += sum(each.rate for each in figures) * 60
            print(
                f"minute {minute:2}: {memory_mb(ours.pid):6.1f} MB after {requests:9,.0f} requests",
                flush=True,
            )


uvloop.run(soak(int(sys.argv[1]) if sys.argv[1:] else 20))
