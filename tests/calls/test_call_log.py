import csv
import io
from datetime import timedelta

import pytest
import sqlalchemy as sa

from skill_registry_server.db.tables.calls import CallRow
from skill_registry_server.insight.retention import expire_records
from tests.support.executor import Reply
from tests.support.world import ok, refusal

pytestmark = pytest.mark.both_databases


DAY = 86_400


def calls(client, **query):
    return ok(client.get("/v1/calls", params=query))["items"]


def test_the_log_is_queried_and_read_only_by_caller_owner_and_ops(world):
    world.publish()
    world.publish("stock_check")
    other = world.principal("other", teams=["shop"], grants=[{"skills": "*"}])
    first = ok(world.agent.invoke("order_status", {"order_id": "订单1"}, trace_id="a/b"))
    world.agent.invoke("stock_check", {"nope": 1})
    world.server.clock.advance(60)
    midway = world.server.clock.now()
    other.invoke("order_status")

    assert [len(calls(each)) for each in (world.ops, world.author, world.agent, other)] == [3, 3, 2, 1]
    assert calls(world.principal("stranger", ["author"], ["billing"])) == calls(world.reviewer) == []
    assert refusal(other.get(f"/v1/calls/{first['invocation_id']}")) == (404, "call_not_found")
    for query, found in [
        ({"skill": "order-status"}, 2),
        ({"version": "2.0.0"}, 0),
        ({"agent": "other"}, 1),
        ({"code": "invalid_arguments"}, 1),
        ({"since": midway.isoformat()}, 1),
        ({"until": midway.isoformat()}, 2),
    ]:
        assert len(calls(world.ops, **query)) == found, query
    [call] = calls(world.author, trace_id="a/b")
    assert (call["arguments"], call["result"]) == ({"order_id": "订单1"}, first["data"])
    page = ok(world.ops.get("/v1/calls", params={"limit": 2}))
    assert calls(world.ops, cursor=page["next_cursor"]) == [call]
    assert world.ops.get("/v1/calls", params={"since": "0001-01-01T00:00:00+10:00"}).status_code == 422


def test_a_trace_shows_request_choice_attempts_and_result_in_order(world):
    replies = [{"state": "shipped"}, Reply(status=503)]
    world.executor.on("/order_status", lambda _: replies.pop())
    world.publish()
    found = ok(world.agent.post("/v1/search", json={"query": "how far along is my order"}))
    ok(
        world.agent.invoke(
            "order_status", {"order_id": "A1"}, trace_id="a/b", decision_id=found["decision_id"]
        )
    )

    decision, call = ok(world.author.get("/v1/traces/a%2Fb"))["entries"]
    assert (decision["query"], decision["choice"]) == ("how far along is my order", "order_status")
    assert [attempt["outcome"] for attempt in call["attempts"]] == ["it answered with status 503", "ok"]
    assert call["result"] == {"state": "shipped"}
    for_caller = call | {"executor_error": None}
    assert ok(world.agent.get(f"/v1/traces/{found['decision_id']}"))["entries"] == [decision, for_caller]

    # Naming someone else's decision does not open it.
    other = world.principal("other", grants=[{"skills": "*"}])
    assert refusal(other.get("/v1/traces/a%2Fb")) == (404, "trace_not_found")
    other.invoke("missing", trace_id="mine", decision_id=found["decision_id"])
    assert [entry["kind"] for entry in ok(other.get("/v1/traces/mine"))["entries"]] == ["call"]

    assert refusal(other.post("/v1/traces/a%2Fb/outcome", json={})) == (404, "trace_not_found")
    ok(world.agent.post("/v1/traces/a%2Fb/outcome", json={"successful": True}))
    assert ok(world.ops.get("/v1/traces/a%2Fb"))["successful"] is True


def test_statistics_by_version_and_period_and_as_csv(world):
    world.publish()
    assert ok(world.author.get("/v1/skills/order_status/stats"))["calls"] == 0
    for arguments in ({}, {}, {"order_id": [1]}, {"-1": 1, "order_id": [1]}):
        world.agent.invoke("order_status", arguments)
    world.server.clock.advance(3 * DAY)
    world.publish(version="1.0.1", notes="Faster.")
    found = ok(world.agent.post("/v1/search", json={"query": "how far along is my order"}))
    world.agent.invoke("order_status", decision_id=found["decision_id"])

    stats = ok(world.author.get("/v1/skills/order_status/stats", params={"by": "day"}))
    assert (stats["calls"], stats["success_rate"], stats["rejection_rate"]) == (5, 0.6, 0.4)
    assert (stats["offered"], stats["recommended"], stats["chosen"]) == (1, 1, 1)
    assert stats["wrong_arguments"] == [{"name": "order_id", "calls": 2}, {"name": "-1", "calls": 1}]
    assert [(each["version"], each["calls"]) for each in stats["versions"]] == [("1.0.1", 1), ("1.0.0", 4)]
    assert [each["calls"] for each in stats["periods"]] == [4, 1]
    since = (world.server.clock.now() - timedelta(days=2)).isoformat()
    assert [each["calls"] for each in ok(world.ops.get("/v1/stats", params={"since": since}))["items"]] == [1]

    stranger = world.principal("stranger", ["author"], ["billing"])
    for reader in (stranger, world.agent):
        assert reader.get("/v1/skills/order_status/stats").status_code == 403
    assert ok(stranger.get("/v1/stats"))["items"] == []

    world.publish("lookup")
    world.agent.invoke("lookup", {"-1": 1, "=cmd()": 1})
    rows = list(csv.DictReader(io.StringIO(world.ops.get("/v1/stats.csv").content.decode("utf-8-sig"))))
    assert [(row["skill"], row["calls"], row["wrong_arguments"]) for row in rows] == [
        ("lookup", "1", "'-1(1)"),
        ("order_status", "5", "order_id(2) -1(1)"),
    ]
    assert len(world.ops.get("/v1/skills/order_status/stats.csv").text.splitlines()) == 3


def test_payloads_expire_then_records_and_totals_stay(world):
    server = world.server
    world.publish()
    world.agent.invoke("order_status", {"order_id": "private-1"})
    world.agent.invoke("order_status", {"order_id": 1.5, "extra": 1})

    def stored_after(days):
        server.query(sa.select(1))
        server.clock.advance(days * DAY)
        server.run(expire_records(server.registry.db, server.registry.settings))
        return server.query(sa.select(CallRow.arguments, CallRow.result, CallRow.details))

    assert "private-1" in str(kept := stored_after(6)) and "1.5" in str(kept)
    assert len(kept := stored_after(2)) == 2
    assert "private-1" not in str(kept) and "1.5" not in str(kept)
    assert stored_after(23) == []
    assert ok(world.ops.get("/v1/skills/order_status/stats"))["calls"] == 2
