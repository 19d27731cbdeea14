"""Console pages with 1,000 skills and with 10,000, and a request with a JWT beside one with a token.

Run it as `python -m benchmarks.console`. It uses the tests' temporary Postgres. Times are the CPU time of
this process, which holds the server and the client but not Postgres.
"""

import random
import statistics
import tempfile
import time
from contextlib import closing
from functools import partial

from skill_registry_server.telemetry.logs import configure_logs
from tests.support.console import Console
from tests.support.executor import Executor
from tests.support.postgres import TemporaryPostgres
from tests.support.provider import Provider
from tests.support.servers import Server
from tests.support.world import World, ok

SIZES = (1_000, 10_000)
AGENTS = 100
PAGES = [
    *("", "?q=word77", "/skills/skill_1", "/review", "/review/candidate/1.0.0", "/operations"),
    *("/operations/skill_1/1.0.0/disable", "/principals/agent", "/grants/principal/agent?skills=skill_1*"),
    *(
        "/audit",
        "/statistics",
        "/statistics?mend=true",
        "/playground?query=word77",
        "/map?skill=skill_1",
        "/map",
    ),
]


def add_skills(world, numbers):
    for first in numbers[::500]:
        manifests = [
            world.manifest(
                f"skill_{number}",
                description=" ".join(f"word{n}" for n in random.Random(number).sample(range(20_000), 12)),
            )
            for number in range(first, first + 500)
        ]
        results = ok(world.author.post("/v1/batch", json={"action": "register", "items": manifests}))[
            "results"
        ]
        named = [{"id": each["body"]["id"], "version": "1.0.0"} for each in results]
        ok(world.author.post("/v1/batch", json={"action": "publish", "items": named}))


def milliseconds(request, rounds):
    request().raise_for_status()
    times = []
    for _ in range(rounds):
        started = time.process_time()
        request()
        times.append(time.process_time() - started)
    return 1000 * statistics.median(times)


def measure(world, provider, console):
    console.send_form("/sign-in", token=world.admin.token)
    for name in ("agent", *(f"agent_{number}" for number in range(AGENTS - 1))):
        world.principal(name, grants=[{"skills": "*"}])
    world.register("candidate")
    times, count = {page: [] for page in PAGES}, 0
    for size in SIZES:
        add_skills(world, range(count, size))
        count = size
        for page in PAGES:
            times[page].append(milliseconds(partial(console.get, f"/console{page}"), 5))
    print(f"{'ms':52}{SIZES[0]:8,}{SIZES[1]:8,}   ratio")
    for page, (small, large) in times.items():
        print(f"/console{page:44}{small:8.1f}{large:8.1f}{large / small:8.1f}")

    with_jwt, with_token = (
        milliseconds(partial(client.get, "/v1/me/skills"), 1000)
        for client in (world.client(token=provider.jwt()), world.author)
    )
    print(
        f"An empty list with a JWT seen before takes {with_jwt / with_token:.2f} times as long as with a token."
    )


def main():
    configure_logs("error")
    provider = Provider()
    with (
        closing(TemporaryPostgres()) as postgres,
        closing(Executor()) as executor,
        tempfile.TemporaryDirectory() as folder,
    ):
        server = Server(
            database_url=postgres.create_database(), data_dir=folder, approvals_read=0, **provider.settings
        )
        try:
            with closing(World(server, executor)) as world, Console(server.url) as console:
                measure(world, provider, console)
        finally:
            server.stop()
            provider.server.close()


if __name__ == "__main__":
    main()
