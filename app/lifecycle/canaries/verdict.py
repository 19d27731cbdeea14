"""Judges a canary against the stable version, from their recent calls."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple, Self

from app.calls.record import EXECUTOR_FAULTS
from app.manifest.fields import Model

FAILED = EXECUTOR_FAULTS
REJECTED = frozenset({"invalid_arguments", "executor_rejected"})
COUNTED = FAILED | REJECTED | {"ok", "circuit_open"}

MIN_CALLS = 20
MIN_RATIO = 2
MIN_EXCESS = 0.05
MAX_CHANCE = 1e-6
"""Far below the usual level, because the test is made again every second."""
MIN_HABIT = 5
"""Fewer rejections than this say nothing of an agent."""
OUTAGE_FAILURES = 4
NEIGHBOURS = 10
MIN_LATER_CALLS = 5
MAX_STABLE_FAILURES = 0.15


class Call(NamedTuple):
    to_canary: bool
    code: str
    caller: str = ""


class Tally(Model):
    calls: int
    failed: int
    rejected: int

    @classmethod
    def of(cls, calls: Sequence[Call], *, canary: bool) -> Self:
        codes = [call.code for call in calls if call.to_canary == canary and call.code != "circuit_open"]
        failed, rejected = (sum(code in kind for code in codes) for kind in (FAILED, REJECTED))
        return cls(calls=len(codes), failed=failed, rejected=rejected)


class Verdict(Model):
    """Why a canary must go, with the calls that show it."""

    cause: Literal["failures", "rejections", "breaker"]
    reason: str
    canary: Tally
    stable: Tally
    p_value: float | None = None


def judge(calls: Sequence[Call], *, breaker_open: bool, earlier: Sequence[Call] = ()) -> Verdict | None:
    """`calls` are in the order made, and `earlier` came before the canary. `breaker_open` is about its own."""
    calm = _since_last_outage(calls)
    return (
        _compare(_without_sloppy_callers(calls, earlier), "rejections")
        or _compare(_witnessed(calm), "failures")
        or (_opened_alone(calm) if breaker_open else None)
    )


def _without_sloppy_callers(calls: Sequence[Call], earlier: Sequence[Call]) -> Sequence[Call]:
    """An agent that was rejected about as often before it got the canary says nothing about the canary."""
    before, now = _rejection_rates(earlier), _rejection_rates([call for call in calls if call.to_canary])
    sloppy = {name for name, rate in now.items() if rate < before.get(name, 0) * MIN_RATIO}
    return [call for call in calls if call.caller not in sloppy]


def _rejection_rates(calls: Sequence[Call]) -> dict[str, float]:
    rejected = Counter(call.caller for call in calls if call.code in REJECTED)
    made = Counter(call.caller for call in calls)
    return {name: count / made[name] for name, count in rejected.items() if count >= MIN_HABIT}


def _since_last_outage(calls: Sequence[Call]) -> Sequence[Call]:
    """Breakers cut an outage short after equally many failures, which would weigh more on the smaller side."""
    stable = [(place, call.code) for place, call in enumerate(calls) if not call.to_canary]
    start, in_outage = 0, False
    for is_down, members in groupby(stable, lambda each: each[1] in FAILED or each[1] == "circuit_open"):
        run = list(members)
        if in_outage:
            start = run[0][0]
        in_outage = is_down and (len(run) >= OUTAGE_FAILURES or any(code not in FAILED for _, code in run))
    return [] if in_outage else calls[start:]


def _witnessed(calls: Sequence[Call]) -> Sequence[Call]:
    """Up to the stable version's last success: what came after may be the start of an outage."""
    for place in reversed(range(len(calls))):
        if not calls[place].to_canary and calls[place].code == "ok":
            return calls[: place + 1]
    return []


def _compare(calls: Sequence[Call], cause: Literal["failures", "rejections"]) -> Verdict | None:
    canary, stable = Tally.of(calls, canary=True), Tally.of(calls, canary=False)
    if min(canary.calls, stable.calls) < MIN_CALLS:
        return None
    verb = "failed" if cause == "failures" else "rejected"
    bad, usual = getattr(canary, verb), getattr(stable, verb)
    rate, usual_rate = bad / canary.calls, usual / stable.calls
    if rate < max(usual_rate * MIN_RATIO, usual_rate + MIN_EXCESS):
        return None
    p_value = fisher_exact(bad, canary.calls, usual, stable.calls)
    if p_value > MAX_CHANCE:
        return None
    reason = (
        f"The canary {verb} {bad} of {canary.calls} calls ({rate:.0%}), "
        f"and the stable version {usual} of {stable.calls} ({usual_rate:.0%})."
    )
    return Verdict(cause=cause, reason=reason, canary=canary, stable=stable, p_value=p_value)


def _opened_alone(calls: Sequence[Call]) -> Verdict | None:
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
    stable = Tally.of(earlier[-NEIGHBOURS:] + later[:NEIGHBOURS], canary=False)
    if len(later) < MIN_LATER_CALLS or stable.failed > stable.calls * MAX_STABLE_FAILURES:
        return None
    canary = Tally.of(calls, canary=True)
    reason = (
        f"The canary's breaker opened after {canary.failed} of {canary.calls} calls failed, while "
        f"{stable.calls - stable.failed} of {stable.calls} calls to the stable version succeeded."
    )
    return Verdict(cause="breaker", reason=reason, canary=canary, stable=stable)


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
