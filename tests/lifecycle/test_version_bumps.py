import pytest

from tests.support.world import ok, refusal, version_path

pytestmark = pytest.mark.both_databases


SKILL = "/v1/skills/order_status"
TEXT = {"type": "string"}
REQUIRING = {"type": "object", "properties": {"order_id": TEXT}, "required": ["order_id"]}
ADDING = {"type": "object", "properties": {"order_id": TEXT, "language": TEXT}}


def register(world, version, **fields):
    return world.author.post("/v1/skills", json=world.manifest(version=version, **fields))


def test_too_small_a_bump_is_rejected_with_the_version_that_would_do(world):
    world.publish()
    refused = register(world, "1.1.0", parameters=REQUIRING, changelog=None)
    assert refusal(refused) == (422, "version_bump_too_small")
    problem = refused.json()
    assert "`parameters.order_id` is now required" in problem["detail"]
    assert problem["smallest_version"] == "2.0.0"
    assert [fault["pointer"] for fault in problem["errors"]] == ["/version", "/changelog"]
    assert len(ok(world.author.get(SKILL))["versions"]) == 1
    assert register(world, "2.0.0", parameters=REQUIRING).status_code == 201


def test_only_the_first_version_needs_no_changelog(world):
    world.publish(changelog=None)
    assert refusal(register(world, "1.0.1", changelog=" ")) == (422, "changelog_missing")


def test_the_bump_is_checked_again_at_publication(world):
    world.publish()
    waiting = world.approve(world.register(version="1.2.0"))
    world.publish(version="1.1.0", parameters=ADDING)
    sheet = ok(world.reviewer.get(f"{version_path(waiting)}/review"))
    assert [warning["code"] for warning in sheet["warnings"]] == ["version_bump_too_small"]
    assert refusal(world.author.post(f"{version_path(waiting)}/publish")) == (422, "version_bump_too_small")


def test_a_backport_is_held_to_the_next_live_version(world):
    world.publish()
    world.publish(version="1.2.0")
    assert "backport" in register(world, "1.1.0", parameters=ADDING).json()["detail"]
    ok(world.ops.post(f"{SKILL}/rollback", json={"reason": "Wrong.", "from": "1.2.0"}))
    assert register(world, "1.1.0", parameters=ADDING).status_code == 201


def test_history_and_the_diff_between_any_two_versions(world):
    world.publish(changelog="First.")
    world.publish(version="1.1.0", parameters=ADDING, changelog="Takes a language.")
    world.register(version="2.0.0", parameters=REQUIRING)

    page = ok(world.reviewer.get(f"{SKILL}/history?limit=1"))
    rest = ok(world.reviewer.get(f"{SKILL}/history", params={"cursor": page["next_cursor"]}))
    assert [(entry["version"], entry["changelog"]) for entry in page["items"] + rest["items"]] == [
        ("1.1.0", "Takes a language."),
        ("1.0.0", "First."),
    ]
    latest = ok(world.reviewer.get(f"{SKILL}/diff"))
    assert (latest["from_version"], latest["to_version"], latest["step"]) == ("1.1.0", "2.0.0", "major")
    backward = ok(world.reviewer.get(f"{SKILL}/diff?from=2.0.0&to=1.0.0"))
    assert [change["message"] for change in backward["changes"]] == ["`parameters.order_id` is now optional."]

    assert world.reviewer.get(f"{SKILL}/diff?to=1.0.0").status_code == 422
    assert world.reviewer.get(f"{SKILL}/diff?from=7").status_code == 404
    assert world.reviewer.get(f"{SKILL}/history?cursor=x").status_code == 422
    assert world.agent.get(f"{SKILL}/diff").status_code == 403
