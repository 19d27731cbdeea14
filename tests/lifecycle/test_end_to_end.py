import pytest

from tests.support.world import ok, refusal, version_path

pytestmark = pytest.mark.both_databases


def test_a_skill_goes_from_registration_to_rollback(world):
    record = world.register()
    assert record["status"] == "in_review"
    assert world.agent.listed() == {}

    world.approve(record)
    assert ok(world.author.post(f"{version_path(record)}/try", json={"arguments": {}}))["code"] == "ok"
    assert ok(world.author.post(f"{version_path(record)}/publish"))["status"] == "published"
    assert world.agent.listed() == {"order_status": "1.0.0"}
    answer = ok(world.agent.invoke("order_status", {"order_id": "A-1"}))
    assert (answer["data"], answer["version"]) == ({"echo": {"order_id": "A-1"}}, "1.0.0")

    world.publish(version="1.0.1", notes="Faster.")
    assert world.agent.listed() == {"order_status": "1.0.1"}
    current = ok(
        world.ops.post("/v1/skills/order_status/rollback", json={"reason": "Wrong.", "from": "1.0.1"})
    )
    assert current["version"] == "1.0.0"
    assert ok(world.agent.invoke("order_status"))["version"] == "1.0.0"
    assert refusal(world.agent.invoke("order_status", version="1.0.1")) == (410, "version_withdrawn")

    ok(world.ops.post("/v1/skills/order_status/deprecate", json={"reason": "Going away."}))
    assert world.agent.invoke("order_status").headers["Deprecation"].startswith("@")
    assert [event["type"] for event in world.events(type="skill")] == [
        *("skill.published", "skill.published", "skill.rolled_back", "skill.deprecated")
    ]


def test_a_write_runs_once_after_approval(world):
    world.publish("refund_order", permission_level="write")
    waiting = ok(world.agent.invoke("refund_order", key="k"), 202)
    assert [item["id"] for item in ok(world.approver.get("/v1/approvals"))["items"]] == [
        waiting["approval_id"]
    ]
    ok(world.approver.post(f"/v1/approvals/{waiting['approval_id']}", json={"decision": "approve"}))

    answer = ok(world.agent.invoke("refund_order", key="k"))
    assert ok(world.agent.invoke("refund_order", key="k")) == answer
    assert ok(world.agent.post("/v1/receipts/verify", json=answer)) == {"valid": True}
    assert refusal(world.agent.invoke("refund_order")) == (202, "approval_required")
    assert len(world.executor.requests) == 1


def test_a_batch_answers_each_item_in_order(world):
    items = [world.manifest("get_a"), {"id": "Bad"}, world.manifest("get_a"), world.manifest("get_b")]
    results = ok(world.author.post("/v1/batch", json={"action": "register", "items": items}))["results"]
    assert [result["status"] for result in results] == [201, 422, 200, 201]
    assert len(ok(world.reviewer.get("/v1/reviews"))["items"]) == 2

    names = [{field: results[n]["body"][field] for field in ("id", "version")} for n in (0, 3)]
    reviews = [
        name | {"decision": "approve", "source_hash": results[0]["body"]["source_hash"]} for name in names
    ]
    results = ok(world.reviewer.post("/v1/batch", json={"action": "review", "items": reviews}))["results"]
    assert [result["status"] for result in results] == [200, 409]
    results = ok(world.author.post("/v1/batch", json={"action": "publish", "items": names}))["results"]
    assert [result["status"] for result in results] == [200, 409]
    assert world.agent.listed() == {"get_a": "1.0.0"}
    assert [item["id"] for item in ok(world.author.get("/v1/skills?status=in_review"))["items"]] == ["get_b"]
    assert "/v1/invoke" in ok(world.client().get("/openapi.json"))["paths"]
