from concurrent.futures import ThreadPoolExecutor

import pytest

from skill_registry_server.catalog.entries import Breaker
from skill_registry_server.invoke.breakers.operations import close_idle_breakers
from skill_registry_server.invoke.breakers.rules import FailureWindow, fails_every_caller
from skill_registry_server.manifest.model import BreakerSettings
from tests.support.executor import Reply
from tests.support.postgres import free_port
from tests.support.servers import eventually
from tests.support.upstream import SessionServer
from tests.support.world import ok, refusal

OPEN = (503, "circuit_open")
FAILED = (502, "executor_failed")


def opens_at(outcomes, seconds_apart=0):
    window = FailureWindow(BreakerSettings())
    opened = (n for n, outcome in enumerate(outcomes, 1) if window.count(outcome == "x", n * seconds_apart))
    return next(opened, None)


def test_it_opens_on_five_in_a_row_or_half_of_twenty_in_the_window():
    assert opens_at("xxxx.xxxxx") == 10
    assert opens_at(".x" * 20) == 20
    assert opens_at("..x" * 100) is None
    assert opens_at(".x" * 100, seconds_apart=2) is None


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ("AAAAA", False),
        ("BAAAAA", False),
        ("ABABA", True),
        ("ABABAabc", False),
        ("ABABAab", True),
        ("BAbBAA", False),
    ],
)
def test_an_outage_is_when_every_caller_fails(calls, expected):
    """Newest first, and a capital is that caller's failure."""
    assert fails_every_caller((call.lower(), call.isupper()) for call in calls) == expected


def agents(world, *names):
    return [world.principal(name, grants=[{"skills": "*"}]) for name in names]


def open_breakers(world):
    return [item["caller"] for item in ok(world.ops.get("/v1/breakers"))["items"]]


def failing_for(*callers, reply=None):
    return lambda request: (reply or Reply(status=500)) if request.headers["Skill-Caller"] in callers else {}


def trip(world):
    world.executor.on("/order_status", Reply(status=500))
    for _ in range(5):
        assert refusal(world.agent.invoke("order_status")) == FAILED


def test_an_open_breaker_fails_at_once_and_is_listed_again_for_its_probe(world):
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


def test_the_cool_down_doubles_up_to_five_minutes(world):
    world.publish()
    trip(world)
    waits = []
    for _ in range(6):
        world.server.clock.advance(300)
        assert refusal(world.agent.invoke("order_status")) == FAILED
        waits.append(world.agent.invoke("order_status").json()["retry_after"])
    assert waits == pytest.approx([20, 40, 80, 160, 300, 300], abs=3)


def test_it_stays_open_for_as_long_as_the_executor_asks(world):
    world.publish(breaker={"failures": 1})
    world.executor.on("/order_status", Reply(status=503, headers={"Retry-After": 120}))
    assert refusal(world.agent.invoke("order_status")) == FAILED
    assert world.agent.invoke("order_status").json()["retry_after"] > 110


@pytest.mark.parametrize("reply", [Reply(status=500), Reply({"status": "failed"}), Reply(b"no envelope")])
def test_a_callers_failures_shut_out_that_caller_alone(start, reply):
    first = start()
    second = start(clock=first.server.clock)
    first.publish(executor={"url": f"{first.executor.url}/order_status", "envelope": True})
    bad, worse, good = agents(first, "bad", "worse", "good")
    first.executor.on(
        "/order_status", lambda r: {"code": "ok"} if r.headers["Skill-Caller"] == "good" else reply
    )
    # The worker that sees the failures never sees a success.
    good = second.client(token=good.token)
    for _ in range(3):
        ok(good.invoke("order_status"))
        second.server.run(second.server.registry.calls.flush())
        codes = [caller.invoke("order_status").json()["code"] for _ in range(6) for caller in (bad, worse)]
        assert codes[-2:] == ["circuit_open"] * 2
        eventually(lambda: second.client(token=worse.token).listed() == {})
        assert refusal(second.client(token=bad.token).invoke("order_status")) == OPEN
        assert sorted(open_breakers(first)) == ["bad", "worse"]
        assert good.listed() == {"order_status": "1.0.0"}
        ok(good.invoke("order_status"))
        first.server.clock.advance(50)


def test_an_mcp_error_for_one_caller_leaves_the_skill_to_others(world):
    upstream = SessionServer()
    error = {"error": {"code": -32603, "message": "KeyError"}}
    upstream.answer = lambda call: error if call["arguments"] else {"result": {"content": []}}
    world.publish(executor={"type": "mcp", "url": world.executor.on("/mcp", upstream), "tool": "find"})
    bad, good = agents(world, "bad", "good")
    assert [refusal(bad.invoke("order_status", {"order_id": "?"})) for _ in range(6)] == [FAILED] * 5 + [OPEN]
    ok(good.invoke("order_status"))


