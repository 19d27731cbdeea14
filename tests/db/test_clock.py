"""A replica whose machine has the wrong time goes by the database's."""

import time
from functools import partial

import pytest
import sqlalchemy as sa

from skill_registry_server.core.clock import Clock
from skill_registry_server.db.leases import run_if_due
from skill_registry_server.db.tables.calls import CallRow, IdempotencyRow, ResultRow
from skill_registry_server.db.tables.cluster import EventRow
from skill_registry_server.db.tables.search import DecisionRow
from skill_registry_server.db.tables.sign_in import SessionRow
from skill_registry_server.insight.retention import expire_decisions, expire_records
from skill_registry_server.invoke.cleanup import clear_expired
from tests.support.world import ok, refusal

MONTH = 31 * 86_400
WRITE = {"permission_level": "write", "requires_approval": False}


class MachineClocks:
    """Stands in for the `time` module."""

    wall_error = monotonic_error = 0

    def time(self):
        return time.time() + self.wall_error

    def monotonic(self):
        return time.monotonic() + self.monotonic_error


@pytest.fixture
def machine(monkeypatch):
    monkeypatch.setattr("skill_registry_server.core.clock.time", clocks := MachineClocks())
    return clocks


def place_order(world):
    return ok(world.agent.invoke("place_order", {"order_id": "1"}, key="k", summary_only=True))


def leave_records(world):
    world.publish("place_order", **WRITE)
    ok(world.agent.post("/v1/search", json={"query": "order"}))
    ok(world.admin.post("/v1/me/sign-in-links"), 201)
    answer = place_order(world)
    world.server.run(world.server.registry.flush_records())
    return answer


def assert_nothing_expires(world, answer, before_each_job=lambda: None):
    registry = world.server.registry
    for job in (clear_expired, expire_records, expire_decisions):
        before_each_job()
        world.server.run(
            run_if_due(registry.db, job.__name__, 0, partial(job, registry.db, registry.settings))
        )
    for column in (CallRow.arguments, IdempotencyRow.digest, ResultRow.caller, DecisionRow.query):
        assert len(world.server.query(sa.select(column).where(column.is_not(None)))) == 1, column
    ok(world.admin.post("/v1/me/sign-in-links"), 201)
    assert len(world.server.query(sa.select(SessionRow.hash))) == 2
    assert place_order(world) == answer
    assert len(world.executor.got("/place_order")) == 1


@pytest.mark.parametrize("clock", ["wall_error", "monotonic_error"])
def test_a_clock_that_jumps_a_month_expires_nothing(machine, world, clock):
    answer = leave_records(world)
    assert_nothing_expires(world, answer, lambda: setattr(machine, clock, getattr(machine, clock) + MONTH))


def test_what_a_replica_writes_while_its_clock_is_behind_does_not_expire_early(machine, start):
    machine.wall_error = -MONTH
    behind = start()
    answer = leave_records(behind)
    machine.wall_error = 0
    assert_nothing_expires(behind, answer)
    assert all(
        abs(at.timestamp() - time.time()) < 600 for (at,) in behind.server.query(sa.select(EventRow.at))
    )


def test_a_jump_ends_no_rate_window_and_no_token(machine, world):
    world.publish()
    agent = world.principal(
        "limited", grants=[{"skills": "*", "rate_limit": {"calls": 1, "per_seconds": 3600}}]
    )
    issued = ok(world.admin.post("/v1/principals/limited/tokens", json={"expires_in_seconds": 3600}), 201)
    ok(agent.invoke("order_status"))
    machine.wall_error = MONTH
    assert refusal(world.client(token=issued["token"]).invoke("order_status")) == (429, "rate_limited")


def test_a_slow_reply_does_not_set_the_clock_back():
    clock = Clock()
    before = clock.time()
    clock.sync(before - 5, round_trip=6)
    assert before <= clock.time() < before + 5
