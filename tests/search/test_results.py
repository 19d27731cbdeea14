from tests.support.searching import found, publish, publish_shop, search
from tests.support.world import ok


def ids(skills):
    return [skill["id"] for skill in skills]


def test_core_skills_come_along_even_when_nothing_matches(world):
    publish_shop(world)
    publish(world, "call_staff", "Hands over to a person.", tier="core")
    answer = search(world.agent, "zebra crossing")
    assert (answer["results"], ids(answer["core"])) == ([], ["call_staff"])
    assert answer["message"].startswith("No skill matches")

    tools = ok(world.agent.post("/v1/search?format=anthropic", json={"query": "a person to count stock"}))[
        "tools"
    ]
    assert [tool["name"] for tool in tools] == ["call_staff", "check_stock"]


def test_auto_gives_the_whole_list_up_to_ten_skills(world):
    for number in range(9):
        publish(world, f"other_{number}", "Does something else.")
    publish(world, "see_stock", "Counts stock.")
    answer = search(world.agent, "stock", auto=True)
    assert (answer["whole_list"], len(answer["results"]), answer["results"][0]["id"]) == (
        True,
        10,
        "see_stock",
    )
    publish(world, "eleventh", "Does something else.")
    assert found(world.agent, "stock", auto=True) == ["see_stock"]


def test_a_token_budget_keeps_the_best_result_and_then_the_core(world):
    publish_shop(world)
    publish(world, "call_staff", "Hands over to a person.", tier="core")
    answers = [search(world.agent, "refund the order", max_tokens=budget) for budget in (1, 200, 330, 9000)]
    assert [(ids(each["results"]), ids(each["core"]), each["omitted"]) for each in answers] == [
        ([], [], 3),
        (["refund_order"], [], 2),
        (["refund_order"], ["call_staff"], 1),
        (["refund_order", "track_parcel"], ["call_staff"], 0),
    ]


def test_each_agent_searches_its_own_version_in_its_own_context(world):
    publish(world, "send_note", "Sends a letter.")
    publish(world, "send_note", "Sends a telegram.", "2.0.0")
    publish(world, "my_letters", "Lists letters.", requires=[{"check": "signed_in"}])
    pinned = world.principal("pinned", grants=[{"skills": "send_note", "versions": "^1"}])
    assert (found(pinned, "letter"), found(pinned, "telegram")) == (["send_note"], [])
    assert found(world.agent, "letter") == []
    assert found(world.agent, "letter", context={"signed_in": True}) == ["my_letters"]


def test_another_replica_finds_a_skill_and_reads_the_decision_at_once(start):
    world, other = start(), start()
    publish_shop(world)
    answer = search(world.client(token=world.agent.token, url=other.url), "查一下库存")
    assert ok(world.agent.get(f"/v1/decisions/{answer['decision_id']}"))["choice"] == "check_stock"
