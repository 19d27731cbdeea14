"""Decides whether an error is due to the canary or to its caller, by how the same calls fared on stable."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from skill_registry_server.calls.record import EXECUTOR_FAILURES

FAILED = EXECUTOR_FAILURES
REJECTED = frozenset({"invalid_arguments", "executor_rejected"})
BAD = FAILED | REJECTED
DOWN = FAILED | {"circuit_open"}

MIN_RATIO = 2
MIN_CALLER_CALLS = 5
"""Fewer calls than this say nothing about a caller."""
OUTAGE_FAILURES = 4


class ObservedCall(NamedTuple):
    to_canary: bool
    code: str
    caller: str = ""
    request: str | None = None
    """Its arguments and context, if they were stored."""
    stable_accepts: bool | None = None
    """For `invalid_arguments`: whether the stable version's schema accepts them, if that is known."""


class Attribution:
    """What the stable version's calls show about each caller and request."""

    def __init__(self, calls: Sequence[ObservedCall], same_implementation: bool) -> None:
        self._implementation_changed = not same_implementation
        stable = [call for call in calls if not call.to_canary]
        canary = [call for call in calls if call.to_canary]
        self._good_requests = {call.request for call in stable if call.code == "ok"} - {None}
        bad_requests = {call.request for call in stable if call.code in BAD}
        self._bad_requests = bad_requests - self._good_requests - {None}
        self._usual_errors = _usual_errors(stable, canary, FAILED) | _usual_errors(stable, canary, REJECTED)
        successes = Counter(call.caller for call in stable if call.code == "ok")
        self._proven_callers = {name for name, count in successes.items() if count >= MIN_CALLER_CALLS}

    def counts(self, call: ObservedCall) -> bool:
        """Whether a call counts in the verdict. A canary's error does not if stable would have done no better."""
        if not call.to_canary or call.code not in BAD:
            return True
        if call.stable_accepts is False or call.request in self._bad_requests:
            return False
        if (call.caller, call.code) in self._usual_errors:
            return False
        return call.code in FAILED or self._evidence(call) >= 1

    def without_own_errors(
        self, calls: Sequence[ObservedCall], caller: str, others_succeed: bool
    ) -> list[ObservedCall]:
        """Drop the canary errors that this caller may have caused, and if it may have caused all, its successes."""
        own = {call for call in calls if call.to_canary and call.caller == caller}
        bad = {call for call in own if call.code in BAD}
        kept = {call for call in bad if self._counts_alone(call, others_succeed)}
        dropped = bad - kept if kept else own
        return [call for call in calls if call not in dropped]

    def _counts_alone(self, call: ObservedCall, others_succeed: bool) -> bool:
        """Whether an error is due to the canary even if no other caller gets it."""
        if others_succeed:
            return bool(call.stable_accepts) and call.caller in self._proven_callers
        return self._evidence(call) >= (1 if call.code in FAILED else 2)

    def _evidence(self, call: ObservedCall) -> int:
        """How many facts point at the canary: it changed, or the request or the caller did well on stable."""
        changed = self._implementation_changed or bool(call.stable_accepts)
        good_request = call.request in self._good_requests or bool(call.stable_accepts)
        return changed + good_request + (call.caller in self._proven_callers)


def _usual_errors(
    stable: Sequence[ObservedCall], canary: Sequence[ObservedCall], codes: frozenset[str]
) -> set[tuple[str, str]]:
    """The (caller, code) pairs of callers that got these codes about as often on the stable version."""
    before, now = _rates(stable, codes), _rates(canary, codes)
    usual = (name for name, rate in before.items() if now.get(name, 0) < rate * MIN_RATIO)
    return {(name, code) for name in usual for code in codes}


def _rates(calls: Sequence[ObservedCall], codes: frozenset[str]) -> dict[str, float]:
    errors = Counter(call.caller for call in calls if call.code in codes)
    totals = Counter(call.caller for call in calls if call.code != "circuit_open")
    return {name: count / totals[name] for name, count in errors.items() if count >= MIN_CALLER_CALLS}


def without_lone_stable_failures(calls: Sequence[ObservedCall]) -> list[ObservedCall]:
    """Drop the calls of a caller that keeps failing on the stable version while others succeed there.

    They would look like one outage after another, and so shield a broken canary. Its failures before anyone
    else's success stay, since those may be a real outage.
    """
    streaks: Counter[str] = Counter()
    failing_alone: set[str] = set()
    kept = []
    for call in calls:
        if not call.to_canary and call.code == "ok":
            del streaks[call.caller]
            failing_alone = set(streaks)
        elif not call.to_canary and call.code in DOWN:
            streaks[call.caller] += 1
            if streaks[call.caller] >= OUTAGE_FAILURES and call.caller in failing_alone:
                continue
        kept.append(call)
    return kept
