import pytest

from tests.support.world import ok, refusal

pytestmark = pytest.mark.both_databases


VERSION = "/v1/skills/order_status/versions/1.0.0"
WHY = {"reason": "Replaced."}


def test_a_deprecated_version_shows_who_still_calls_it(world):
    world.publish()
    ok(world.agent.invoke("order_status"))
    [caller] = ok(world.author.post(f"{VERSION}/deprecate", json=WHY))["callers"]
    assert (caller["caller"], caller["calls"]) == ("agent", 1)
    assert (
        ok(world.ops.get(VERSION))["callers"] == ok(world.ops.get(f"{VERSION}/callers"))["items"] == [caller]
    )
    outsider = world.principal("outsider", ["author"], ["finance"])
    assert ok(outsider.get(VERSION))["callers"] is None
    assert outsider.get(f"{VERSION}/callers").status_code == 403


def test_a_canary_is_no_replacement_since_most_agents_lack_it(world):
    world.publish()
    world.publish(version="2.0.0", options={"canary_percent": 10})
    replaced = WHY | {"replaced_by": "2.0.0"}
    assert world.author.post(f"{VERSION}/deprecate", json=replaced).status_code == 422
    ok(world.ops.post("/v1/skills/order_status/versions/2.0.0/canary/promote"))
    ok(world.author.post(f"{VERSION}/deprecate", json=replaced))


def test_retiring_waits_for_seven_quiet_days_or_force(world):
    for skill in "order_status", "stock":
        world.publish(skill)
        ok(world.agent.invoke(skill))
    refused = world.author.post("/v1/skills/stock/retire", json=WHY)
    assert refusal(refused) == (409, "recently_called")
    assert "agent" in refused.json()["detail"]
    ok(world.author.post("/v1/skills/stock/retire", json=WHY | {"force": True}))

    world.server.clock.advance(6.9 * 86_400)
    assert refusal(world.author.post(f"{VERSION}/retire", json=WHY)) == (409, "recently_called")
    world.server.clock.advance(0.2 * 86_400)
    assert ok(world.author.post(f"{VERSION}/retire", json=WHY))["status"] == "retired"
    assert ok(world.author.get("/v1/skills/order_status/history"))["items"][0]["reason"] == "Replaced."
