from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from skill_registry_server.telemetry.logs import request_id
from tests.support.world import ok, refusal


def test_a_change_holds_on_every_replica_when_it_returns(start):
    first, second = start(), start()
    there = second.client(token=first.agent.token)
    first.publish()
    for patch in range(1, 4):
        assert "pending_workers" not in first.publish(version=f"1.0.{patch}")
        assert there.listed() == {"order_status": f"1.0.{patch}"}
    ok(first.ops.post("/v1/skills/order_status/rollback", json={"reason": "Wrong.", "to": "1.0.0"}))
    assert ok(there.invoke("order_status"))["version"] == "1.0.0"
    first.grant("agent")
    assert refusal(there.invoke("order_status")) == (404, "skill_not_found")
    ok(first.admin.delete("/v1/principals/agent"))
    assert refusal(there.invoke("order_status")) == (401, "unauthenticated")


def test_a_plain_read_call_makes_no_query(world):
    world.publish()
    agent, queries = world.agent, []

    def note(*_):
        # Queries of the follower and the jobs belong to no request.
        queries.extend(filter(None, [request_id.get()]))

    sa.event.listen(world.server.registry.db.dialect.engine.sync_engine, "before_cursor_execute", note)
    ok(agent.invoke("order_status"))
    agent.listed()
    assert queries == []
    ok(agent.get("/v1/me"))
    assert queries


def test_a_long_poll_ends_with_a_change_on_another_replica(start):
    first, second = start(), start()
    there = second.client(token=first.agent.token)
    held = {"If-None-Match": there.get("/v1/me/skills").headers["ETag"]}
    assert there.get("/v1/me/skills?wait=0.1", headers=held).status_code == 304
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(there.get, "/v1/me/skills?wait=50", headers=held)
        first.publish()
        assert len(ok(poll.result())["skills"]) == 1
