from concurrent.futures import ThreadPoolExecutor

from app.catalog.entries import Circuit
from app.invoke.breaker_rules import Tally, after_failed_trial
from app.manifest.model import BreakerSettings
from tests.support.executor import Reply
from tests.support.servers import eventually
from tests.support.world import ok, refusal

OPEN = (503, "circuit_open")
FAILED = (502, "executor_failed")


def opens_at(outcomes, seconds_apart=0):
    tally = Tally(BreakerSettings())
    opened = (n for n, outcome in enumerate(outcomes, 1) if tally.count(outcome == "x", n * seconds_apart))
    return next(opened, None)


def test_it_opens_on_five_in_a_row_or_half_of_twenty_in_the_window():
    assert opens_at("xxxx.xxxxx") == 10
    assert opens_at(".x" * 20) == 20
    assert opens_at("..x" * 100) is None
    assert opens_at(".x" * 100, seconds_apart=2) is None


def test_the_cool_down_doubles_up_to_five_minutes():
    circuit, cooldowns = Circuit(0, 10), []
    for _ in range(6):
        circuit = after_failed_trial(circuit, 0)
        cooldowns.append(circuit.cooldown)
    assert cooldowns == [20, 40, 80, 160, 300, 300]


def trip(world):
    world.executor.on("/order_status", Reply(status=500))
    for _ in range(5):
        assert refusal(world.agent.invoke("order_status")) == FAILED


def test_an_open_breaker_fails_at_once_and_is_listed_again_for_its_trial(world):
    world.publish()
    trip(world)
    response = world.agent.invoke("order_status")
    assert (refusal(response), len(world.executor.requests)) == (OPEN, 5)
    assert 1 <= int(response.headers["Retry-After"]) <= 10
    assert world.agent.listed() == {}

    world.server.clock.advance(10)
    assert world.agent.listed() == {"order_status": "1.0.0"}
    assert refusal(world.agent.invoke("order_status")) == FAILED
    world.server.clock.advance(10)
    assert refusal(world.agent.invoke("order_status")) == OPEN

    world.server.clock.advance(10)
    world.executor.on("/order_status", {})
    for _ in range(2):
        ok(world.agent.invoke("order_status"))
    eventually(lambda: world.events(type="breaker.closed"))


def test_rejections_and_bad_arguments_do_not_count(world):
    world.publish()
    world.executor.on("/order_status", Reply(status=404))
    for _ in range(6):
        assert world.agent.invoke("order_status").status_code == 424
        assert world.agent.invoke("order_status", {"wrong": 1}).status_code == 422


def test_neither_a_late_result_nor_a_trial_that_shows_nothing_moves_it(world):
    world.publish()
    world.executor.on("/order_status", world.executor.hang)
    with ThreadPoolExecutor() as pool:
        late = pool.submit(world.agent.invoke, "order_status")
        eventually(lambda: world.executor.requests)
        trip(world)
        world.executor.released.set()
        ok(late.result())
    assert refusal(world.agent.invoke("order_status")) == OPEN

    world.server.clock.advance(10)
    world.executor.on("/order_status", Reply(status=404))
    assert world.agent.invoke("order_status").status_code == 424
    world.executor.on("/order_status", {})
    ok(world.agent.invoke("order_status"))


def test_it_is_open_on_every_replica_and_the_fleet_makes_one_trial(start):
    first = start()
    second = start(clock=first.server.clock)
    first.publish()
    agents = [first.agent, second.client(token=first.agent.token)]
    trip(first)
    eventually(lambda: agents[1].listed() == {})
    assert refusal(agents[1].invoke("order_status")) == OPEN

    first.server.clock.advance(10)
    first.executor.on("/order_status", first.executor.hang)
    with ThreadPoolExecutor(10) as pool:
        calls = [pool.submit(agent.invoke, "order_status") for agent in agents * 5]
        eventually(lambda: sum(call.done() for call in calls) == 9)
        first.executor.released.set()
    assert sorted(call.result().status_code for call in calls) == [200] + [503] * 9
    for agent in agents:
        eventually(lambda agent=agent: agent.invoke("order_status").is_success)


def test_a_closing_that_was_never_shared_does_not_keep_the_next_opening_local(start):
    first = start()
    second = start(clock=first.server.clock)
    first.publish()
    trip(first)
    eventually(lambda: first.events(type="breaker.opened"))
    first.server.clock.advance(10)

    async def close_as_during_an_outage(registry):
        await registry.follower.catch_up()
        registry.catalog.skills.set_circuit(registry.catalog.skills.live()[0], None)

    for server in (first.server, second.server):
        server.run(close_as_during_an_outage(server.registry))
    trip(first)
    elsewhere = second.client(token=first.agent.token)
    eventually(lambda: elsewhere.listed() == {})


def test_ops_hold_it_open_and_reset_it(world):
    world.publish()
    breaker = "/v1/skills/order_status/versions/1.0.0/breaker"
    ok(world.ops.post(f"{breaker}/open"))
    world.server.clock.advance(3600)
    assert refusal(world.agent.invoke("order_status")) == OPEN
    assert [item["state"] for item in ok(world.ops.get("/v1/breakers"))["items"]] == ["held_open"]
    ok(world.ops.post(f"{breaker}/reset"))
    ok(world.agent.invoke("order_status"))
