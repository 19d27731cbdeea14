"""Registering and publishing a later version, and the reads of a review, in a small and a large registry.

Run it as `python -m benchmarks.changes`. It uses the tests' temporary Postgres.
"""

import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from random import Random

from skill_registry_server.telemetry.logs import configure_logs
from tests.support.executor import Executor
from tests.support.postgres import TemporaryPostgres
from tests.support.servers import Server
from tests.support.world import World, ok, version_path

ROUNDS = 30


def skill(world, number, **fields):
    words = (f"word{n}" for n in Random(number).sample(range(20_000), 8))
    return world.manifest(f"skill_{number}", description=" ".join(words), **fields)


def fill(world, skills, agents):
    """A tenth of the skills depend on the first."""
    for start in range(0, skills, 500):
        numbers = range(start, min(start + 500, skills))
        needs = [{"skills": {"skill_0": "^1"} if n % 10 == 1 else {}} for n in numbers]
        items = [skill(world, n, dependencies=need) for n, need in zip(numbers, needs, strict=True)]
        ok(world.author.post("/v1/batch", json={"action": "register", "items": items}))
        items = [{"id": item["id"], "version": "1.0.0"} for item in items]
        ok(world.author.post("/v1/batch", json={"action": "publish", "items": items}))
    for n in range(agents):
        ok(world.admin.post("/v1/principals", json={"name": f"agent{n}", "roles": ["agent"]}), 201)
        world.grant(f"agent{n}", {"skills": f"skill_{n % 10}*"})


def measure(world):
    times = defaultdict(list)

    def timed(name, request, *arguments, **options):
        started = time.perf_counter()
        response = request(*arguments, **options)
        times[name].append((time.perf_counter() - started) * 1000)
        return response.raise_for_status()

    world.publish("skill_0", "2.0.0")
    for n in range(ROUNDS):
        manifest = skill(world, n + 2, version="1.0.1", dependencies={"skills": {"skill_0": "^1"}})
        path = version_path(timed("register", world.author.post, "/v1/skills", json=manifest).json())
        timed("read review", world.ops.get, f"{path}/review")
        timed("publish", world.author.post, f"{path}/publish")
        timed("diff", world.ops.get, f"/v1/skills/{manifest['id']}/diff")
        timed(
            "roll back",
            world.ops.post,
            f"/v1/skills/{manifest['id']}/rollback",
            json={"reason": "-", "to": "1.0.0"},
        )
    timed("review of the shared skill", world.ops.get, "/v1/skills/skill_0/versions/1.0.0/review")
    timed("map", world.ops.get, "/v1/map")
    return {name: statistics.median(each) for name, each in times.items()}


def run(postgres, skills, agents):
    with tempfile.TemporaryDirectory() as folder, closing(Executor()) as executor:
        server = Server(database_url=postgres.create_database(), data_dir=folder, approvals_read=0)
        try:
            with closing(World(server, executor)) as world:
                fill(world, skills, agents)
                return measure(world)
        finally:
            server.stop()


if __name__ == "__main__":
    configure_logs("error")
    with closing(TemporaryPostgres()) as postgres:
        small, large = run(postgres, 100, 10), run(postgres, 10_000, 1000)
    print(f"{'median ms':28}{'100 skills':>12}{'10,000':>10}{'ratio':>8}")
    for name in small:
        print(f"{name:28}{small[name]:12.1f}{large[name]:10.1f}{large[name] / small[name]:8.1f}")
