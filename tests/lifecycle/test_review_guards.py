"""No order of releases, and no race between them, gets a version past its review or the golden cases."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.console import Console
from tests.support.searching import found, publish
from tests.support.world import ok, refusal, version_path

SKILL = "/v1/skills/order_status"
WHY = {"reason": "Wrong totals."}
SHORT = (409, "approvals_missing")
REGRESSION = (409, "routing_regression")
STRICTER = {
    "admin": {"permission_level": "admin"},
    "write": {"permission_level": "write", "requires_approval": False},
    "approval": {"requires_approval": True},
    "rule": {"requires": ["user_id"]},
    "team": {"visibility": "team"},
    "payloads": {"store_payloads": False},
}


def decide(client, record, decision="approve"):
    body = {"decision": decision, "source_hash": record["source_hash"]}
    return client.post(f"{version_path(record)}/review", json=body)


def queue(client):
    return [item["version"] for item in ok(client.get("/v1/reviews"))["items"]]


def rolled_back(world):
    world.publish()
    record = world.publish(version="3.0.0")
    ok(world.author.post(f"{SKILL}/rollback", json=WHY | {"from": "3.0.0"}))
    return record


@pytest.mark.parametrize("stricter", STRICTER.values(), ids=STRICTER)
def test_a_rolled_back_version_needs_review_again_once_the_skill_is_stricter(world, stricter):
    record = rolled_back(world)
    world.publish(version="2.0.0", **stricter)
    path = version_path(record)
    assert refusal(world.author.post(f"{path}/publish")) == SHORT
    batch = {"action": "publish", "items": [{"id": "order_status", "version": "3.0.0"}]}
    assert ok(world.author.post("/v1/batch", json=batch))["results"][0]["body"]["code"] == SHORT[1]
    assert ok(world.ops.get(SKILL))["version"] == "2.0.0"

    [waiting] = ok(world.admin.get("/v1/reviews"))["items"]
    assert waiting["risks"] and "1 more approval" in waiting["next_step"]
    assert ok(decide(world.admin, record))["status"] == "rolled_back"
    ok(world.author.post(f"{path}/publish"))
    assert ok(world.ops.get(SKILL))["version"] == "3.0.0"


def test_a_rolled_back_version_that_is_rejected_keeps_its_status_and_leaves_the_queue(world):
    record = rolled_back(world)
    world.publish(version="2.0.0", permission_level="admin")
    assert ok(decide(world.admin, record, "reject"))["status"] == "rolled_back"
    assert queue(world.admin) == queue(world.reviewer) == []
    assert refusal(world.author.post(f"{version_path(record)}/publish")) == SHORT


def test_retiring_the_stricter_version_does_not_lower_the_approvals_needed(world):
    record = rolled_back(world)
    world.publish(version="2.0.0", permission_level="admin")
    ok(world.author.post(f"{SKILL}/retire", json=WHY))
    assert refusal(world.author.post(f"{version_path(record)}/publish")) == SHORT


def test_an_approval_from_before_a_stricter_release_is_given_again(world):
    lax = world.approve(world.register(version="3.0.0"))
    strict = world.approve(world.register(version="4.0.0", visibility="team"))
    world.publish(version="2.0.0", visibility="team")
    assert world.author.post(f"{version_path(lax)}/publish").status_code == 409
    assert queue(world.reviewer) == ["3.0.0"]
    ok(decide(world.reviewer, lax))

    # A release that adds no safeguard costs nobody an approval.
    world.publish(version="2.0.1", visibility="team")
    for record in (lax, strict):
        ok(world.author.post(f"{version_path(record)}/publish"))


@pytest.mark.parametrize("promotion", ["canary/promote", "publish"])
def test_a_canary_needs_review_again_once_the_skill_is_stricter(world, promotion):
    reader = world.principal("reader", grants=[{"skills": "*"}])
    canary = world.publish(version="3.0.0", options={"canary_percent": 100})
    strict = world.publish(version="2.0.0", permission_level="write", options={"canary_percent": 1})
    ok(world.author.post(f"{version_path(strict)}/{promotion}"))
    assert refusal(world.author.post(f"{version_path(canary)}/{promotion}")) == SHORT
    assert reader.listed() == {}

    assert ok(decide(world.reviewer, canary))["status"] == "published"
    ok(world.author.post(f"{version_path(canary)}/{promotion}"))
    assert reader.listed() == {"order_status": "3.0.0"}


def test_a_canary_whose_approvals_lapsed_cannot_be_widened(world):
    reader = world.principal("reader", grants=[{"skills": "*"}])
    canary = world.publish(version="3.0.0", options={"canary_agents": [world.agent.name]})
    strict = world.publish(version="2.0.0", permission_level="admin")
    ok(world.author.post(f"{version_path(strict)}/retire", json=WHY))
    path = version_path(canary)
    assert refusal(world.author.post(f"{path}/canary/widen", json={"percent": 100})) == SHORT
    assert refusal(world.author.post(f"{path}/publish", json={"canary_agents": ["reader"]})) == SHORT
    assert reader.listed() == {}

    ok(decide(world.admin, canary))
    ok(world.author.post(f"{path}/canary/widen", json={"percent": 100}))
    assert reader.listed() == {"order_status": "3.0.0"}


@contextmanager
def held_before_the_lock(world, path, **body):
    """Posts as the author, and holds the request between its first checks and its change."""
    db, author = world.server.registry.db, world.author
    arrived, released = threading.Event(), threading.Event()
    change = db.change

    class Held:
        def __init__(self, *arguments, **options):
            del db.change
            self._change = change(*arguments, **options)

        async def __aenter__(self):
            arrived.set()
            await asyncio.to_thread(released.wait, 60)
            return await self._change.__aenter__()

        async def __aexit__(self, *error):
            return await self._change.__aexit__(*error)

    db.change = Held
    with ThreadPoolExecutor(1) as pool:
        response = pool.submit(author.post, path, json=body)
        try:
            assert arrived.wait(30)
            yield response
        finally:
            released.set()


def test_content_that_is_replaced_during_a_publication_is_not_published(world):
    path = version_path(world.approve(world.register()))
    with held_before_the_lock(world, f"{path}/publish") as response:
        world.approve(world.register(notes="Other content."))
    assert refusal(response.result()) == (409, "stale_source_hash")
    assert world.agent.listed() == {}


def test_approvals_that_are_lost_during_a_publication_stop_it(world):
    path = version_path(world.approve(world.register()))
    with held_before_the_lock(world, f"{path}/publish") as response:
        world.register(notes="Other content.")
        world.register()
    assert refusal(response.result()) == (409, "wrong_status")
    assert world.agent.listed() == {}


REQUEST = "refund the money for my broken kettle"
CASES = {"cases": [{"query": REQUEST, "expected": "refund_order"}]}


def rivals(world):
    """Two approved versions. Each keeps the case alone, and together they break it."""
    publish(world, "refund_order", "Refund the money for a broken kettle.")
    ok(world.author.post("/v1/cases", json=CASES))
    records = [
        world.approve(world.register(id, version, description=text, parameters=None))
        for id, version, text in [
            ("refund_order", "2.0.0", "Reverses a charge."),
            ("kettle_help", "1.0.0", "Advice on a broken kettle."),
        ]
    ]
    for record in records:
        assert not ok(world.author.get(f"{version_path(record)}/gate"))["blocked"]
    return records


@pytest.mark.parametrize("replicas", [1, 2])
@pytest.mark.parametrize("in_batch", [False, True])
def test_simultaneous_publications_are_gated_against_each_other(start, replicas, in_batch):
    world = start()
    other = world.client(token=world.author.token, url=start().url if replicas == 2 else None)
    first, second = rivals(world)
    batch = {"action": "publish", "items": [{"id": second["id"], "version": second["version"]}]}
    path, body = ("/v1/batch", batch) if in_batch else (f"{version_path(second)}/publish", {})
    with held_before_the_lock(world, path, **body) as response:
        ok(other.post(f"{version_path(first)}/publish"))
    answer = response.result().json()
    assert (answer["results"][0]["body"] if in_batch else answer).get("code") == REGRESSION[1]
    assert found(world.agent, REQUEST) == ["refund_order"]


def test_an_item_of_a_batch_is_gated_against_one_that_affected_no_case(world):
    publish(world, "refund_order", "Refund the money for a broken kettle.")
    ok(world.author.post("/v1/cases", json=CASES))
    items = [{"id": "appliance_help", "version": "1.0.0"}, {"id": "refund_order", "version": "2.0.0"}]
    for item, text in zip(items, ["Advice on a broken kettle.", "Reverses a charge."], strict=True):
        world.approve(world.register(**item, description=text, parameters=None))
    results = ok(world.author.post("/v1/batch", json={"action": "publish", "items": items}))["results"]
    assert [result["status"] for result in results] == [200, 409]


def test_a_case_that_is_added_during_a_publication_gates_it(world):
    publish(world, "refund_order", "Reverses a charge.")
    thief = world.approve(world.register("kettle_help", description=REQUEST, parameters=None))
    with held_before_the_lock(world, f"{version_path(thief)}/publish") as response:
        ok(world.author.post("/v1/cases", json=CASES))
    assert refusal(response.result()) == REGRESSION


def test_a_promotion_is_gated_against_what_was_published_during_the_canary(world):
    canary, other = map(version_path, rivals(world))
    ok(world.author.post(f"{canary}/publish", json={"canary_agents": ["early"]}))
    ok(world.author.post(f"{other}/publish"))
    assert refusal(world.author.post(f"{canary}/canary/promote")) == REGRESSION


def test_a_repeated_publication_that_meets_a_rollback_is_gated(world):
    first, second = map(version_path, rivals(world))
    ok(world.author.post(f"{first}/publish"))
    with held_before_the_lock(world, f"{first}/publish") as response:
        ok(world.author.post("/v1/skills/refund_order/rollback", json=WHY | {"from": "2.0.0"}))
        ok(world.author.post(f"{second}/publish"))
    assert refusal(response.result()) == REGRESSION


def test_simultaneous_publications_that_do_no_harm_all_succeed(start):
    world, replica = start(), start()
    rivals(world)
    paths = [version_path(world.approve(world.register(f"track_{number}"))) for number in range(8)]
    authors = [world.client(token=world.author.token, url=url) for url in [world.url, replica.url] * 4]
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(lambda author, path: author.post(f"{path}/publish"), authors, paths)
    assert [response.status_code for response in responses] == [200] * 8


def test_a_rolled_back_version_is_reviewed_again_in_the_console(world):
    record = rolled_back(world)
    world.publish(version="2.0.0", permission_level="write")
    page = "/review/order_status/3.0.0"
    with Console(world.url) as console:
        console.send_form("/sign-in", token=world.reviewer.token)
        assert page in console.get("/console/review").text
        sheet = console.get(f"/console{page}").text
        assert "falls from write to read" in sheet and f"{page}/decide" in sheet
        console.send_form(f"{page}/decide", decision="approve", source_hash=record["source_hash"])
    ok(world.author.post(f"{version_path(record)}/publish"))
