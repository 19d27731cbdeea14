"""Twenty agents call over real sockets, and nobody steps in."""

import time
from itertools import cycle
from random import Random

import pytest

from app.lifecycle.canaries.watch import CanaryWatch
from tests.support.executor import Reply
from tests.support.world import ok

VERSION = "/v1/skills/order_status/versions/1.0.1"


class Drill:
    def __init__(self, world):
        self.world = world
        self.failing = {"stable": 0.02, "canary": 0.02}
        self.status = 500
        self._rng = Random(1)
        self._agents = cycle([world.principal(f"agent{n}", grants=[{"skills": "*"}]) for n in range(20)])
        for side, version, options in ("stable", "1.0.0", {}), ("canary", "1.0.1", {"canary_percent": 25}):
            executor = {"type": "http", "url": world.executor.on(f"/{side}", self._serve)}
            world.publish(version=version, executor=executor, options=options)

    def _serve(self, request):
        return Reply({}, self.status if self._rng.random() < self.failing[request.path[1:]] else 200)

    def call(self, count):
        return [next(self._agents).invoke("order_status").json() for _ in range(count)]


def is_live(world):
    return ok(world.ops.get(VERSION))["status"] == "published"


def survives_a_look(world):
    server = world.server
    server.run(server.registry.calls.flush())
    server.run(CanaryWatch(server.registry).look())
    return is_live(world)


@pytest.mark.parametrize(
    ("rate", "status", "cause"),
    [(1, 500, "breaker"), (0.3, 500, None), (0.5, 400, "rejections")],
)
def test_a_bad_canary_is_withdrawn_unaided(world, rate, status, cause):
    drill = Drill(world)
    drill.failing["canary"], drill.status = rate, status
    started = time.monotonic()
    while is_live(world):
        assert time.monotonic() - started < 10
        drill.call(20)
    print(f"withdrawn after {time.monotonic() - started:.1f} s")

    [event] = [event for event in world.events() if event["type"] == "skill.rolled_back"]
    figures = event["details"]
    assert event["actor"] == "(registry)"
    assert figures["cause"] in ([cause] if cause else ["failures", "breaker"])
    assert figures["canary"]["failed"] + figures["canary"]["rejected"] >= 5
    assert {answer["version"] for answer in drill.call(20)} == {"1.0.0"}


def test_a_canary_with_the_same_background_failures_is_left_alone(world):
    drill = Drill(world)
    for _ in range(8):
        drill.call(100)
        assert survives_a_look(world)
    report = ok(world.ops.get(f"{VERSION}/canary"))
    assert min(report["canary"]["failed"], report["stable"]["failed"]) > 0


@pytest.mark.parametrize(("arguments_before", "stays"), [({"colour": "red"}, True), ({}, False)])
def test_rejections_count_unless_the_agent_met_as_many_before(world, arguments_before, stays):
    inside = world.principal("inside", grants=[{"skills": "*"}])
    world.publish()
    for _ in range(5):
        inside.invoke("order_status", arguments_before)
    world.publish(version="1.0.1", options={"canary_agents": ["inside"]})
    for _ in range(20):
        inside.invoke("order_status", {"colour": "red"})
        ok(world.agent.invoke("order_status"))
    assert survives_a_look(world) is stays


def test_an_outage_that_hits_both_is_no_reason(world):
    drill = Drill(world)
    drill.call(100)
    drill.failing = {"stable": 1, "canary": 1}
    for _ in range(5):
        answers = drill.call(20)
        assert survives_a_look(world)
    assert {answer["code"] for answer in answers} == {"circuit_open"}

    # The stable version is the first to be tried again, while the canary's breaker is still open.
    drill.failing = {"stable": 0, "canary": 0}
    world.server.clock.advance(11)
    outside = world.principal("outside", grants=[{"skills": "*", "versions": "1.0.0"}])
    for _ in range(30):
        ok(outside.invoke("order_status"))
    assert survives_a_look(world)
