"""The call log and the decision log, beside a database that is slow, away, or refuses a row."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest
import sqlalchemy as sa

from skill_registry_server.calls import log as call_log
from skill_registry_server.db import batch_writer
from skill_registry_server.db.tables.calls import CallRow, UsageRow
from skill_registry_server.db.tables.search import DecisionRow
from tests.support.relay import Relay
from tests.support.servers import eventually
from tests.support.world import ok, refusal

LARGE = {"order_id": "x" * 4000}


@pytest.fixture
def slow(database_url, monkeypatch):
    """While it lasts, the database is healthy but slow over what the statement locks."""
    monkeypatch.setattr(batch_writer, "STALL_SECONDS", 60)

    @contextmanager
    def slow(statement):
        with psycopg.connect(database_url) as blocker:
            blocker.execute(statement)
            yield

    return slow


def stored_arguments(world):
    query = sa.select(CallRow.arguments).where(CallRow.key == "order_status").order_by(CallRow.id)
    return [arguments for (arguments,) in world.server.query(query)]


def test_while_the_log_is_behind_reads_wait_writes_go_on_and_no_payload_is_dropped(world, slow, monkeypatch):
    monkeypatch.setattr(call_log, "MAX_BUFFER_BYTES", 5000)
    world.publish()
    world.publish("place_order", permission_level="write", requires_approval=False)
    calls = world.server.registry.calls
    ok(world.agent.invoke("order_status", LARGE))
    world.server.run(calls.flush())

    with ThreadPoolExecutor() as pool:
        with slow("SELECT FROM usage FOR UPDATE"):
            ok(world.agent.invoke("order_status", LARGE))
            eventually(lambda: calls.is_behind)
            waiting = [
                pool.submit(world.agent.invoke, name, LARGE) for name in ("order_status", "absent") * 2
            ]
            eventually(lambda: len(world.executor.requests) == 4)
            first = ok(world.agent.invoke("place_order", key="k"))
            assert ok(world.agent.invoke("place_order", key="k")) == first
            assert not any(call.done() for call in waiting)
        assert [call.result().status_code for call in waiting] == [200, 404] * 2
    assert [LARGE["order_id"] in arguments for arguments in stored_arguments(world)] == [True] * 4


def test_searches_wait_while_the_decision_log_is_behind(world, slow):
    world.publish()

    def search():
        return ok(world.agent.post("/v1/search", json={"query": "where is my order"}))

    with ThreadPoolExecutor() as pool, slow("LOCK TABLE decisions"):
        search()
        eventually(lambda: world.server.registry.search.decisions.is_behind)
        waiting = pool.submit(search)
        with pytest.raises(TimeoutError):
            waiting.result(0.3)
    world.server.run(world.server.registry.search.decisions.flush())
    assert len(world.server.query(sa.select(DecisionRow.id))) == 2


def test_through_an_outage_reads_go_on_then_lose_their_payloads_then_are_refused(
    start, database_url, monkeypatch
):
    monkeypatch.setattr(call_log, "MAX_BUFFER_BYTES", 15_000)
    with closing(Relay(database_url)) as relay:
        world = start(database_url=relay.url)
        world.publish()
        agent, calls = world.agent, world.server.registry.calls
        relay.flowing.clear()
        ok(agent.invoke("order_status", LARGE))
        eventually(lambda: calls.is_behind)
        admitted = 1
        while (response := agent.invoke("order_status", LARGE)).is_success:
            admitted += 1
        assert refusal(response) == (503, "overloaded")
        assert admitted == 30

        relay.flowing.set()
        world.server.run(calls.flush())
        ok(agent.invoke("order_status", LARGE))
        *during, after = stored_arguments(world)
        assert (len(during), during[-1], len(after) > 4000) == (admitted, None, True)
        world.server.stop()


def test_a_batch_whose_reply_is_lost_is_stored_once(world, monkeypatch):
    world.publish()
    world.publish("place_order", permission_level="write", requires_approval=False)
    db, agent = world.server.registry.db, world.agent
    execute, lost = db.execute, []

    async def lose_replies(*queries, **options):
        await execute(*queries, **options)
        if options not in lost:
            lost.append(options)
            raise db.failures.record(psycopg.OperationalError("the reply was lost"))

    monkeypatch.setattr(db, "execute", lose_replies)
    ok(agent.invoke("order_status"))
    ok(agent.invoke("place_order", key="k"))
    eventually(lambda: len(lost) == 2)
    assert world.server.query(sa.select(UsageRow.calls)) == [(1,), (1,)]


def test_text_that_the_database_refuses_hides_no_call_or_search_and_leaves_no_key_unsettled(
    world, database_url
):
    world.publish()
    world.publish("place_order", permission_level="write", requires_approval=False)
    world.executor.on("/place_order", {"note": "☃"})
    # As a database in Latin-1 does.
    with psycopg.connect(database_url) as connection:
        connection.execute("ALTER TABLE calls ADD CHECK (key || arguments || coalesce(result, '') !~ '☃')")
        connection.execute("ALTER TABLE calls ADD CHECK (key !~ '☃'), ADD CHECK (trace_id !~ '☃')")
        connection.execute("ALTER TABLE decisions ADD CHECK (query !~ '☃')")
    for text in "ab☃de":
        ok(world.agent.invoke("order_status", {"order_id": text}, trace_id=text))
    world.agent.invoke("☃")
    ok(world.agent.post("/v1/search", json={"query": "order ☃"}))
    first = ok(world.agent.invoke("place_order", key="k"))

    records = world.server.query(sa.select(CallRow.trace_id, CallRow.code).order_by(CallRow.id))
    assert records == [(text, "ok") for text in ("a", "b", None, "d", "e")] + [
        (None, "skill_not_found"),
        (None, "ok"),
    ]
    assert ok(world.agent.invoke("place_order", key="k")) == first
    world.server.run(world.server.registry.search.decisions.flush())
    assert world.server.query(sa.select(DecisionRow.query)) == [(None,)]


def test_records_wait_for_a_database_that_refuses_them_all(world, database_url):
    world.publish()
    calls = world.server.registry.calls
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute("ALTER TABLE calls ADD CONSTRAINT nothing CHECK (false)")
        for _ in range(3):
            ok(world.agent.invoke("order_status"))
        world.server.run(calls.try_to_flush())
        connection.execute("ALTER TABLE calls DROP CONSTRAINT nothing")
    assert len(stored_arguments(world)) == 3
