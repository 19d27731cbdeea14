"""A grant's rate limit, counted in the database so that it is exact across replicas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from cachetools import LRUCache

from skill_registry_server.db.database import Database
from skill_registry_server.db.statements import Query, Rows, for_rows
from skill_registry_server.db.tables.calls import RateWindowRow
from skill_registry_server.invoke.call import BoundCall
from skill_registry_server.invoke.errors import CallError

_MAX_REMEMBERED = 100_000
WindowKey = tuple[str, str]
"""The caller, and the grant's id. A grant that changes has a new id, and so a new window."""


@dataclass(slots=True)
class Window:
    """One caller's use of one limit, as a batch of calls sees it. It starts with its first call."""

    limit: int
    seconds: float
    resets_at: float
    requested: int = 0
    admitted: int = 0
    used_before: int = 0

    @property
    def is_used_up(self) -> bool:
        return self.used_before + self.admitted >= self.limit

    def error(self, now: float) -> CallError:
        message = f"The limit of {self.limit} calls in {self.seconds:g} s is used up. Try again later."
        return CallError("rate_limited", message, retry_after=self.resets_at - now)


class RateLimits:
    """A batch counts all its calls with one statement, and then takes back those that it rejects."""

    def __init__(self, db: Database) -> None:
        self._clock = db.clock
        self._used_up: LRUCache[WindowKey, Window] = LRUCache(_MAX_REMEMBERED)
        insert = db.dialect.insert_rows(RateWindowRow)
        has_ended = (RateWindowRow.resets_at <= sa.bindparam("now")) | (RateWindowRow.calls == 0)
        self._add = insert.on_conflict_do_update(
            index_elements=["caller", "grant_id"],
            set_={
                "calls": insert.excluded.calls + sa.case((has_ended, 0), else_=RateWindowRow.calls),
                "resets_at": sa.case((has_ended, insert.excluded.resets_at), else_=RateWindowRow.resets_at),
            },
        ).returning(*RateWindowRow.__table__.columns)

    def raise_if_used_up(self, bound: BoundCall) -> None:
        """Rejects, with no query, a call under a limit that this worker has seen used up."""
        for grant in bound.access.grants:
            if (key := (bound.call.caller.name, grant.id)) in self._used_up:
                if (window := self._used_up[key]).resets_at > (now := self._clock.time()):
                    raise window.error(now)
                del self._used_up[key]

    def request(self, bound: BoundCall, windows: dict[WindowKey, Window], now: float) -> list[Window]:
        """Adds the call to a batch's windows, and returns those of the grants that cover it."""
        own = []
        for grant in bound.access.grants:
            if limit := grant.rate_limit:
                if not (window := windows.get(key := (bound.call.caller.name, grant.id))):
                    window = windows[key] = Window(limit.calls, limit.per_seconds, now + limit.per_seconds)
                window.requested += 1
                own.append(window)
        return own

    def count(self, windows: Mapping[WindowKey, Window], now: float) -> Query | None:
        """Counts every requested call. Its rows go to `read_counts`."""
        return self._adding([(key, window, window.requested) for key, window in windows.items()], now)

    def read_counts(self, windows: Mapping[WindowKey, Window], rows: Rows) -> None:
        for caller, grant_id, calls, resets_at in rows:
            window = windows[caller, grant_id]
            window.used_before, window.resets_at = calls - window.requested, resets_at

    def uncount_rejected(self, windows: Mapping[WindowKey, Window], now: float) -> Query | None:
        return self._adding(
            [(key, each, each.admitted - each.requested) for key, each in windows.items()], now
        )

    def remember(self, windows: Mapping[WindowKey, Window]) -> None:
        """Notes the windows that are used up. A committed count never falls, so they stay so until they end."""
        self._used_up.update((key, window) for key, window in windows.items() if window.is_used_up)

    def _adding(self, counts: Sequence[tuple[WindowKey, Window, int]], now: float) -> Query | None:
        # In one order, so that workers do not deadlock.
        rows = [
            {"caller": caller, "grant_id": grant_id, "calls": calls, "resets_at": window.resets_at}
            for (caller, grant_id), window, calls in sorted(counts)
            if calls
        ]
        return for_rows(self._add, rows, now=now)
