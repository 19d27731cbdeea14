"""Records what search and route decided, in batches, off the request's path."""

import asyncio
from collections import deque
from itertools import islice
from typing import Any

import structlog

from skill_registry_server.calls.totals import count_decisions
from skill_registry_server.core.background import logged
from skill_registry_server.core.ids import new_id
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.search import DecisionRow
from skill_registry_server.masking.masker import mask_text

FLUSH_SECONDS = 0.2
MAX_WAITING = 5_000
_BATCH = 200

log = structlog.get_logger()


class DecisionLog:
    def __init__(self, db: Database, *, keep_text: bool) -> None:
        self._db = db
        self._keep_text = keep_text
        self._waiting: deque[dict[str, Any]] = deque()
        self._dropped = 0
        self._flushing = asyncio.Lock()

    def add(self, *, query: str, intent: str | None, **columns: Any) -> str:
        """Gives the decision's id. While the database is away, those past `MAX_WAITING` are not kept."""
        at = self._db.clock.now()
        row = {"id": new_id(at.timestamp()), "at": at, "query": None, "intent": None, **columns}
        if self._keep_text:
            row |= {"query": mask_text(query), "intent": intent and mask_text(intent)}
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append(row)
        else:
            self._dropped += 1
        return str(row["id"])

    async def run(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            await self.try_to_flush()

    async def try_to_flush(self) -> None:
        with logged("decision log"):
            await self.flush()

    async def flush(self) -> None:
        """Writes everything added so far."""
        async with self._flushing:
            for _ in range(0, len(self._waiting), _BATCH):
                batch = list(islice(self._waiting, _BATCH))
                async with self._db.transaction() as session:
                    # A batch that seemed to fail may have been committed all the same.
                    insert = self._db.dialect.insert(DecisionRow).on_conflict_do_nothing()
                    connection = await session.connection()
                    stored = set(await connection.scalars(insert.returning(DecisionRow.id), batch))
                    await count_decisions(session, [row for row in batch if row["id"] in stored])
                for _ in batch:
                    self._waiting.popleft()
        if self._dropped:
            log.warning("decisions were not recorded: the database was behind", decisions=self._dropped)
            self._dropped = 0
