"""The golden cases, held in memory between publications."""

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.db.tables.search import CaseRow

# Cases never change, so these tell whether any were added or deleted. A revision alone can recur after a failover.
_STAMP = sa.select(sa.func.count(), sa.func.max(CaseRow.revision), sa.func.max(CaseRow.added_at))


class CaseCache:
    def __init__(self) -> None:
        self._stamp: tuple[object, ...] = ()
        self._rows: list[CaseRow] = []

    async def all(self, session: AsyncSession) -> list[CaseRow]:
        """Return every case. The database is checked once for each session, however long its batch."""
        if "cases" not in session.info:
            stamp = tuple((await session.execute(_STAMP)).one())
            if stamp != self._stamp:
                self._rows = list(await session.scalars(sa.select(CaseRow).order_by(CaseRow.id)))
                self._stamp = stamp
            session.info["cases"] = self._rows
        rows: list[CaseRow] = session.info["cases"]
        return rows
