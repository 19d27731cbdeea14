import time

import pytest

from skill_registry_server.invoke.bulkhead import RetryBudget
from tests.support.executor import HANG_UP, Reply
from tests.support.world import ok, refusal


def test_a_read_is_tried_three_times_at_most_and_counts_once(world):
    world.publish(breaker={"failures": 2})
    replies = [Reply(status=503), Reply(status=502), {"found": True}]
    world.executor.on("/order_status", lambda _: replies.pop(0) if replies else Reply(status=503))
    assert ok(world.agent.invoke("order_status"))["data"] == {"found": True}
    for _ in range(2):
        assert refusal(world.agent.invoke("order_status")) == (502, "executor_failed")
    assert len(world.executor.requests) == 9


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_a_write_is_never_sent_twice(world, method):
    executor = {"url": f"{world.executor.url}/write", "method": method}
    world.publish(
        permission_level="write", requires_approval=False, executor=executor, breaker={"failures": 99}
    )
    cases = [
        ({}, "ok"),
        (HANG_UP, "outcome_unknown"),
        (Reply(status=502), "outcome_unknown"),
        (Reply(status=504), "outcome_unknown"),
        (Reply(status=503), "executor_failed"),
    ]
    for reply, code in cases:
        world.executor.on("/write", reply)
        answer = world.agent.invoke("order_status").json()
        assert (answer["code"], answer["retryable"]) == (code, False)
    assert len(world.executor.requests) == len(cases)


def test_kept_alive_connections_that_the_executor_drops_fail_no_read(world):
    def only_once_a_connection(request):
        used, request.handler.used = hasattr(request.handler, "used"), True
        return HANG_UP if used else {}

    world.publish()
    world.executor.on("/order_status", only_once_a_connection)
    for _ in range(60):
        ok(world.agent.invoke("order_status"))


def test_the_budget_holds_retries_to_a_fifth_of_calls():
    budget, retries = RetryBudget(), 0
    for _ in range(1000):
        budget.deposit()
        retries += budget.withdraw() + budget.withdraw()
    assert 200 <= retries <= 211


@pytest.mark.parametrize(
    ("status", "expected"), [(503, (502, "executor_failed")), (429, (429, "rate_limited"))]
)
def test_retry_after_is_obeyed_and_passed_on(world, status, expected):
    world.publish()
    step = {"id": "first", "skill": "order_status", "on_failure": "retry"}
    world.publish("flow", executor={"type": "composite", "steps": [step]})
    world.executor.on("/order_status", Reply(status=status, headers={"Retry-After": 30}))
    for skill in ("order_status", "flow"):
        response = world.agent.invoke(skill)
        assert (refusal(response), response.headers["Retry-After"]) == (expected, "30")
        assert (response.json()["retryable"], response.json()["retry_after"]) == (True, 30)
    assert len(world.executor.requests) == 2


def test_a_read_waits_for_a_short_retry_after(world):
    arrivals = []

    def busy_at_first(_):
        arrivals.append(time.monotonic())
        return {} if arrivals[1:] else Reply(status=503, headers={"Retry-After": 0.5})

    world.publish()
    world.executor.on("/order_status", busy_at_first)
    ok(world.agent.invoke("order_status"))
    assert arrivals[1] - arrivals[0] >= 0.49
