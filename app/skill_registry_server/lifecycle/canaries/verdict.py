"""Judges a canary against the stable version, from their recent calls."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Literal, Self

from skill_registry_server.core.model import Model
from skill_registry_server.lifecycle.canaries.attribution import (
    BAD,
    DOWN,
    FAILED,
    MIN_RATIO,
    OUTAGE_FAILURES,
    REJECTED,
    Attribution,
    ObservedCall,
    without_lone_stable_failures,
)

COUNTED = BAD | {"ok", "circuit_open"}

MIN_CALLS = 20
MIN_EXCESS = 0.05
MAX_P_VALUE = 1e-6
"""Far below the usual level, because the test is made again every second."""
MAX_P_VALUE_WITHOUT_CALLER = 1e-4
"""For the second test, with one caller left out, which is made only once the first has passed."""
BASELINE_CALLS = 100
"""A stable version that gets calls has them topped up to this many from its history."""
MAX_SUSPECTS = 10
LATEST_CALLS = 3
NEIGHBOURS = 10
MIN_STABLE_CALLS = 5
MAX_STABLE_FAILURES = 0.15


class CallCounts(Model):
    calls: int
    failed: int
    rejected: int

    @classmethod
    def of(cls, calls: Sequence[ObservedCall], *, canary: bool) -> Self:
        codes = [call.code for call in calls if call.to_canary == canary and call.code != "circuit_open"]
        failed, rejected = (sum(code in kind for code in codes) for kind in (FAILED, REJECTED))
        return cls(calls=len(codes), failed=failed, rejected=rejected)


class CanaryVerdict(Model):
    """Why a canary must be rolled back, with the call counts that show it."""

    cause: Literal["failures", "rejections", "breaker"]
    reason: str
    canary: CallCounts
    stable: CallCounts
    p_value: float | None = None


def judge(
    calls: Sequence[ObservedCall],
    *,
    breaker_open: bool,
    earlier: Sequence[ObservedCall] = (),
    stable_is_idle: bool = False,
    same_implementation: bool = False,
) -> CanaryVerdict | None:
    """Return why the canary must be rolled back, or None.

    `calls` are in the order made, and `earlier` are the stable version's before them. `breaker_open` is about
    the canary's own.
    """
    attribution = Attribution([*earlier, *calls], same_implementation)
    if not stable_is_idle:
        missing = BASELINE_CALLS - sum(not call.to_canary for call in calls)
        earlier = earlier[-missing:] if missing > 0 else ()
    calls = list(filter(attribution.counts, without_lone_stable_failures([*earlier, *calls])))
    # If the same code has worked as the canary, a run of failures is an outage that stable would share.
    has_worked = sum(call.to_canary and call.code == "ok" for call in calls) >= MIN_CALLS
    may_be_outage = not stable_is_idle or (same_implementation and has_worked)

    def verdict_on(calls: Sequence[ObservedCall], breaker_open: bool, max_p: float) -> CanaryVerdict | None:
        recent = _since_last_outage(calls)
        confirmed = _until_last_success(recent, by_canary=stable_is_idle) if may_be_outage else recent
        return (
            _rate_verdict(calls, "rejections", max_p)
            or _rate_verdict(confirmed, "failures", max_p)
            or (_breaker_verdict(recent, may_be_outage) if breaker_open else None)
        )

    if (verdict := verdict_on(calls, breaker_open, MAX_P_VALUE)) is None:
        return None
    # The verdict must hold without any one caller's errors, unless the evidence shows that the canary caused them.
    completed = [call for call in calls if call.to_canary and call.code != "circuit_open"]
    errors_by_caller = Counter(call.caller for call in completed if call.code in BAD)
    for suspect, _ in errors_by_caller.most_common(MAX_SUSPECTS):
        others = [call.code for call in completed if call.caller != suspect]
        others_succeed = "ok" in others[-LATEST_CALLS:]
        rest = attribution.without_own_errors(calls, suspect, others_succeed)
        if verdict_on(rest, breaker_open and not others_succeed, MAX_P_VALUE_WITHOUT_CALLER) is None:
            return None
    return verdict


def _since_last_outage(calls: Sequence[ObservedCall]) -> Sequence[ObservedCall]:
    """Drop the calls up to the last outage: breakers give both sides equal failures, which hurts the smaller."""
    stable = [(index, call.code) for index, call in enumerate(calls) if not call.to_canary]
    start, in_outage = 0, False
    for is_down, members in groupby(stable, lambda each: each[1] in DOWN):
        run = list(members)
        if in_outage:
            start = run[0][0]
        in_outage = is_down and (len(run) >= OUTAGE_FAILURES or any(code not in FAILED for _, code in run))
    return [] if in_outage else calls[start:]


def _until_last_success(calls: Sequence[ObservedCall], *, by_canary: bool) -> Sequence[ObservedCall]:
    """Drop the calls after one side's last success, since they may be the start of an outage."""
    for index in reversed(range(len(calls))):
        if calls[index].to_canary == by_canary and calls[index].code == "ok":
            return calls[: index + 1]
    return []


