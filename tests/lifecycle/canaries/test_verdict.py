from random import Random

import pytest

from skill_registry_server.lifecycle.canaries.attribution import ObservedCall
from skill_registry_server.lifecycle.canaries.verdict import fisher_exact, judge

OK, FAILED, OPEN = "ok", "executor_failed", "circuit_open"


def canary(code, count=1, caller="inside", request="usual", **fields):
    return [ObservedCall(True, code, caller, request, **fields)] * count


def stable(code, count=1, caller="outside", request="usual"):
    return [ObservedCall(False, code, caller, request)] * count


def traffic(seed, count, canary_rate, stable_rate, share=0.25, code=FAILED):
    rng = Random(seed)
    sides = (rng.random() < share for _ in range(count))
    return [
        ObservedCall(
            side, code if rng.random() < (canary_rate if side else stable_rate) else OK, f"{side}{n % 5}"
        )
        for n, side in enumerate(sides)
    ]


def cause(calls, breaker_open=False, **facts):
    verdict = judge(calls, breaker_open=breaker_open, **facts)
    return verdict and verdict.cause


def test_fisher_exact_gives_the_tea_tasting_figures():
    assert fisher_exact(4, 4, 0, 4) == pytest.approx(1 / 70)
    assert fisher_exact(3, 4, 1, 4) == pytest.approx(17 / 70)
    assert fisher_exact(0, 4, 4, 4) == pytest.approx(1)


@pytest.mark.parametrize("rate", [0.02, 0.2])
def test_an_equal_canary_survives_being_looked_at_again_and_again(rate):
    for seed in range(40):
        calls = traffic(seed, 1000, rate, rate)
        assert not any(cause(calls[:end]) for end in range(50, 1001, 50)), seed


@pytest.mark.parametrize(("code", "expected"), [(FAILED, "failures"), ("invalid_arguments", "rejections")])
def test_a_clearly_worse_canary_is_found_within_500_calls(code, expected):
    assert {cause(traffic(seed, 500, 0.3, 0.02, code=code)) for seed in range(100)} == {expected}


def test_the_verdict_gives_its_figures():
    verdict = judge(canary("executor_rejected", 20) + stable(OK, 39) + stable(FAILED), breaker_open=False)
    assert verdict.reason == "The canary rejected 20 of 20 calls (100%), and the stable version 0 of 40 (0%)."
    assert verdict.stable.failed == 1


def test_few_calls_or_a_slight_difference_decide_nothing():
    assert not cause(canary(FAILED, 19) + stable(OK, 500))
    assert not cause(canary(FAILED, 40) + canary(OK, 1960) + stable(OK, 3000))


def test_a_breaker_that_opens_alone():
    opened = stable(OK, 3) + canary(FAILED, 5) + canary(OPEN, 3)
    assert cause(opened + stable(OK, 5), breaker_open=True) == "breaker"
    assert not cause(opened + stable(OK, 4), breaker_open=True)
    assert not cause(opened + (stable(OK) + stable(FAILED)) * 5 + stable(OK, 500), breaker_open=True)


def test_an_outage_that_the_canary_happens_to_meet_first():
    begun = stable(OK, 200) + canary(FAILED, 30)
    assert not cause(begun, breaker_open=True)
    assert not cause(begun + stable(FAILED, 2), breaker_open=True)
    assert not cause(begun + stable(FAILED, 5) + stable(OK, 200), breaker_open=True)


def test_outages_that_breakers_cut_short_do_not_count_against_the_smaller_side():
    outage = canary(FAILED, 5) + stable(FAILED, 5) + stable(OPEN, 50) + canary(FAILED, 3)
    calls = (stable(OK, 900) + canary(OK, 10) + outage) * 4 + stable(OK, 100)
    assert not cause(calls, breaker_open=True)
    assert cause(calls + canary(FAILED) + stable(OK, 5), breaker_open=True) == "breaker"


@pytest.mark.parametrize("code", [FAILED, "executor_rejected", "invalid_arguments"])
@pytest.mark.parametrize("history", [0, 50])
def test_one_caller_cannot_roll_back_a_canary_that_works_for_others(code, history):
    earlier = stable(OK, history, "careless")
    calls = (canary(OK) + canary(code, 10, "careless") + stable(OK, 10)) * 30
    assert not cause(calls, breaker_open=True, earlier=earlier)
    assert cause(calls + (canary(code, 10) + stable(OK, 10)) * 6, earlier=earlier)


def test_a_busy_callers_usual_failures_do_not_hide_who_is_to_blame():
    busy = canary(OK, 24) + canary(FAILED) + stable(OK, 24) + stable(FAILED)
    calls = busy * 60 + canary("executor_timeout", 59, "careless") + canary("executor_rejected", 150, "lost")
    assert not cause(calls + canary(OK) + stable(OK))


@pytest.mark.parametrize(
    ("code", "same_implementation", "asked", "history", "rolled_back"),
    [
        (FAILED, True, "new", 0, False),
        (FAILED, True, "usual", 0, True),
        (FAILED, True, "new", 5, True),
        (FAILED, False, "new", 0, True),
        (FAILED, False, "fails on stable too", 5, False),
        ("executor_rejected", True, "new", 5, False),
        ("executor_rejected", True, "usual", 0, False),
        ("executor_rejected", False, "new", 0, False),
        ("executor_rejected", False, "usual", 0, True),
        ("executor_rejected", False, "new", 5, True),
        ("executor_rejected", True, "usual", 5, True),
    ],
)
def test_a_canary_with_one_agent_is_judged_on_the_evidence(
    code, same_implementation, asked, history, rolled_back
):
    earlier = stable(OK, history, "inside") + stable(FAILED, request="fails on stable too")
    calls = (canary(code, request=asked) + stable(OK)) * 31
    assert bool(cause(calls, earlier=earlier, same_implementation=same_implementation)) is rolled_back


def test_a_caller_that_failed_as_often_on_the_stable_version_says_nothing():
    earlier = (stable(FAILED, caller="inside") + stable(OK, caller="inside")) * 10
    calls = (canary(FAILED) + canary(OK) + stable(OK, 5)) * 50
    assert cause(calls) == "failures"
    assert not cause(calls, earlier=earlier)


def test_a_caller_that_fails_alone_on_the_stable_version_shields_no_canary():
    shut_out = stable(OPEN, 10, "careless")
    calls = stable(FAILED, 5, "careless") + (stable(OK) + shut_out + canary(FAILED)) * 30
    assert cause(calls) == "failures"


def test_an_idle_stable_version_is_represented_by_its_history():
    healthy, flaky = stable(OK, 200), (stable(OK, 2) + stable(FAILED)) * 70
    calls = (canary(OK, 2) + canary(FAILED)) * 30
    assert cause(calls, earlier=healthy, stable_is_idle=True) == "failures"
    assert not cause(calls, earlier=flaky, stable_is_idle=True)
    assert cause(canary(FAILED, 5), breaker_open=True, earlier=healthy, stable_is_idle=True) == "breaker"


def test_the_same_code_that_worked_and_then_stopped_is_in_an_outage():
    facts = {"breaker_open": True, "earlier": stable(OK, 200), "stable_is_idle": True}
    calls = canary(OK, 20) + canary(FAILED, 30)
    assert not cause(calls, same_implementation=True, **facts)
    assert cause(calls, same_implementation=False, **facts) == "failures"


def test_an_outage_is_remembered_while_its_callers_recover_one_by_one():
    outage = stable(OK, 50) + canary(FAILED, 30) + stable(FAILED, 5)
    assert not cause(outage + (stable(OK, caller="first") + stable(OPEN)) * 30, breaker_open=True)