@pytest.mark.parametrize("callers", [2, 5])
def test_an_outage_opens_it_for_everyone_on_every_replica(start, callers):
    first, second = start(), start()
    first.publish()
    bystander, *active = agents(first, *[f"agent-{n}" for n in range(callers + 1)])
    for agent in active:
        ok(agent.invoke("order_status"))
    first.executor.on("/order_status", Reply(status=500))
    for agent in (active * 3)[:5]:
        assert refusal(agent.invoke("order_status")) == FAILED
    bystander = second.client(token=bystander.token)
    eventually(lambda: bystander.listed() == {})
    assert (refusal(bystander.invoke("order_status")), open_breakers(first)) == (OPEN, [None])


def test_a_bad_caller_cannot_keep_it_open_after_an_outage(world):
    def bind(url):
        ok(world.ops.put("/v1/services/orders", json={"url": url, "teams": ["shop"]}))

    bind(f"http://127.0.0.1:{free_port()}")
    world.publish(executor={"service": "orders", "path": "/orders"})
    bad, good = agents(world, "bad", "good")
    assert [refusal(bad.invoke("order_status")) for _ in range(5)] == [FAILED] * 5
    assert refusal(good.invoke("order_status")) == OPEN
    eventually(lambda: world.events(type="breaker.opened"))

    bind(world.executor.url)
    world.executor.on("/orders", failing_for("bad"))
    world.server.clock.advance(10)
    assert [refusal(bad.invoke("order_status")) for _ in range(2)] == [FAILED, OPEN]
    ok(good.invoke("order_status"))
    eventually(lambda: open_breakers(world) == ["bad"])


@pytest.mark.parametrize("status", [403, 429])
def test_a_rejected_probe_shows_that_the_outage_is_over(world, status):
    world.publish()
    bad, good, *others = agents(world, "bad", "good", *"abcde")
    world.executor.on("/order_status", Reply(status=500))
    assert [refusal(caller.invoke("order_status")) for caller in others] == [FAILED] * 5
    eventually(lambda: world.events(type="breaker.opened"))
    world.server.run(world.server.registry.follower.catch_up())
    world.server.clock.advance(10)
    world.executor.on("/order_status", Reply(status=status))
    assert bad.invoke("order_status").status_code in (424, 429)

    world.executor.on("/order_status", lambda request: request.json and world.executor.hang(request))
    with ThreadPoolExecutor() as pool:
        pool.submit(bad.invoke, "order_status", {"order_id": "slow"})
        eventually(lambda: len(world.executor.requests) == 7)
        answer = good.invoke("order_status")
        world.executor.released.set()
    ok(answer)


def test_failed_probes_of_two_callers_open_it_again(world):
    world.publish()
    callers = agents(world, *"abcde")
    world.executor.on("/order_status", Reply(status=500))
    assert [refusal(caller.invoke("order_status")) for caller in callers] == [FAILED] * 5
    eventually(lambda: world.events(type="breaker.opened"))
    world.server.run(world.server.registry.follower.catch_up())
    world.server.clock.advance(10)
    answers = [caller.invoke("order_status").json() for caller in callers]
    assert [answer["code"] for answer in answers] == ["executor_failed"] * 2 + ["circuit_open"] * 3
    assert answers[-1]["retry_after"] > 10


def test_probes_of_callers_that_are_known_to_fail_do_not_open_it_for_everyone(world):
    world.publish(breaker={"failures": 1})
    good, *bad = agents(world, "good", *"abcde")
    world.executor.on("/order_status", failing_for(*"abcde"))
    for caller in bad:
        ok(good.invoke("order_status"))
        assert refusal(caller.invoke("order_status")) == FAILED
    eventually(lambda: len(world.events(type="breaker.opened")) == 5)
    world.server.clock.advance(10)
    assert [refusal(caller.invoke("order_status")) for caller in bad] == [FAILED] * 5
    ok(good.invoke("order_status"))


def test_a_callers_breaker_closes_when_ops_reset_it_or_the_caller_has_gone(world):
    world.publish()
    trip(world)
    eventually(lambda: world.events(type="breaker.opened"))
    ok(world.ops.post("/v1/skills/order_status/versions/1.0.0/breaker/reset"))
    trip(world)
    for wait, expected in [(300, ["agent"]), (11, [])]:
        world.server.clock.advance(wait)
        world.server.run(close_idle_breakers(world.server.registry.db, world.server.registry.catalog))
        eventually(lambda expected=expected: open_breakers(world) == expected)


def test_rejections_and_bad_arguments_do_not_count(world):
    world.publish()
    for status in [403] * 6 + [404] * 6 + [429] * 6:
        world.executor.on("/order_status", Reply(status=status))
        assert world.agent.invoke("order_status").status_code == (429 if status == 429 else 424)
        assert world.agent.invoke("order_status", {"wrong": 1}).status_code == 422


def test_neither_a_late_result_nor_a_probe_that_shows_nothing_moves_it(world):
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


def test_it_is_open_on_every_replica_and_the_cluster_makes_one_probe(start):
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
        registry.catalog.skills.set_circuit(Breaker(registry.catalog.skills.live()[0], "agent"), None)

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
