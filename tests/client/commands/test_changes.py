ADDING = {
    "order_id": {"type": "string", "required": False},
    "language": {"type": "string", "required": False},
}


def test_diff_history_and_comments(world, run):
    world.publish(changelog="First.")
    world.register(version="1.1.0", parameters=ADDING, description="Finds an order.\x1b[2J")
    assert run("diff order_status").stdout.splitlines() == [
        "order_status 1.0.0 -> 1.1.0: a minor version bump.",
        "  minor  `parameters.language` is new.",
        "  minor  `description` was reworded.",
        "         - Use when a customer asks how far along an order is.",
        "         + Finds an order.\\u001b[2J",
    ]
    assert run.json("diff order_status 1.1.0 1.0.0")["step"] == "major"
    assert "First." in run("history order_status").stdout
    run("comment order_status 'Which languages?'", by=world.reviewer)
    assert "Which languages?" in run("comment order_status@1.1.0").stdout


def test_dependents_callers_and_the_map(world, run):
    world.publish("stock")
    world.publish("order", dependencies={"skills": {"stock": "^1"}})
    world.agent.invoke("stock")
    assert run("dependents stock").stdout.splitlines()[1].split() == ["order", "1.0.0", "shop", "^1", "1.0.0"]
    assert run("callers stock").stdout.splitlines()[1].split()[:2] == ["agent", "1"]
    assert '  skill0 -->|"^1"| skill1' in run("map stock").stdout
    assert len(run.json("map --owner shop")["skills"]) == 2


def test_a_canary_from_start_to_end(world, run):
    world.publish()
    assert "has no live canary" in run("canary promote order_status", exits=1).output
    world.publish(version="1.0.1", options={"canary_percent": 0.001})
    run(f"canary widen order_status --agent {world.agent.name}")
    assert "goes to: agent." in run("canary show order_status").stdout
    assert "rolled back" in run("canary abort order_status --reason Slow.").stdout
    world.publish(version="1.0.2", options={"canary_percent": 1})
    assert run.json("canary promote order_status")["canary"] is None
