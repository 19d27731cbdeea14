import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa

from skill_registry_server.core.clock import Clock
from skill_registry_server.core.errors import Unavailable
from skill_registry_server.db import timeouts as patience
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import CallRow
from tests.support.relay import Relay
from tests.support.servers import eventually
from tests.support.world import ok, refusal

WRITE = {"permission_level": "write", "requires_approval": False}
AWAY = (503, "database_unavailable")


@pytest.fixture
def relay(database_url):
    with closing(Relay(database_url)) as relay:
        yield relay


@pytest.fixture
def world(relay, start):
    world = start(database_url=relay.url)
    world.publish("get_order")
    world.publish("place_order", **WRITE)
    ok(world.agent.invoke("get_order"))
    yield world
    relay.flowing.set()


def test_a_database_that_never_replies_counts_as_an_outage(world, relay, monkeypatch):
    monkeypatch.setattr(patience, "REPLY_SECONDS", 1)
    relay.flowing.clear()
    # Waiting in turn for a connection, these would outlast the client's timeout.
    with ThreadPoolExecutor(60) as pool:
        writes = [pool.submit(world.agent.invoke, "place_order") for _ in range(30)]
        changes = [pool.submit(world.author.post, "/v1/skills", json=world.manifest()) for _ in range(30)]
        ok(world.agent.invoke("get_order"))
    assert {refusal(request.result()) for request in writes + changes} == {AWAY}
    assert world.executor.got("/place_order") == []

    monkeypatch.undo()
    relay.flowing.set()
    eventually(lambda: world.agent.invoke("place_order").is_success)
    assert len(world.server.query(sa.select(CallRow.id).where(CallRow.key == "get_order"))) == 2


def test_a_statement_that_is_given_up_does_not_wait_on_in_the_server(world, database_url, monkeypatch):
    monkeypatch.setattr(patience, "REPLY_SECONDS", 1)
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'idempotency_keys'::regclass"
    with psycopg.connect(database_url) as blocker:
        blocker.execute("LOCK TABLE idempotency_keys")
        assert refusal(world.agent.invoke("place_order", key="k")) == AWAY
        eventually(lambda: not blocker.execute(waiting).fetchall())


def test_every_transaction_is_ended_if_its_worker_freezes_and_that_is_an_outage(world):
    async def freeze():
        async with world.server.registry.db.transaction() as session:
            assert await session.scalar(sa.text("SHOW idle_in_transaction_session_timeout")) == "15s"
            await session.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = 1"))
            while True:
                await asyncio.sleep(0.02)
                await session.execute(sa.select(1))

    with pytest.raises(Unavailable):
        world.server.run(freeze())


@pytest.mark.parametrize("commit_arrives", [True, False])
def test_a_commit_in_doubt_does_not_use_up_the_key(world, relay, commit_arrives):
    relay.cut_at_commit(b"INSERT INTO idempotency_keys", commit_arrives)
    assert refusal(world.agent.invoke("place_order", key="k")) == AWAY
    assert world.executor.got("/place_order") == []

    eventually(lambda: world.agent.invoke("place_order", key="k").is_success)
    ok(world.agent.invoke("place_order", key="k"))
    assert len(world.executor.got("/place_order")) == 1
    assert world.server.query(sa.select(CallRow.id).where(CallRow.code == "in_progress")) == []


def approved_refund(world):
    world.publish("refund", permission_level="write")
    approval = ok(world.agent.invoke("refund"), 202)["approval_id"]
    ok(world.approver.post(f"/v1/approvals/{approval}", json={"decision": "approve"}))


@pytest.mark.parametrize("commit_arrives", [True, False])
def test_a_commit_in_doubt_does_not_use_up_the_approval(world, relay, commit_arrives):
    approved_refund(world)
    relay.cut_at_commit(b"UPDATE approvals", commit_arrives)
    assert refusal(world.agent.invoke("refund")) == AWAY
    eventually(lambda: world.agent.invoke("refund").status_code == 200)
    assert refusal(world.agent.invoke("refund")) == (202, "approval_required")
    assert len(world.executor.got("/refund")) == 1


def test_a_late_record_does_not_give_back_what_a_repeat_has_taken(world, relay, start):
    approved_refund(world)
    other = start().client(token=world.agent.token)
    relay.cut_at_commit(b"INSERT INTO idempotency_keys", commit_arrives=False)
    flushing = world.server.registry.calls._flushing
    world.server.run(flushing.acquire())
    with ThreadPoolExecutor() as pool:
        first = pool.submit(world.agent.invoke, "refund", key="k")
        eventually(lambda: relay.marker is None)
        answer = ok(other.invoke("refund", key="k"))

        async def release():
            flushing.release()

        world.server.run(release())
    assert refusal(first.result()) == AWAY
    world.server.run(world.server.registry.calls.flush())
    assert ok(other.invoke("refund", key="k")) == answer
    assert refusal(other.invoke("refund")) == (202, "approval_required")


def test_a_task_cancelled_as_its_session_closes_ends_with_the_connection_returned(tmp_path):
    async def query(db):
        async with db.read() as session:
            await session.execute(sa.select(1))
            asyncio.current_task().cancel()

    async def connections_out():
        db = Database(f"sqlite:///{tmp_path}/registry.db", Clock())
        await asyncio.wait([asyncio.create_task(query(db))])
        out = db.dialect.engine.pool.checkedout()
        await db.close()
        return out

    assert asyncio.run(connections_out()) == 0
