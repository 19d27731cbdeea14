import pytest

from tests.support.world import ok, refusal

TEXT = {"type": "string"}
ADDING = {"type": "object", "properties": {"order_id": TEXT, "language": TEXT}}


@pytest.mark.parametrize(
    ("first", "listed", "breaking", "asked"),
    [("1.0.0", "1.1.0", "2.0.0", "1"), ("0.3.0", "0.3.1", "0.4.0", "0.3")],
)
def test_the_major_that_was_listed_survives_a_new_major_and_a_rollback(world, first, listed, breaking, asked):
    world.publish(version=first)
    world.publish(version=listed)
    world.publish(version=breaking, parameters={"number": TEXT})
    assert ok(world.agent.invoke("order_status", {"order_id": "7"}, version=asked))["version"] == listed
    ok(world.ops.post("/v1/skills/order_status/rollback", json={"reason": "Slow.", "from": listed}))
    assert ok(world.agent.invoke("order_status", {"order_id": "7"}, version=asked))["version"] == first


def test_arguments_that_only_the_withdrawn_version_took_ask_for_a_refresh(world):
    outside = world.principal("outside", grants=[{"skills": "*"}])
    world.publish()
    world.publish(version="1.1.0", parameters=ADDING, options={"canary_agents": [world.agent.name]})
    ok(world.ops.post("/v1/skills/order_status/rollback", json={"reason": "Slow.", "from": "1.1.0"}))

    stale = world.agent.invoke("order_status", {"language": "zh"}, version="^1")
    assert refusal(stale) == (422, "invalid_arguments")
    assert "1.1.0, which has been withdrawn. Refresh your list" in stale.json()["message"]
    assert "Refresh" not in world.agent.invoke("order_status", {"colour": "red"}).json()["message"]
    assert "1.1.0" not in outside.invoke("order_status", {"language": "zh"}).text
    assert world.executor.requests == []
