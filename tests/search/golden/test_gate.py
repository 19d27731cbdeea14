import pytest

from tests.support.searching import SHOP, found, publish, publish_shop
from tests.support.world import ok, refusal, version_path

pytestmark = pytest.mark.both_databases


REQUEST = "return the money for my broken kettle"
THIEF = "Return the money for a broken kettle."


def add(client, *cases):
    return ok(client.post("/v1/cases", json={"cases": list(cases)}))


def approved(world, id, description, version="1.0.0", **fields):
    record = world.register(id, version, description=description, parameters=None, **fields)
    return version_path(world.approve(record))


def guarded_shop(world):
    publish_shop(world)
    add(
        world.author,
        {"query": REQUEST, "expected": "refund_order"},
        {"query": "stock", "skill": "check_stock"},
    )


def test_a_skill_that_takes_anothers_case_is_blocked_until_a_reviewer_overrides(world):
    guarded_shop(world)
    thief = approved(world, "kettle_help", THIEF)
    refused = world.author.post(f"{thief}/publish", json={})
    assert refusal(refused) == (409, "routing_regression")
    [case] = refused.json()["report"]["right_to_wrong"]
    assert (case["query"], case["before"], case["after"]) == (REQUEST, "refund_order", "kettle_help")
    assert found(world.agent, REQUEST) == ["refund_order"]

    override, reason = f"{thief}/gate/override", {"reason": "Kettles have moved."}
    assert world.author.post(override, json=reason).status_code == 403
    assert world.reviewer.post(override, json={"reason": " "}).status_code == 422
    assert not ok(world.reviewer.post(override, json=reason))["blocked"]
    published = ok(world.author.post(f"{thief}/publish", json={}))
    assert "1 right to wrong" in published["findings"][-1]["message"]
    [event] = [each for each in world.events() if each["type"] == "review.gate_overridden"]
    assert (event["actor"], event["details"]["reason"]) == ("reviewer", "Kettles have moved.")


def test_an_override_covers_only_that_content_and_those_cases(world):
    guarded_shop(world)
    thief = approved(world, "kettle_help", THIEF)
    ok(world.reviewer.post(f"{thief}/gate/override", json={"reason": "Agreed."}))
    [later] = add(world.reviewer, {"query": "my kettle", "forbidden": "kettle_help"})["ids"]
    assert refusal(world.author.post(f"{thief}/publish", json={})) == (409, "routing_regression")

    assert world.author.delete(f"/v1/cases/{later}").status_code == 403
    ok(world.reviewer.delete(f"/v1/cases/{later}"))
    assert not ok(world.author.get(f"{thief}/gate"))["blocked"]
    approved(world, "kettle_help", THIEF + " Quickly.")
    assert refusal(world.author.post(f"{thief}/publish", json={})) == (409, "routing_regression")


def test_nobody_overrides_for_their_own_submission(world):
    guarded_shop(world)
    record = world.register("kettle_help", by=world.admin, owner="shop", description=THIEF)
    refused = world.admin.post(f"{version_path(record)}/gate/override", json={"reason": "Mine."})
    assert refusal(refused) == (403, "self_review")


def test_a_new_version_may_not_lose_its_own_case_in_a_batch_or_as_a_canary(world):
    guarded_shop(world)
    path = approved(world, "refund_order", "Reverses a charge.", "2.0.0")
    assert (
        refusal(world.author.post(f"{path}/publish", json={"canary_percent": 5}))[1] == "routing_regression"
    )
    batch = {"action": "publish", "items": [{"id": "refund_order", "version": "2.0.0"}]}
    [result] = ok(world.author.post("/v1/batch", json=batch))["results"]
    assert result["status"] == 409
    assert result["body"]["report"]["right_to_wrong"][0]["after"] is None


def test_gains_and_near_ties_are_reported_and_do_not_block(world):
    publish_shop(world)
    path = approved(world, "track_post", SHOP["track_parcel"]["description"] + " Letters too.")
    add(
        world.author,
        {"query": "letters", "expected": "track_post"},
        {"query": "tell where my order is", "expected": "track_parcel"},
    )
    report = ok(world.author.get(f"{path}/gate"))
    assert [case["query"] for case in report["wrong_to_right"]] == ["letters"]
    assert [case["runner_up"] for case in report["near_ties"]] == ["track_post"]
    ok(world.author.post(f"{path}/publish", json={}))


def test_a_hidden_skills_case_blocks_without_being_shown(world):
    payroll = world.principal("payroll", ["author"], ["payroll"])
    publish(world, "pay_bonus", "Pays money.", by=payroll, visibility="team")
    add(payroll, {"query": REQUEST, "expected": "pay_bonus"})
    refused = world.author.post(f"{approved(world, 'kettle_help', THIEF)}/publish", json={})
    assert refused.json()["report"]["hidden_right_to_wrong"] == 1
    assert "pay_bonus" not in refused.text
    assert "my broken" not in refused.text
    assert ok(world.author.get("/v1/cases"))["items"] == []
    assert len(ok(payroll.get("/v1/cases"))["items"]) == 1


def test_cases_are_added_once_all_or_none_and_never_indexed(world):
    publish_shop(world)
    case = {"query": "zebra crossing", "expected": ["check-stock"]}
    wrong = [case, {"query": "x", "expected": "nobody"}, {**case, "arguments": {"colour": 1}}]
    refused = ok(world.author.post("/v1/cases", json={"cases": wrong}), 422)
    assert [error["pointer"] for error in refused["errors"]] == ["/cases/1", "/cases/2/arguments/colour"]
    outsider = world.principal("outsider", ["author"], ["other"])
    assert outsider.post("/v1/cases", json={"cases": [case]}).status_code == 403

    assert [add(world.author, case, case)["added"] for _ in range(2)] == [1, 0]
    assert found(world.agent, "zebra crossing") == []


def test_an_item_of_a_batch_is_gated_against_those_before_it(world):
    skills = {
        "check_stock": "Counts units.",
        "refund_order": SHOP["refund_order"]["description"],
        "kettle_help": THIEF,
        "get_weather": "Gives the forecast.",
    }
    for id, description in skills.items():
        approved(world, id, description)
    add(world.author, {"query": REQUEST, "expected": "refund_order"})
    batch = {"action": "publish", "items": [{"id": id, "version": "1.0.0"} for id in skills]}
    results = ok(world.author.post("/v1/batch", json=batch))["results"]
    assert [result["status"] for result in results] == [200, 200, 409, 200]
    assert found(world.agent, REQUEST) == ["refund_order"]
