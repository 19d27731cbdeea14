from tests.support.executor import Reply
from tests.support.world import ok, refusal, version_path


def test_reads_are_sent_to_the_other_version_and_compared(world):
    fields = {"order_id": {"type": "string"}, "pin": {"type": "string"}}
    schemas = {
        "parameters": {"type": "object", "properties": fields},
        "context": {"type": "object", "properties": {"user": {"type": "string"}}},
    }
    world.executor.on("/order_status", {"state": "sent", "total": 1, "token": "old-secret"})
    world.publish(**schemas)
    for arguments in ({"order_id": "same"}, {"order_id": "changed"}, {"order_id": "broken"}, {"pin": "1234"}):
        ok(world.agent.invoke("order_status", arguments, context={"user": "u1"}))
    replies = {
        "same": {"total": 1.0, "state": "sent", "token": "new-secret"},
        "changed": {"state": "shipped", "token": "new-secret", "api_key": "new-secret"},
        "broken": Reply(status=500),
    }
    url = world.executor.on("/next", lambda request: replies[request.json["order_id"]])
    record = world.register(version="1.0.1", executor={"type": "http", "url": url}, **schemas)
    path = f"{version_path(record)}/replay"
    assert refusal(world.author.post(path)) == (409, "wrong_status")
    world.approve(record)
    for outsider in (world.reviewer, world.agent, world.principal("stranger", ["author"], ["billing"])):
        assert outsider.post(path).status_code == 403

    report = ok(world.author.post(path))
    assert [call["verdict"] for call in report["calls"]] == ["skipped", "failed", "different", "same"]
    assert [tuple(each.values()) for each in report["calls"][2]["differences"]] == [
        ("/state", "changed", "sent", "shipped"),
        ("/total", "removed", 1, None),
        ("/api_key", "added", None, "[masked]"),
    ]
    assert world.executor.got("/next")[0].headers["Skill-Context"] == '{"user":"u1"}'
    assert ok(world.author.get("/v1/skills/order_status/stats"))["calls"] == 4


def test_writes_are_checked_and_never_sent(world):
    world.publish(permission_level="write", requires_approval=False)
    ok(world.agent.invoke("order_status", {"order_id": "A1"}))
    ok(world.agent.invoke("order_status"))
    # Even to a version that claims only to read.
    stricter = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
    record = world.publish(version="2.0.0", parameters=stricter)

    report = ok(world.ops.post(f"{version_path(record)}/replay"))
    assert (report["sent"], report["verdicts"]) == (False, {"valid": 1, "invalid": 1})
    assert len(world.executor.requests) == 2