def _rate_verdict(
    calls: Sequence[ObservedCall], cause: Literal["failures", "rejections"], max_p: float
) -> CanaryVerdict | None:
    canary, stable = CallCounts.of(calls, canary=True), CallCounts.of(calls, canary=False)
    if min(canary.calls, stable.calls) < MIN_CALLS:
        return None
    verb = "failed" if cause == "failures" else "rejected"
    bad, stable_bad = getattr(canary, verb), getattr(stable, verb)
    rate, stable_rate = bad / canary.calls, stable_bad / stable.calls
    if rate < max(stable_rate * MIN_RATIO, stable_rate + MIN_EXCESS):
        return None
    p_value = fisher_exact(bad, canary.calls, stable_bad, stable.calls)
    if p_value > max_p:
        return None
    reason = (
        f"The canary {verb} {bad} of {canary.calls} calls ({rate:.0%}), "
        f"and the stable version {stable_bad} of {stable.calls} ({stable_rate:.0%})."
    )
    return CanaryVerdict(cause=cause, reason=reason, canary=canary, stable=stable, p_value=p_value)


def _breaker_verdict(calls: Sequence[ObservedCall], may_be_outage: bool) -> CanaryVerdict | None:
    """A verdict if the stable version was healthy around the failure that opened the canary's breaker."""
    failures = [index for index, call in enumerate(calls) if call.to_canary and call.code in FAILED]
    if not failures:
        return None
    earlier, later = (
        [call for call in part if not call.to_canary and call.code not in REJECTED]
        for part in (calls[: failures[-1]], calls[failures[-1] :])
    )
    stable = CallCounts.of(earlier[-NEIGHBOURS:] + later[:NEIGHBOURS], canary=False)
    sample_size = len(later) if may_be_outage else stable.calls
    if sample_size < MIN_STABLE_CALLS or stable.failed > stable.calls * MAX_STABLE_FAILURES:
        return None
    canary = CallCounts.of(calls, canary=True)
    reason = (
        f"The canary's breaker opened after {canary.failed} of {canary.calls} calls failed, while "
        f"{stable.calls - stable.failed} of {stable.calls} calls to the stable version succeeded."
    )
    return CanaryVerdict(cause="breaker", reason=reason, canary=canary, stable=stable)


def fisher_exact(bad: int, calls: int, other_bad: int, other_calls: int) -> float:
    """One-sided p-value: the chance that at least this many bad calls fall on the first side if both are alike."""
    all_bad = bad + other_bad
    log_total = _log_comb(calls + other_calls, all_bad)
    return math.fsum(
        math.exp(_log_comb(calls, count) + _log_comb(other_calls, all_bad - count) - log_total)
        for count in range(bad, min(calls, all_bad) + 1)
    )


def _log_comb(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
