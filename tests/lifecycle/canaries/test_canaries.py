import pytest

from tests.support.world import ok, refusal

pytestmark = pytest.mark.both_databases


VERSION = "/v1/skills/order_status/versions/1.0.1"
CANARY = f"{VERSION}/canary"


def cohort(agents):
    """Also checks that list, search and invoke agree, and that outside the cohort the canary does not exist."""
    inside = set()
    for agent in agents:
        version = agent.listed()["order_status"]
        assert ok(agent.invoke("order_status"))["version"] == version
        [found] = ok(agent.post("/v1/search", json={"query": "how far along is my order"}))["results"]
        assert found["version"] == version
        pinned = agent.invoke("order_status", version="1.0.1").json()["code"]
        assert pinned == ("ok" if version == "1.0.1" else "skill_not_found")
        inside |= {agent.name} if version == "1.0.1" else set()
    return inside


def test_agents_keep_the_canary_as_it_widens_and_all_get_it_on_promotion(world):
    agents = [world.principal(f"agent{n}", grants=[{"skills": "*"}]) for n in range(10)]
    world.publish()
    world.publish(version="1.0.1", options={"canary_agents": ["agent0"]})
    assert cohort(agents) == {"agent0"}
    ok(world.ops.post(f"{CANARY}/widen", json={"percent": 30}))
    some = cohort(agents)
    ok(world.ops.post(f"{VERSION}/publish", json={"canary_percent": 70}))
    more = cohort(agents)
    assert {"agent0"} < some < more
    assert len(more) < 10

    assert refusal(world.ops.post(f"{CANARY}/widen", json={"percent": 5})) == (409, "canary_cannot_shrink")
    assert ok(world.ops.post(f"{VERSION}/publish", json={"canary_percent": 5}))["canary"]["percent"] == 70
    world.server.run(world.server.registry.calls.flush())
    report = ok(world.ops.get(CANARY))
    assert (set(report["agents"]), report["stable_version"]) == (more, "1.0.0")
    assert report["canary"]["calls"] == 2 * (1 + len(some) + len(more))

    assert ok(world.ops.post(f"{CANARY}/promote")) == ok(world.ops.post(f"{CANARY}/promote"))
    assert len(cohort(agents)) == 10
    assert refusal(world.ops.post(f"{CANARY}/abort", json={"reason": "Late."})) == (409, "not_a_canary")


def test_even_the_only_version_can_be_aborted_and_only_its_cohort_learns_of_it(world):
    outside = world.principal("outside", grants=[{"skills": "*"}])
    world.publish(version="1.0.1", options={"canary_agents": [world.agent.name]})
    assert world.reviewer.post(f"{CANARY}/abort", json={"reason": "Wrong."}).status_code == 403
    for _ in range(2):
        assert ok(world.ops.post(f"{CANARY}/abort", json={"reason": "Wrong."}))["status"] == "rolled_back"
    assert refusal(world.agent.invoke("order_status")) == (410, "version_withdrawn")
    assert refusal(outside.invoke("order_status")) == (404, "skill_not_found")
    assert refusal(world.ops.post(f"{CANARY}/promote")) == (409, "wrong_status")
