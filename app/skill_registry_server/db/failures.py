"""Turns the database's failures into errors for callers, logs their causes, and tracks a full disk."""

import math
import time

import structlog

from skill_registry_server.core.errors import Unavailable

_LOG_EVERY_SECONDS = 10
_SQLSTATE_DISK_FULL = "53100"

log = structlog.get_logger()


def disk_full() -> Unavailable:
    return Unavailable(
        "The database's disk is full, so nothing can be stored. Try again once ops have made room.",
        code="database_unavailable",
    )


def _is_disk_full(cause: BaseException) -> bool:
    return (
        getattr(cause, "sqlstate", None) == _SQLSTATE_DISK_FULL
        or getattr(cause, "sqlite_errorname", None) == "SQLITE_FULL"
    )


class FailureLog:
    def __init__(self, *, logs: bool) -> None:
        self.disk_full_since: float | None = None
        """On the monotonic clock. Stays set until `Database.probe_disk` finds room."""
        self.last_disk_full = -math.inf
        self._logs = logs
        self._logged_at: dict[type[BaseException], float] = {}

    def record(self, error: Exception) -> Unavailable:
        """Record a driver's or the pool's error, and return the one to raise in its place."""
        cause: BaseException = getattr(error, "orig", None) or error
        now = time.monotonic()
        if self._logs and now >= self._logged_at.get(type(cause), -math.inf) + _LOG_EVERY_SECONDS:
            self._logged_at[type(cause)] = now
            # Later lines can quote the row.
            log.error("a database operation failed", cause=str(cause).partition("\n")[0])
        if not _is_disk_full(cause):
            return Unavailable("The database is unavailable. Try again shortly.", code="database_unavailable")
        self.last_disk_full = now
        self.disk_full_since = self.disk_full_since or now
        return disk_full()
