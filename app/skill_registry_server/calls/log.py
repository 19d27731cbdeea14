"""Writes call records in batches, so that a read call makes no query of its own."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import sqlalchemy as sa
import structlog
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

from skill_registry_server.calls.record import COLUMNS, REAL_TRAFFIC, CallRecord
from skill_registry_server.calls.totals import count_calls
from skill_registry_server.calls.usage import usage_statement
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import Unavailable
from skill_registry_server.db.batch_writer import BatchWriter
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import CallRow

MAX_BUFFER_BYTES = 64 * 1024 * 1024
Settle = Callable[[AsyncConnection, list[CallRecord]], Awaitable[None]]
"""Gets a batch's records that have a `hold`, in the batch's transaction and before they are stored."""

log = structlog.get_logger()


class CallLog(BatchWriter[CallRecord]):
    def __init__(self, db: Database, settle: Settle) -> None:
        super().__init__(db, "call log", batch_size=1000, interval_seconds=0.1)
        self._settle = settle
        self._add_usage = usage_statement(db)
        self._bytes = 0
        self._payloads_dropped = False

    @property
    def is_full(self) -> bool:
        return self._bytes >= MAX_BUFFER_BYTES

    def add(self, record: CallRecord) -> None:
        if self._payloads_dropped:
            record.drop_payloads()
        self._queue.append(record)
        self._bytes += record.size
        if self._bytes >= MAX_BUFFER_BYTES and not self._payloads_dropped:
            log.warning("the call log is behind; keeping records without their payloads")
            self._payloads_dropped = True
            for queued in self._queue:
                queued.drop_payloads()
            self._bytes = sum(queued.size for queued in self._queue)

    async def close(self) -> None:
        """Writes what is left, waiting a little for a database that is restarting."""
        with suppress(TimeoutError):
            async with asyncio.timeout(10):
                while self._queue:
                    try:
                        await self.flush()
                    except Unavailable:
                        await asyncio.sleep(0.5)
        if self._queue:
            log.error("call records were lost: the database is unavailable", records=len(self._queue))

    async def _store(self, session: AsyncSession, batch: list[CallRecord]) -> None:
        connection = await session.connection()
        await self._settle(connection, [record for record in batch if record.hold])
        await self._db.dialect.copy(session, CallRow, COLUMNS, [record.row() for record in batch])
        if used := [record.id for record in batch if record.version and record.source in REAL_TRAFFIC]:
            await connection.execute(self._add_usage, {"ids": jsontext.dumps(used)})
        await count_calls(session, batch)

    async def _is_stored(self, session: AsyncSession, item: CallRecord) -> bool:
        # An `in_progress` row has no duration.
        return await session.scalar(sa.select(CallRow.duration_ms).where(CallRow.id == item.id)) is not None

    def _dequeue(self, batch: list[CallRecord]) -> None:
        super()._dequeue(batch)
        self._bytes -= sum(record.size for record in batch)
        if self._bytes < MAX_BUFFER_BYTES / 2 and len(self._queue) < self._batch_size:
            self._payloads_dropped = False
