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
MAX_CHANCE = 1e-6
"""Far below the usual level, because the test is made again every second."""
MAX_CHANCE_WITHOUT_CALLER = 1e-4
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
    """Why a canary must go, with the calls that show it."""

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
    """Returns why the canary must be rolled back, or None.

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
    needs_witness = not stable_is_idle or (same_implementation and has_worked)

    def verdict_on(
        calls: Sequence[ObservedCall], breaker_open: bool, max_chance: float
    ) -> CanaryVerdict | None:
        calm = _since_last_outage(calls)
        witnessed = _witnessed(calm, by_canary=stable_is_idle) if needs_witness else calm
        return (
            _compare(calls, "rejections", max_chance)
            or _compare(witnessed, "failures", max_chance)
            or (_opened_alone(calm, needs_witness) if breaker_open else None)
        )

    if (verdict := verdict_on(calls, breaker_open, MAX_CHANCE)) is None:
        return None
    # The verdict must stand without any one caller's bad calls, unless the evidence puts them on the canary.
    answered = [call for call in calls if call.to_canary and call.code != "circuit_open"]
    for suspect, _ in Counter(call.caller for call in answered if call.code in BAD).most_common(MAX_SUSPECTS):
        others = [call.code for call in answered if call.caller != suspect]
        others_succeed = "ok" in others[-LATEST_CALLS:]
        rest = attribution.without_own_errors(calls, suspect, others_succeed)
        if verdict_on(rest, breaker_open and not others_succeed, MAX_CHANCE_WITHOUT_CALLER) is None:
            return None
    return verdict


def _since_last_outage(calls: Sequence[ObservedCall]) -> Sequence[ObservedCall]:
    """Breakers cut an outage short after equally many failures, which would weigh more on the smaller side."""
    stable = [(place, call.code) for place, call in enumerate(calls) if not call.to_canary]
    start, in_outage = 0, False
    for is_down, members in groupby(stable, lambda each: each[1] in DOWN):
        run = list(members)
        if in_outage:
            start = run[0][0]
        in_outage = is_down and (len(run) >= OUTAGE_FAILURES or any(code not in FAILED for _, code in run))
    return [] if in_outage else calls[start:]


def _witnessed(calls: Sequence[ObservedCall], *, by_canary: bool) -> Sequence[ObservedCall]:
    """Up to one side's last success: what came after may be the start of an outage."""
    for place in reversed(range(len(calls))):
        if calls[place].to_canary == by_canary and calls[place].code == "ok":
            return calls[: place + 1]
    return []


def _compare(
    calls: Sequence[ObservedCall], cause: Literal["failures", "rejections"], max_chance: float
) -> CanaryVerdict | None:
    canary, stable = CallCounts.of(calls, canary=True), CallCounts.of(calls, canary=False)
    if min(canary.calls, stable.calls) < MIN_CALLS:
        return None
    verb = "failed" if cause == "failures" else "rejected"
    bad, usual = getattr(canary, verb), getattr(stable, verb)
    rate, usual_rate = bad / canary.calls, usual / stable.calls
    if rate < max(usual_rate * MIN_RATIO, usual_rate + MIN_EXCESS):
        return None
    p_value = fisher_exact(bad, canary.calls, usual, stable.calls)
    if p_value > max_chance:
        return None
    reason = (
        f"The canary {verb} {bad} of {canary.calls} calls ({rate:.0%}), "
        f"and the stable version {usual} of {stable.calls} ({usual_rate:.0%})."
    )
    return CanaryVerdict(cause=cause, reason=reason, canary=canary, stable=stable, p_value=p_value)


def _opened_alone(calls: Sequence[ObservedCall], needs_witness: bool) -> CanaryVerdict | None:
    """Looks at the stable version's calls on both sides of the canary's last failure."""
    last = max(
        (place for place, call in enumerate(calls) if call.to_canary and call.code in FAILED), default=None
    )
    if last is None:
        return None
    earlier, later = (
        [call for call in part if not call.to_canary and call.code not in REJECTED]
        for part in (calls[:last], calls[last:])
    )
    stable = CallCounts.of(earlier[-NEIGHBOURS:] + later[:NEIGHBOURS], canary=False)
    witnesses = len(later) if needs_witness else stable.calls
    if witnesses < MIN_STABLE_CALLS or stable.failed > stable.calls * MAX_STABLE_FAILURES:
        return None
    canary = CallCounts.of(calls, canary=True)
    reason = (
        f"The canary's breaker opened after {canary.failed} of {canary.calls} calls failed, while "
        f"{stable.calls - stable.failed} of {stable.calls} calls to the stable version succeeded."
    )
    return CanaryVerdict(cause="breaker", reason=reason, canary=canary, stable=stable)


def fisher_exact(bad: int, calls: int, other_bad: int, other_calls: int) -> float:
    """The chance that so many of all the bad calls, or more, fall on the first side if both are alike."""
    all_bad = bad + other_bad
    all_ways = _log_ways(calls + other_calls, all_bad)
    return math.fsum(
        math.exp(_log_ways(calls, count) + _log_ways(other_calls, all_bad - count) - all_ways)
        for count in range(bad, min(calls, all_bad) + 1)
    )


def _log_ways(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)
