"""How much each skill is used, for ordering lists."""

from contextlib import suppress

import sqlalchemy as sa

from skill_registry_server.core.errors import Unavailable
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import UsageRow

CACHE_SECONDS = 10
_MOST_USED = (
    sa.select(UsageRow.key).group_by(UsageRow.key).order_by(sa.func.sum(UsageRow.calls).desc(), UsageRow.key)
)


class Popularity:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._keys: tuple[str, ...] = ()
        self._read_at = 0.0

    async def most_used(self) -> tuple[str, ...]:
        """The keys of the skills ever called, most called first. If the database is down, the last known."""
        if (now := self._db.clock.time()) > self._read_at + CACHE_SECONDS:
            self._read_at = now
            with suppress(Unavailable):
                self._keys = tuple(await self._db.scalars(_MOST_USED))
        return self._keys
