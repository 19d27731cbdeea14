import pytest

from tests.support.world import ok, refusal, version_path

pytestmark = pytest.mark.both_databases


def decide(client, record, decision="approve", **fields):
    body = {"decision": decision, "source_hash": record["source_hash"], **fields}
    return client.post(f"{version_path(record)}/review", json=body)


def queue(client):
    return [item["id"] for item in ok(client.get("/v1/reviews"))["items"]]


def test_nobody_approves_content_that_they_submitted(world):
    world.register(by=world.admin, owner="shop")
    record = world.register(notes="Someone else's small change.")
    refused = decide(world.admin, record)
    assert refusal(refused) == (403, "self_review")
    assert "SKILL_REGISTRY_APPROVALS" in refused.text
    assert (queue(world.admin), queue(world.reviewer)) == ([], ["order_status"])
    assert refusal(decide(world.ops, record)) == (403, "forbidden")
    assert refusal(decide(world.reviewer, record | {"source_hash": "sha256:0"})) == (409, "stale_source_hash")


def test_an_admin_skill_needs_two_reviewers_and_so_does_lowering_its_level(world):
    record = world.register("delete_user", permission_level="admin")
    for _ in range(2):
        assert ok(decide(world.reviewer, record))["status"] == "in_review"
    assert (queue(world.reviewer), queue(world.admin)) == ([], ["delete_user"])
    assert ok(decide(world.admin, record))["status"] == "approved"
    ok(world.author.post(f"{version_path(record)}/publish"))

    assert world.register("delete_user", "2.0.0", permission_level="read")["approvals_needed"] == 2


def test_approvals_are_counted_again_at_publish(world):
    lower = world.approve(world.register("delete_user", "2.0.0"))
    world.publish("delete_user", "1.0.0", permission_level="admin")
    assert refusal(world.author.post(f"{version_path(lower)}/publish")) == (409, "wrong_status")
    assert queue(world.admin) == ["delete_user"]
    ok(decide(world.admin, lower))
    ok(world.author.post(f"{version_path(lower)}/publish"))


def test_a_rejected_version_stays_so_until_its_content_changes(world):
    record = world.register()
    for _ in range(2):
        assert ok(decide(world.reviewer, record, "reject", comment="Too vague."))["status"] == "rejected"
    assert decide(world.admin, record).status_code == 409
    assert ok(world.author.post("/v1/skills", json=world.manifest()))["status"] == "rejected"
    assert world.register(notes="Mended.")["status"] == "in_review"


def test_nothing_is_contacted_before_review(world):
    record = world.register(health={"url": f"{world.executor.url}/health"})
    assert world.author.post(f"{version_path(record)}/try").status_code == 409
    assert refusal(world.agent.invoke("order_status")) == (404, "skill_not_found")
    assert world.executor.requests == []


def test_a_trial_of_a_sensitive_skill_still_needs_approval(world):
    record = world.approve(world.register("refund_order", permission_level="write"))
    waiting = ok(world.author.post(f"{version_path(record)}/try"), 202)
    ok(world.approver.post(f"/v1/approvals/{waiting['approval_id']}", json={"decision": "approve"}))
    ok(world.author.post(f"{version_path(record)}/try"))
    assert len(world.executor.requests) == 1


def test_a_trial_with_a_key_runs_once(world):
    record = world.approve(world.register("refund_order", permission_level="write", requires_approval=False))
    first, repeat, other = (
        ok(world.author.post(f"{version_path(record)}/try", headers={"Idempotency-Key": key}))
        for key in "aab"
    )
    assert first == repeat != other
    assert len(world.executor.requests) == 2


def test_publication_on_approval(world):
    record = ok(world.author.post("/v1/skills?publish_on_approval=true", json=world.manifest()), 201)
    for _ in range(2):
        assert ok(decide(world.reviewer, record))["status"] == "published"
    assert world.agent.listed() == {"order_status": "1.0.0"}


def test_a_refused_publication_leaves_the_approval_and_says_why(world):
    manifest = world.manifest(executor={"service": "orders"})
    record = ok(
        decide(
            world.reviewer, ok(world.author.post("/v1/skills?publish_on_approval=true", json=manifest), 201)
        )
    )
    assert (record["status"], record["findings"][0]["code"]) == ("approved", "executor_not_ready")


def test_someone_working_alone_needs_no_review(start):
    world = start(approvals_read=0)
    assert world.register()["status"] == "approved"
    assert world.register("refund_order", permission_level="write")["status"] == "in_review"


def test_an_author_who_reviews_their_own_version_is_told_how_to_go_on(world):
    assert refusal(decide(world.author, world.register())) == (403, "self_review")


def test_the_queue_has_the_versions_that_a_rollback_left_short_of_approvals(world):
    for id in ("delete_team", "delete_user"):
        world.publish(id, "1.0.0", permission_level="admin")
        world.publish(id, "2.0.0")
        record = world.approve(world.register(id, "2.0.1"))
    assert queue(world.admin) == []

    ok(world.ops.post("/v1/skills/delete_user/rollback", json={"reason": "Too open.", "from": "2.0.0"}))
    world.register("find_user")
    first = ok(world.admin.get("/v1/reviews?limit=1"))
    second = ok(world.admin.get("/v1/reviews", params={"limit": 1, "cursor": first["next_cursor"]}))
    assert [item["id"] for item in first["items"] + second["items"]] == ["delete_user", "find_user"]
    ok(decide(world.admin, record))
    assert queue(world.admin) == ["find_user"]


def test_publication_can_be_asked_for_while_in_review(world):
    record = world.register()
    ok(world.author.post(f"{version_path(record)}/submit", json={"publish_on_approval": True}))
    assert ok(decide(world.reviewer, record))["status"] == "published"


def test_a_dry_run_predicts_the_status(start):
    world = start(approvals_read=0)
    for _ in range(2):
        assert ok(world.author.post("/v1/skills?dry_run=true", json=world.manifest()))["status"] == "approved"
        assert world.author.post("/v1/skills?draft=true", json=world.manifest()).json()["status"] == "draft"
