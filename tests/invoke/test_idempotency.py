from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.executor import HANG_UP
from tests.support.postgres import free_port
from tests.support.servers import eventually
from tests.support.world import ok, refusal

pytestmark = pytest.mark.both_databases


WRITE = {"permission_level": "write", "requires_approval": False}
ORDER = {"order_id": "A-1"}


def test_fifty_concurrent_repeats_make_one_write(world):
    world.publish("place_order", **WRITE)
    agent = world.agent
    with ThreadPoolExecutor(50) as pool:
        codes = set(pool.map(lambda _: agent.invoke("place_order", ORDER, key="k").json()["code"], range(50)))
    assert "ok" in codes
    assert codes <= {"ok", "call_in_progress"}
    assert len(world.executor.requests) == 1


def test_a_key_answers_the_same_for_a_day_whatever_happens_to_the_skill(world):
    world.publish("place_order", **WRITE)
    first = ok(world.agent.invoke("place_order", ORDER, key="k"))
    world.publish("place_order", "2.0.0", permission_level="write")
    ok(world.ops.post("/v1/skills/place_order/versions/2.0.0/breaker/open"))
    world.server.clock.advance(23 * 3600)
    assert ok(world.agent.invoke("place_order", ORDER, key="k")) == first
    assert refusal(world.agent.invoke("place_order", {}, key="k")) == (422, "idempotency_key_reused")

    ok(world.ops.post("/v1/skills/place_order/rollback", json={"reason": "Back.", "from": "2.0.0"}))
    world.server.clock.advance(3601)
    assert ok(world.agent.invoke("place_order", {}, key="k"))["invocation_id"] != first["invocation_id"]


def test_keys_belong_to_their_caller(world):
    world.publish("place_order", **WRITE)
    other = world.principal("other", grants=[{"skills": "*", "max_level": "write"}])
    for caller in (world.agent, other):
        ok(caller.invoke("place_order", ORDER, key="same-key"))
    keys = {request.headers["Idempotency-Key"] for request in world.executor.requests}
    assert len(keys) == 2
    assert "same-key" not in str(keys)


def test_a_call_that_was_never_sent_does_not_use_up_its_key(world):
    binding = {"url": f"http://127.0.0.1:{free_port()}", "teams": ["shop"]}
    ok(world.ops.put("/v1/services/orders", json=binding))
    world.publish("place_order", executor={"service": "orders", "path": "/orders"}, **WRITE)
    assert refusal(world.agent.invoke("place_order", {"wrong": 1}, key="k")) == (422, "invalid_arguments")
    assert ok(world.agent.invoke("place_order", ORDER, key="k"), 502)["retryable"]

    ok(world.ops.put("/v1/services/orders", json=binding | {"url": world.executor.url}))
    ok(world.agent.invoke("place_order", ORDER, key="k"))
    assert len(world.executor.got("/orders")) == 1


def test_an_unknown_outcome_is_the_keys_response(world):
    world.publish("place_order", **WRITE)
    world.executor.on("/place_order", HANG_UP)
    for _ in range(2):
        assert refusal(world.agent.invoke("place_order", key="k")) == (502, "outcome_unknown")
    assert len(world.executor.requests) == 1


def test_a_caller_that_hangs_up_does_not_cancel_its_write(world):
    world.publish("place_order", **WRITE)
    world.executor.on("/place_order", world.executor.hang)
    with pytest.raises(httpx.ReadTimeout):
        world.agent.post(
            "/v1/invoke", json={"skill": "place_order"}, headers={"Idempotency-Key": "k"}, timeout=0.2
        )
    eventually(lambda: world.executor.requests)
    assert refusal(world.agent.invoke("place_order", key="k")) == (409, "call_in_progress")
    world.executor.released.set()
    eventually(lambda: world.agent.invoke("place_order", key="k").is_success)
    assert len(world.executor.requests) == 1


def test_an_argument_that_cannot_be_sent_does_not_use_up_the_key(world):
    world.publish("place_order", executor={"url": world.executor.url + "/orders/{order_id}"}, **WRITE)
    assert refusal(world.agent.invoke("place_order", {"order_id": ".."}, key="k")) == (
        422,
        "invalid_arguments",
    )
    ok(world.agent.invoke("place_order", ORDER, key="k"))
