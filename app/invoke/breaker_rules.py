"""When a breaker opens and closes. Pure: the time is passed in, and the state is shared elsewhere."""

from collections import deque

from app.catalog.entries import Circuit
from app.manifest.model import BreakerSettings

WINDOW_SECONDS = 30
MIN_CALLS_IN_WINDOW = 20
MAX_COOLDOWN_SECONDS = 300


class Tally:
    """One worker's count of a closed breaker's calls."""

    def __init__(self, settings: BreakerSettings) -> None:
        self._settings = settings
        self._in_a_row = 0
        self._calls = self._failures = 0
        self._seconds: deque[list[int]] = deque()
        """[second, calls, failures], oldest first."""

    def count(self, failed: bool, now: float) -> Circuit | None:
        """Returns the open circuit if this call opens it."""
        second = int(now)
        if not self._seconds or self._seconds[-1][0] != second:
            self._seconds.append([second, 0, 0])
            while self._seconds[0][0] <= second - WINDOW_SECONDS:
                _, calls, failures = self._seconds.popleft()
                self._calls -= calls
                self._failures -= failures
        self._seconds[-1][1] += 1
        self._seconds[-1][2] += failed
        self._calls += 1
        self._failures += failed
        self._in_a_row = self._in_a_row + 1 if failed else 0

        half_failed = self._calls >= MIN_CALLS_IN_WINDOW and self._failures * 2 >= self._calls
        if half_failed or self._in_a_row >= self._settings.failures:
            return Circuit(now + self._settings.cooldown_seconds, self._settings.cooldown_seconds)
        return None


def after_failed_trial(circuit: Circuit, now: float) -> Circuit:
    cooldown = min(circuit.cooldown * 2, MAX_COOLDOWN_SECONDS)
    return Circuit(now + cooldown, cooldown)
