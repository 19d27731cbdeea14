"""Records what search and route decided, in batches, off the request's path."""

from typing import Any

import sqlalchemy as sa
import structlog
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.calls.totals import count_decisions
from skill_registry_server.core.ids import new_id
from skill_registry_server.db.batch_writer import BatchWriter
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.search import DecisionRow
from skill_registry_server.masking.masker import mask_text

FLUSH_SECONDS = 0.2
MAX_WAITING = 5_000

log = structlog.get_logger()


class DecisionLog(BatchWriter[dict[str, Any]]):
    def __init__(self, db: Database, *, keep_text: bool) -> None:
        super().__init__(db, "decision log", batch_size=200, interval_seconds=FLUSH_SECONDS)
        self._keep_text = keep_text
        self._dropped = 0

    def add(self, *, query: str, intent: str | None, **columns: Any) -> str:
        """Queues a decision and returns its id. It is dropped if `MAX_WAITING` are queued already."""
        at = self._db.clock.now()
        row = {"id": new_id(at.timestamp()), "at": at, "query": None, "intent": None, **columns}
        if self._keep_text:
            row |= {"query": mask_text(query), "intent": intent and mask_text(intent)}
        if len(self._queue) < MAX_WAITING:
            self._queue.append(row)
        else:
            self._dropped += 1
        return str(row["id"])

    async def _store(self, session: AsyncSession, batch: list[dict[str, Any]]) -> None:
        await (await session.connection()).execute(sa.insert(DecisionRow), batch)
        await count_decisions(session, batch)
        if self._dropped:
            log.warning("decisions were not recorded: the database was behind", decisions=self._dropped)
            self._dropped = 0

    async def _is_stored(self, session: AsyncSession, item: dict[str, Any]) -> bool:
        return await session.get(DecisionRow, item["id"]) is not None
