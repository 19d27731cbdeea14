import pytest

from app.invoke.attempts import RetryBudget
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
        (Reply(status=429), "executor_failed"),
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
        budget.earn()
        retries += budget.spend() + budget.spend()
    assert 200 <= retries <= 211
