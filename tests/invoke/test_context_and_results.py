import json

import pytest

from tests.support.world import ok, refusal

pytestmark = pytest.mark.both_databases


SIGNED_IN = {
    "context": {"user_id": {"type": "string"}, "locale": {"type": "string", "default": "en"}},
    "requires": [{"check": "user_id", "message": "The user must be signed in."}],
}


def test_context_travels_apart_and_what_ops_set_wins(world):
    world.publish(**SIGNED_IN)
    claimed = {"user_id": "用户\r\nX-Injected: 1", "undeclared": "private"}
    assert ok(world.agent.invoke("order_status", context=claimed))["data"] == {"echo": {}}
    sent = json.loads(world.executor.requests[-1].headers["Skill-Context"])
    assert sent == {"user_id": claimed["user_id"], "locale": "en"}
    assert refusal(world.agent.invoke("order_status", context={"user_id": []})) == (404, "skill_not_found")
    assert refusal(world.agent.invoke("order_status", context={"user_id": [1]})) == (422, "invalid_context")
    assert world.agent.invoke("order_status", {"user_id": "u2"}, context=claimed).status_code == 422

    ok(world.ops.patch("/v1/principals/agent", json={"attributes": {"user_id": "u1"}}))
    ok(world.agent.invoke("order_status", context={"user_id": "u2"}))
    assert json.loads(world.executor.requests[-1].headers["Skill-Context"])["user_id"] == "u1"


def test_rules_filter_the_list_and_bind_older_versions_too(world):
    world.publish()
    world.publish(version="2.0.0", **SIGNED_IN)
    assert world.agent.listed() == {}
    assert refusal(world.agent.invoke("order_status", version="1.0.0")) == (404, "skill_not_found")
    listed = world.agent.get("/v1/me/skills", params={"context": '{"user_id": "u1"}'})
    assert len(ok(listed)["skills"]) == 1
    assert "user_id" not in listed.text


def test_a_write_that_breaks_a_postcondition_says_that_it_ran(world):
    rule = {"check": "result.echo.order_id != arguments.order_id", "message": "it must make a new order"}
    world.publish(permission_level="write", requires_approval=False, postconditions=[rule])
    answer = ok(world.agent.invoke("order_status", {"order_id": "A-1"}), 502)
    assert (answer["code"], answer["data"], answer["retryable"]) == ("invalid_output", None, False)
    assert "did run" in answer["message"]
    assert rule["message"] in answer["message"]


def test_an_executor_may_reply_with_an_envelope(world):
    world.publish(executor={"url": f"{world.executor.url}/wrapped", "envelope": True})
    rejected = {"code": "not_found", "message": "No such order."}
    for reply, expected in [
        ({"code": 0, "data": [1], "summary": "One."}, ("ok", [1], "One.")),
        ({"status": "success", "data": 2}, ("ok", 2, None)),
        (rejected, ("executor_rejected", rejected, None)),
        ({"status": "failed", "code": 0, "data": 1}, ("executor_failed", None, None)),
        ({"data": 1}, ("invalid_output", None, None)),
    ]:
        world.executor.on("/wrapped", reply)
        answer = world.agent.invoke("order_status").json()
        assert (answer["code"], answer["data"], answer["summary"]) == expected


def test_a_caller_may_take_the_summary_now_and_the_data_later(world):
    world.publish(summary="Order {arguments.order_id} has {length(result.lines)} lines.")
    data = {"lines": list(range(1000))}
    world.executor.on("/order_status", data)
    answer = ok(world.agent.invoke("order_status", {"order_id": "A-1"}, summary_only=True))
    assert (answer["summary"], answer["data"]) == ("Order A-1 has 1000 lines.", None)
    path = f"/v1/invocations/{answer['invocation_id']}/data"
    assert ok(world.agent.get(path)) == data
    assert world.admin.get(path).status_code == 404
