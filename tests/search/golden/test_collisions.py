from tests.support.searching import publish, publish_shop
from tests.support.world import ok, version_path

EXAMPLE = "what is the weather in Oslo tomorrow"


def collisions(record):
    return [finding["message"] for finding in record["findings"] if finding["code"] == "collision"]


def test_a_submission_is_told_what_it_overlaps_and_the_report_lists_the_pair(world):
    publish_shop(world)
    publish(world, "get_weather", "Gives the weather forecast for a city.", examples=[{"input": EXAMPLE}])
    assert collisions(world.register("pay_tax", description="Pays the tax on an order.")) == []
    assert collisions(world.register("get_weather", "2.0.0", description="Gives the weather forecast.")) == []

    twin = world.register("see_forecast", description="Gives tomorrow's weather forecast for a city.")
    [message] = collisions(twin)
    assert "get_weather" in message
    assert EXAMPLE in message
    [pair] = ok(world.reviewer.get(f"{version_path(twin)}/collisions"))["items"]
    assert (pair["skills"], pair["examples"]) == (["see_forecast", "get_weather"], [EXAMPLE])

    assert ok(world.ops.get("/v1/collisions"))["items"] == []
    ok(world.author.post(f"{version_path(world.approve(twin))}/publish", json={}))
    [pair] = ok(world.ops.get("/v1/collisions"))["items"]
    assert sorted(pair["skills"]) == ["get_weather", "see_forecast"]
    assert ok(world.ops.get("/v1/collisions?owner=nobody"))["total"] == 0


def test_a_hidden_skill_is_named_to_nobody_who_may_not_see_it(world):
    payroll = world.principal("payroll", ["author"], ["payroll"])
    publish(world, "pay_bonus", "Pays a yearly bonus.", by=payroll, visibility="team")
    twin = world.register("give_bonus", description="Pays a yearly bonus.")
    assert collisions(twin) == []
    ok(world.author.post(f"{version_path(world.approve(twin))}/publish", json={}))
    for path in ("/v1/collisions", f"{version_path(twin)}/collisions"):
        assert [ok(each.get(path))["total"] for each in (world.author, payroll)] == [0, 1]
    assert world.agent.get("/v1/collisions").status_code == 403
