"""When a breaker opens. Pure: the time is passed in, and the state is shared elsewhere."""

from collections import Counter
from collections.abc import Iterable

from skill_registry_server.catalog.entries import Circuit
from skill_registry_server.manifest.model import BreakerSettings

WINDOW_SECONDS = 30
MIN_CALLS_IN_WINDOW = 20
MAX_COOLDOWN_SECONDS = 300
MANY_CALLERS = 5
"""When this many callers fail in a row, it is an outage, whatever the others saw before."""


class FailureWindow:
    """One worker's count of one caller's recent calls, from its first failure."""

    def __init__(self, settings: BreakerSettings) -> None:
        self._settings = settings
        self._in_a_row = 0
        self._calls: Counter[int] = Counter()
        self.failures: Counter[int] = Counter()
        """Like `_calls`, by second."""

    def count(self, failed: bool, now: float) -> bool:
        """Counts a call, and returns whether it opens the caller's breaker."""
        self._calls[int(now)] += 1
        if failed:
            self.failures[int(now)] += 1
        while (oldest := next(iter(self._calls))) <= int(now) - WINDOW_SECONDS:
            del self._calls[oldest], self.failures[oldest]
        self._in_a_row = self._in_a_row + 1 if failed else 0
        half_failed = MIN_CALLS_IN_WINDOW <= self._calls.total() <= 2 * self.failures.total()
        return half_failed or self._in_a_row >= self._settings.failures


class FailureStreak:
    """One worker's count of a version's failures since any caller last succeeded."""

    def __init__(self, settings: BreakerSettings) -> None:
        self._needed = settings.failures
        self._failures = self._unreachable = 0
        self.callers: set[str] = set()

    def add(self, caller: str, unreachable: bool) -> None:
        self._failures += 1
        self._unreachable += unreachable
        self.callers.add(caller)

    @property
    def is_long(self) -> bool:
        return self._failures >= self._needed

    @property
    def is_outage(self) -> bool:
        """Whether no caller can be the cause: the executor cannot be reached, or it fails many callers."""
        return self._unreachable >= self._needed or (self.is_long and len(self.callers) >= MANY_CALLERS)


def fails_every_caller(calls: Iterable[tuple[str, bool]]) -> bool:
    """Whether all workers' recent calls, as (caller, failed) and newest first, show an outage.

    Every caller's last call must have failed, and a single failure beside one bad caller's is not enough.
    """
    in_a_row: Counter[str] = Counter()
    anyone_succeeded = False
    for caller, failed in calls:
        if failed:
            in_a_row[caller] += not anyone_succeeded
        elif caller in in_a_row:
            anyone_succeeded = True
        else:
            return False
    return in_a_row.total() - max(in_a_row.values(), default=0) >= 2


def opened(cooldown: float, now: float, retry_after: float | None) -> Circuit:
    """An open circuit. It stays open for at least as long as the executor asked."""
    cooldown = min(max(cooldown, retry_after or 0), MAX_COOLDOWN_SECONDS)
    return Circuit(now + cooldown, cooldown)
