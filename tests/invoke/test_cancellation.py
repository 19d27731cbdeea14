"""A caller that hangs up cancels a read, and never a write."""

import json
from http.client import HTTPConnection

import pytest
import sqlalchemy as sa

from skill_registry_server.db.tables.calls import CallRow
from tests.support.servers import eventually
from tests.support.world import ok

WRITE = {"permission_level": "write", "requires_approval": False}


def hang_up(world, skill, path, **headers):
    """Calls a skill, and closes the connection once the executor has got a request at `path`."""
    before, connection = len(world.executor.got(path)), HTTPConnection(world.url.removeprefix("http://"))
    headers["Authorization"] = f"Bearer {world.agent.token}"
    connection.request("POST", "/v1/invoke", json.dumps({"skill": skill}), headers)
    eventually(lambda: len(world.executor.got(path)) > before)
    connection.close()


def codes(world):
    return sorted(map(tuple, world.server.query(sa.select(CallRow.key, CallRow.code))))


@pytest.fixture
def slow(world):
    world.executor.on("/slow", world.executor.hang)
    world.publish("slow")
    return world


def flow(world, *skills, **fields):
    steps = [{"id": skill, "skill": skill, "version": "^1.0.0", "on_failure": "continue"} for skill in skills]
    world.publish("flow", executor={"type": "composite", "steps": steps}, **fields)


def test_a_cancelled_read_is_recorded_frees_its_key_and_opens_no_breaker(slow):
    for count in range(1, 8):
        hang_up(slow, "slow", "/slow", **{"Idempotency-Key": "k"})
        eventually(lambda count=count: codes(slow) == [("slow", "cancelled")] * count)
    slow.executor.released.set()
    ok(slow.agent.invoke("slow", key="k"))


def test_a_composite_of_reads_is_cancelled_with_its_step(slow):
    flow(slow, "slow")
    hang_up(slow, "flow", "/slow")
    eventually(lambda: codes(slow) == [("flow", "cancelled"), ("slow", "cancelled")])


def test_a_composite_that_writes_runs_to_its_end(slow):
    slow.publish("order", **WRITE)
    flow(slow, "slow", "order", **WRITE)
    hang_up(slow, "flow", "/slow")
    ok(slow.agent.get("/healthz"))
    slow.executor.released.set()
    eventually(lambda: codes(slow) == [("flow", "ok"), ("order", "ok"), ("slow", "ok")])
