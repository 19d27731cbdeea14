"""Calls that share statements and commits, and what one of them may not do to the others."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise

import psycopg
import pytest
import sqlalchemy as sa

from skill_registry_server.core import jsontext
from skill_registry_server.db import group_commit
from skill_registry_server.db.statements import Query
from skill_registry_server.db.tables.calls import CallRow, IdempotencyRow, RateWindowRow
from skill_registry_server.invoke.call import Call
from skill_registry_server.invoke.ledger import idempotency
from skill_registry_server.invoke.ledger.idempotency import key_digest
from tests.support.relay import Relay
from tests.support.servers import eventually
from tests.support.world import ok, refusal

WRITE = {"permission_level": "write", "requires_approval": False}


def limit(calls, skills="*"):
    return {"skills": skills, "max_level": "write", "rate_limit": {"calls": calls, "per_seconds": 600}}


def call(world, client, skill, key=None):
    caller = world.server.registry.catalog.directory.authenticate(client.token)
    return Call(caller, skill, {}, idempotency_key=key)


def together(world, calls):
    """Starts the calls in one turn of the event loop, so that they share a batch. Returns their tasks."""

    async def start():
        return [asyncio.create_task(world.server.registry.invoker.invoke(each)) for each in calls]

    return world.server.run(start())


def codes(tasks):
    eventually(lambda: all(task.done() for task in tasks))
    return [task.result().code for task in tasks]


def counts(world):
    return sorted(calls for (calls,) in world.server.query(sa.select(RateWindowRow.calls)))


def test_two_replicas_under_load_admit_exactly_each_limit(start):
    replicas = [start(), start()]
    world = replicas[0]
    world.publish("order_status")
    world.publish("order_place", **WRITE)
    world.publish("stock_check")
    bot = world.principal("bot", grants=[limit(100), limit(37, "order_*")])

    def load(replica, skills):
        rounds = [[call(replica, bot, skill, key) for skill, key in skills(n)] for n in range(10)]
        return [code for calls in rounds for code in codes(together(replica, calls))]

    def on_both(skills):
        with ThreadPoolExecutor() as pool:
            runs = [
                pool.submit(load, each, lambda n, each=each: skills(f"{each.url}{n}")) for each in replicas
            ]
        return Counter(code for run in runs for code in run.result())

    mixed = on_both(lambda n: [("order_status", None), ("order_place", None), ("order_place", n)])
    assert mixed == {"ok": 37, "rate_limited": 23}
    # The calls that the narrow limit rejected used none of the wide one.
    assert on_both(lambda n: [("stock_check", None)] * 7) == {"ok": 63, "rate_limited": 77}
    assert len(world.executor.requests) == 100


@pytest.mark.both_databases
def test_a_rejected_call_uses_up_nothing_of_its_batch(world):
    world.publish("place_order", **WRITE)
    world.publish("refund", permission_level="write")
    world.publish("cancel", permission_level="write")
    bot = world.principal("bot", grants=[limit(2)])
    approval = ok(bot.invoke("refund"), 202)["approval_id"]
    ok(world.approver.post(f"/v1/approvals/{approval}", json={"decision": "approve"}))
    # A call that was not admitted does not start the window either.
    world.server.clock.advance(590)

    batch = [
        ("place_order", "a"),
        ("place_order", "a"),
        ("cancel", "b"),
        ("place_order", "c"),
        ("refund", "d"),
    ]
    assert codes(together(world, [call(world, bot, *each) for each in batch])) == [
        "ok",
        "call_in_progress",
        "approval_required",
        "ok",
        "rate_limited",
    ]
    assert counts(world) == [2]
    assert len(world.server.query(sa.select(IdempotencyRow.digest))) == 2
    world.server.clock.advance(20)
    assert refusal(bot.invoke("refund", key="d")) == (429, "rate_limited")
    ok(bot.invoke("place_order", key="a"))
    world.server.clock.advance(590)
    ok(bot.invoke("refund", key="d"))


def test_a_caller_over_its_limit_needs_no_query_until_the_window_ends_or_the_grant_changes(
    start, database_url
):
    with closing(Relay(database_url)) as relay:
        world = start(database_url=relay.url)
        world.publish()
        world.publish("place_order", **WRITE)
        bot = world.principal("bot", grants=[limit(1)])
        ok(bot.invoke("order_status"))

        relay.flowing.clear()
        for skill in ("order_status", "place_order"):
            rejected = bot.invoke(skill)
            assert refusal(rejected) == (429, "rate_limited")
            assert 590 < int(rejected.headers["Retry-After"]) <= 600
        relay.flowing.set()

        world.server.clock.advance(601)
        assert [bot.invoke("order_status").status_code for _ in range(2)] == [200, 429]
        world.grant("bot", limit(2))
        assert [bot.invoke("order_status").status_code for _ in range(3)] == [200, 200, 429]
        world.server.stop()


def test_a_misspelt_secret_is_masked_in_a_call_that_is_rejected_before_it_is_validated(world):
    parameters = {"type": "object", "properties": {"pin": {"type": "string", "sensitive": True}}}
    world.publish(parameters=parameters)
    bot = world.principal("bot", grants=[limit(1)])
    ok(bot.invoke("order_status"))
    assert refusal(bot.invoke("order_status", {"pni": "swordfish"})) == (429, "rate_limited")
    assert "swordfish" not in str(world.server.query(sa.select(CallRow.arguments)))


def test_concurrent_writes_are_recorded_in_one_commit_before_any_is_sent(world):
    world.publish("place_order", **WRITE)
    world.executor.on("/place_order", world.executor.hang)
    tasks = together(world, [call(world, world.agent, "place_order", str(n)) for n in range(20)])
    eventually(lambda: world.executor.requests)
    commits = sa.text("SELECT code, count(*) FROM calls GROUP BY code, xmin::text")
    assert world.server.query(commits) == [("in_progress", 20)]
    world.executor.released.set()
    assert codes(tasks) == ["ok"] * 20


@pytest.mark.parametrize("table", ["rate_windows", "usage", "idempotency_keys"])
def test_a_locked_row_holds_up_only_the_call_that_needs_it(world, database_url, table):
    world.publish("place_order", **WRITE)
    bots = [world.principal(name, grants=[limit(100)]) for name in ("stuck", "free")]
    ok(bots[0].invoke("place_order", key="k"))
    # Its key has expired, so the next call must lock that row.
    world.server.clock.advance(86_401)
    others = [call(world, bots[1], "place_order", str(n)) for n in range(5)]
    if table == "idempotency_keys":
        others.append(call(world, bots[0], "place_order", "another"))

    with psycopg.connect(database_url) as blocker:
        blocker.execute(f"SELECT FROM {table} FOR UPDATE")
        stuck, *tasks = together(world, [call(world, bots[0], "place_order", "k"), *others])
        assert codes(tasks) == ["ok"] * len(others)
        ok(bots[1].invoke("place_order"))
        assert not stuck.done()
    assert codes([stuck]) == ["ok"]
    assert sum(counts(world)) == len(world.executor.requests) - 1 == len(others) + 2


def test_a_call_gives_up_on_a_row_that_stays_locked(world, database_url, monkeypatch):
    world.publish()
    bot = world.principal("bot", grants=[limit(100)])
    ok(bot.invoke("order_status"))
    monkeypatch.setattr(group_commit, "WAIT_SECONDS", 0.3)
    with psycopg.connect(database_url) as blocker:
        blocker.execute("SELECT FROM rate_windows FOR UPDATE")
        assert refusal(bot.invoke("order_status")) == (503, "database_unavailable")
    assert counts(world) == [1]


def test_a_row_that_cannot_be_stored_fails_only_its_own_call(world, database_url):
    world.publish("place_order", **WRITE)
    bot = world.principal("bot", grants=[limit(100)])
    calls = [call(world, bot, "place_order", str(n)) for n in range(6)]
    with psycopg.connect(database_url) as connection:
        connection.execute(
            f"ALTER TABLE idempotency_keys ADD CHECK (digest <> '{key_digest(calls[2], '2')}')"
        )
    assert codes(together(world, calls)) == ["ok", "ok", "internal_error", "ok", "ok", "ok"]
    assert counts(world) == [5] == [len(world.executor.requests)]


def test_connections_that_the_server_has_dropped_fail_one_call_at_most(world, database_url):
    world.publish("place_order", **WRITE)
    db = world.server.registry.db

    async def use_every_connection():
        await asyncio.gather(*(db.rows(sa.select(sa.func.pg_sleep(0.05))) for _ in range(10)))

    world.server.run(use_every_connection())
    with psycopg.connect(database_url) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    eventually(lambda: world.agent.invoke("place_order").is_success)
    world.server.run(use_every_connection())


def test_a_write_in_progress_names_its_approval(world):
    world.publish("refund", permission_level="write")
    approval = ok(world.agent.invoke("refund"), 202)["approval_id"]
    ok(world.approver.post(f"/v1/approvals/{approval}", json={"decision": "approve"}))
    world.executor.on("/refund", world.executor.hang)
    together(world, [call(world, world.agent, "refund")])
    eventually(lambda: world.executor.requests)
    [(details,)] = world.server.query(sa.select(CallRow.details).where(CallRow.code == "in_progress"))
    assert approval in (details or "")


def test_a_large_response_is_stored_apart_from_other_callers_writes(world, database_url):
    world.publish("export", **WRITE)
    world.publish("place_order", **WRITE)
    world.executor.on("/export", {"rows": "x" * 300_000})
    other = world.principal("other", grants=[limit(10)])
    with psycopg.connect(database_url, autocommit=True) as connection:
        # Storing it lasts as long as this lock is held.
        connection.execute("""
            SELECT pg_advisory_lock(1);
            CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
                AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
            CREATE TRIGGER slow BEFORE UPDATE ON idempotency_keys FOR EACH ROW EXECUTE FUNCTION slow()
        """)
        large = together(world, [call(world, world.agent, "export", "k")])
        eventually(lambda: connection.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        small = together(world, [call(world, other, "place_order")])
        assert codes(small) == ["ok"]
        assert not large[0].done()
    assert codes(large) == ["ok"]


def test_a_time_in_the_hour_that_the_databases_zone_repeats_is_read_as_stored(start, database_url):
    """Otherwise an event from that hour would pass for one that a failover has lost."""
    with psycopg.connect(database_url) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET timezone = 'Europe/Berlin'")
    server, at = start().server, datetime(2026, 10, 25, 0, 30, tzinfo=UTC)
    query = Query(sa.select(sa.cast(sa.bindparam("at"), CallRow.at.type)), {"at": at})
    assert server.run(server.registry.db.fetch(query)) == [(at,)]


def test_a_flood_of_calls_returns_in_order_over_several_turns_of_the_event_loop(world):
    invoker, returned = world.server.registry.invoker, []
    flood = [call(world, world.agent, f"absent_{n}") for n in range(100)]

    async def returned_in_each_turn():
        async def invoke(each):
            await invoker.invoke(each)
            returned.append(each)

        tasks, totals = [asyncio.create_task(invoke(each)) for each in flood], [0]
        while not all(task.done() for task in tasks):
            await asyncio.sleep(0)
            totals.append(len(returned))
        return [after - before for before, after in pairwise(totals) if after > before]

    assert world.server.run(returned_in_each_turn()) == [32, 32, 32, 4]
    assert returned == flood


@pytest.mark.both_databases
def test_large_calls_are_digested_and_repeated_off_the_event_loop(world, monkeypatch):
    world.publish(
        "refund", permission_level="write", parameters={"type": "object", "properties": {"rows": {}}}
    )
    arguments, on_loop = {"rows": "x" * 300_000}, []
    world.executor.on("/refund", arguments)

    def watch(owner, name):
        function = getattr(owner, name)

        def watched(value, *others):
            if len(str(value)) > 300_000:
                on_loop.append(bool(asyncio._get_running_loop()))
            return function(value, *others)

        monkeypatch.setattr(owner, name, watched)

    watch(jsontext, "digest")
    watch(idempotency, "decode_response")
    approval = ok(world.agent.invoke("refund", arguments, key="k"), 202)["approval_id"]
    ok(world.approver.post(f"/v1/approvals/{approval}", json={"decision": "approve"}))
    first = ok(world.agent.invoke("refund", arguments, key="k"))
    assert ok(world.agent.invoke("refund", arguments, key="k")) == first
    assert refusal(world.agent.invoke("refund", key="k", context=arguments))[1] == "idempotency_key_reused"
    assert set(on_loop) == {False}
