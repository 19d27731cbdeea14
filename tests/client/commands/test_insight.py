from tests.support.traffic import PARAMETERS, month, store


def test_calls_traces_statistics_and_replay(run, world, tmp_path):
    world.publish()
    world.agent.invoke("order_status", {"order_id": "A1"}, trace_id="t/1")
    world.agent.invoke("order_status", {"order": "A1"})

    assert [call["code"] for call in run.json("calls order_status@1.0.0 --since 1h")] == [
        "ok",
        "invalid_arguments",
    ]
    assert '{"order_id": "A1"}' in run("trace t/1").stdout
    run("trace t/1 --successful", by=world.agent)
    assert run.json("trace t/1")["successful"] is True
    assert "50%" in run("stats --since 2020-01-01").stdout
    assert "Most often wrong: order (1)" in run("stats order_status --by day").stdout
    run(f"stats --csv {tmp_path}/stats.csv")
    assert "order_status,2,1,1" in (tmp_path / "stats.csv").read_text()

    executor = {"type": "http", "url": world.executor.on("/next", {"echo": {"order_id": "a1"}})}
    world.approve(world.register(version="1.0.1", executor=executor))
    assert "/echo/order_id changed: 'A1' -> 'a1'" in run("replay order_status", exits=1).stdout


def test_mining_and_permission_to_use_a_step(run, world):
    for skill in ("find_customer", "list_orders"):
        world.publish(skill, parameters={name: {"type": "string"} for name in PARAMETERS[skill]})
    store(world.server, month(seed=1, traces=300))

    assert "list_orders.customer_id <- steps.find_customer.customer.id" in run("mine", by=world.author).stdout
    assert [each["status"] for each in run.json("proposals")] == ["draft"]
    assert run.json("idle") == run.json("missing") == []
    run("allow-step list_orders support billing")
    assert run.json("allow-step list_orders support --revoke") == {"teams": ["billing"]}
