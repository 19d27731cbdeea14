"""The time of day, behind one object so that tests can move it."""

import time
from datetime import UTC, datetime


class Clock:
    def time(self) -> float:
        return time.time()

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.time(), UTC)


def in_utc(moment: datetime) -> datetime:
    """A time that names no zone is taken as UTC, never as this machine's."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
