"""The time of day, by the database's clock, so that replicas agree on it whatever their own clocks say."""

import time
from datetime import UTC, datetime

_TOLERANCE_SECONDS = 0.005


class Clock:
    """Starts from this machine's time. Between syncs it runs on the monotonic clock, which nobody sets."""

    def __init__(self) -> None:
        self._epoch = time.time() - time.monotonic()

    def time(self) -> float:
        return self._epoch + time.monotonic()

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.time(), UTC)

    def sync(self, database_time: float, round_trip: float) -> None:
        """Correct the clock by a reading up to `round_trip` seconds old, and only as far as that proves it wrong."""
        earliest = database_time - time.monotonic()
        self._epoch = min(max(self._epoch, earliest), earliest + round_trip + _TOLERANCE_SECONDS)


def in_utc(moment: datetime) -> datetime:
    """Convert to UTC. A naive time is read as UTC, never as local time."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
