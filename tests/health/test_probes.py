import errno

import pytest

from skill_registry_server.health.probes import run_probes
from skill_registry_server.outbound.client import HttpClient
from tests.support.executor import Reply
from tests.support.servers import eventually
from tests.support.world import ok


@pytest.mark.parametrize("kind", ["url", "path", "arguments"])
def test_failed_probes_take_a_skill_out_of_lists_until_one_passes(world, kind):
    target = {"url": f"{world.executor.url}/order_status", "path": "/order_status", "arguments": {}}[kind]
    world.executor.on("/order_status", Reply(status=500))
    world.publish(health={kind: target, "failures": 2}, dependencies={"services": ["orders"]})
    world.publish("get_stock", dependencies={"services": ["orders", "warehouse"]})

    def failures():
        return [probe["failures"] for probe in ok(world.ops.get("/v1/health/probes"))["items"]]

    eventually(lambda: failures() == [1])
    assert "order_status" in world.agent.listed()
    world.server.clock.advance(30)
    eventually(lambda: "order_status" not in world.agent.listed())
    assert "order_status" not in str(
        ok(world.agent.post("/v1/search", json={"query": "order status"}))["results"]
    )
    services = ok(world.ops.get("/v1/health/services"))["items"]
    assert {each["name"]: each["status"] for each in services} == {
        "orders": "degraded",
        "warehouse": "healthy",
    }

    world.executor.on("/order_status", {})
    world.server.clock.advance(30)
    eventually(lambda: "order_status" in world.agent.listed())
    assert len(world.executor.requests) == 3


@pytest.mark.parametrize("kind", ["path", "arguments"])
def test_a_worker_that_cannot_open_a_socket_fails_no_probe(world, kind, monkeypatch):
    attempts = []

    def out_of_descriptors(_outbound, address):
        attempts.append(address)
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(HttpClient, "_open_socket", out_of_descriptors)
    world.publish(health={kind: {"path": "/health", "arguments": {}}[kind], "failures": 1})
    eventually(lambda: attempts)
    world.server.run(
        run_probes(
            world.server.registry.db,
            world.server.registry.catalog,
            world.server.registry.follower,
            world.server.registry.invoker,
            world.server.registry.outbound,
        )
    )
    assert ok(world.ops.get("/v1/health/probes"))["items"] == []
