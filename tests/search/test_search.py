import asyncio

import pytest

from skill_registry_server.core.offload import FairLock
from tests.support.searching import SHOP, found, publish, publish_shop, search
from tests.support.world import ok, refusal

pytestmark = pytest.mark.both_databases


def test_a_published_skill_is_found_at_once_and_a_retired_one_is_not(world):
    publish_shop(world)
    answer = search(world.agent, "I want my money refunded")
    assert (answer["mode"], answer["results"][0]["id"]) == ("keyword", "refund_order")
    assert "embedding model is turned off" in answer["message"]
    assert "executor" not in answer["results"][0]

    ok(world.author.post("/v1/skills/refund_order/retire", json={"reason": "Gone."}))
    assert found(world.agent, "I want my money refunded") == []


def test_only_what_the_caller_may_use_is_searched_before_the_cut(world):
    publish_shop(world)
    narrow = world.principal("narrow", grants=[{"skills": "track_*"}])
    assert found(world.agent, "refund the order", k=1) == ["refund_order"]
    assert found(narrow, "refund the order", k=1) == ["track_parcel"]
    assert found(world.agent, "refund the order", k=1, domain="delivery") == ["track_parcel"]
    assert found(world.agent, "refund the order", k=1, ids=["track-parcel"]) == ["track_parcel"]
    assert found(world.agent, "refund the order", ids=[]) == []
    assert found(world.author, "refund the order") == []

    ok(world.author.post("/v1/skills/refund_order/disable", json={"reason": "Broken."}))
    assert found(world.agent, "refund the order") == ["track_parcel"]


def test_a_search_that_waits_its_turn_ranks_what_the_caller_has_by_then(world, monkeypatch):
    publish_shop(world)
    narrow = world.principal("narrow", grants=[{"skills": "refund_*"}])
    assert found(narrow, "salary") == []
    enter = FairLock.__aenter__

    def replace_skill():
        ok(world.author.post("/v1/skills/refund_order/retire", json={"reason": "Gone."}))
        # It takes the retired skill's row in the index.
        publish(world, "get_salary", "Tells an employee's salary.")

    async def enter_late(lock):
        monkeypatch.setattr(FairLock, "__aenter__", enter)
        await asyncio.to_thread(replace_skill)
        await enter(lock)

    monkeypatch.setattr(FairLock, "__aenter__", enter_late)
    assert found(narrow, "salary") == []
    assert found(world.agent, "salary") == ["get_salary"]


def test_ops_can_search_as_an_agent(world):
    publish_shop(world)
    path, body = f"/v1/principals/{world.agent.name}/search", {"query": "stock"}
    answer = ok(world.ops.post(path, json=body))
    assert (answer["decision_id"], answer["results"][0]["id"]) == (None, "check_stock")
    assert world.author.post(path, json=body).status_code == 403


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"query": " "}, (422, "invalid_request")),
        ({"query": "stock", "k": 0}, (422, "invalid_request")),
        ({"query": "a" * 4001}, (413, "too_large")),
    ],
)
def test_an_invalid_search_is_rejected(world, body, expected):
    assert refusal(world.agent.post("/v1/search", json=body)) == expected


def test_no_score_reveals_a_skill_that_the_caller_may_not_use(world):
    publish_shop(world)
    narrow = world.principal("narrow", grants=[{"skills": id} for id in SHOP])
    before = search(narrow, "money for an order", explain=True)["results"]
    publish(world, "pay_bonus", "Pays money to staff at the end of a good year, by order of the board.")
    assert search(narrow, "money for an order", explain=True)["results"] == before != []
