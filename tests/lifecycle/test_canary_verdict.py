from random import Random

import pytest

from app.lifecycle.canaries.verdict import Call, fisher_exact, judge

OK, FAILED, OPEN = "ok", "executor_failed", "circuit_open"


def canary(code, count=1):
    return [Call(True, code)] * count


def stable(code, count=1):
    return [Call(False, code)] * count


def traffic(seed, count, canary_rate, stable_rate, share=0.25, code=FAILED):
    rng = Random(seed)
    sides = (rng.random() < share for _ in range(count))
    return [
        Call(side, code if rng.random() < (canary_rate if side else stable_rate) else OK) for side in sides
    ]


def cause(calls, breaker_open=False):
    verdict = judge(calls, breaker_open=breaker_open)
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
