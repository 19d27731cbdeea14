"""Writes call records in batches, so that a read call makes no query of its own."""

import asyncio
from collections import deque
from contextlib import suppress
from itertools import islice

import sqlalchemy as sa
import structlog
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.calls.record import COLUMNS, CallRecord
from skill_registry_server.calls.totals import count_calls
from skill_registry_server.calls.usage import REAL_TRAFFIC, usage_statement
from skill_registry_server.core import jsontext
from skill_registry_server.core.background import logged
from skill_registry_server.core.errors import Unavailable
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import ApprovalRow, CallRow, IdempotencyRow

FLUSH_SECONDS = 0.1
MAX_BUFFER_BYTES = 64 * 1024 * 1024
_BATCH = 1000
# A call whose commit was in doubt may never have had its key, and a repeat may hold it by now.
_ITS_OWN_KEY = (IdempotencyRow.digest == sa.bindparam("key_digest")) & (
    IdempotencyRow.invocation_id == sa.bindparam("call")
)
_STORE_ANSWER = sa.update(IdempotencyRow).where(_ITS_OWN_KEY).values(sealed_answer=sa.bindparam("answer"))
_GIVE_KEY_BACK = sa.delete(IdempotencyRow).where(_ITS_OWN_KEY)
_GIVE_APPROVALS_BACK = (
    sa.update(ApprovalRow)
    .where(ApprovalRow.id.in_(sa.bindparam("ids", expanding=True)))
    .values(status="approved")
)

log = structlog.get_logger()


class CallLog:
    def __init__(
        self, db: Database, max_bytes: int = MAX_BUFFER_BYTES, *, keeps_payloads: bool = True
    ) -> None:
        self.keeps_payloads = keeps_payloads
        self.max_bytes = max_bytes
        self._db = db
        self._add_usage = usage_statement(db)
        self._waiting: deque[CallRecord] = deque()
        self._bytes = 0
        self._payloads_dropped = False
        self._in_doubt = 0
        """How many records were in a batch that failed, and so may have been committed all the same."""
        self._flushing = asyncio.Lock()

    @property
    def is_full(self) -> bool:
        return self._bytes >= self.max_bytes

    def add(self, record: CallRecord) -> None:
        if self._payloads_dropped:
            record.drop_payloads()
        self._waiting.append(record)
        self._bytes += record.size
        if self._bytes >= self.max_bytes and not self._payloads_dropped:
            log.warning("the call log is behind; keeping records without their payloads")
            self._payloads_dropped = True
            for waiting in self._waiting:
                waiting.drop_payloads()
            self._bytes = sum(waiting.size for waiting in self._waiting)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            with logged("call log"):
                await self.flush()

    async def flush(self) -> None:
        """Writes everything added so far. Callers that wait together share a transaction."""
        if not self._waiting:
            return
        last = self._waiting[-1]
        async with self._flushing:
            while not last.is_written:
                await self._write_batch()

    async def close(self) -> None:
        """Gives a database that is restarting a little time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(10):
                while self._waiting:
                    try:
                        await self.flush()
                    except Unavailable:
                        await asyncio.sleep(0.5)
        if self._waiting:
            log.error("call records were lost: the database is away", records=len(self._waiting))

    async def _write_batch(self) -> None:
        batch = list(islice(self._waiting, self._in_doubt or _BATCH))
        repeat = self._in_doubt > 0
        self._in_doubt = len(batch)
        async with self._db.transaction() as session:
            if not (repeat and await _is_stored(session, batch[0])):
                await self._store(session, batch)
        self._in_doubt = 0
        for record in batch:
            record.is_written = True
            self._bytes -= self._waiting.popleft().size
        if self._bytes < self.max_bytes / 2 and len(self._waiting) < _BATCH:
            self._payloads_dropped = False

    async def _store(self, session: AsyncSession, batch: list[CallRecord]) -> None:
        connection = await session.connection()
        if replaced := [record.id for record in batch if record.has_row]:
            take = sa.delete(CallRow).where(CallRow.id.in_(replaced)).returning(CallRow.id)
            # A call whose row was never committed did not use its approval, and a repeat may have by now.
            committed = set(await connection.scalars(take))
            if unused := [r.unused_approval for r in batch if r.unused_approval and r.id in committed]:
                await connection.execute(_GIVE_APPROVALS_BACK, {"ids": unused})
        await self._db.dialect.copy(session, CallRow, COLUMNS, [record.row() for record in batch])

        keys = [
            {"key_digest": record.idempotency_digest, "call": record.id, "answer": record.sealed_answer}
            for record in batch
            if record.idempotency_digest
        ]
        if answered := [key for key in keys if key["answer"]]:
            await connection.execute(_STORE_ANSWER, answered)
        if given_back := [key for key in keys if not key["answer"]]:
            await connection.execute(_GIVE_KEY_BACK, given_back)
        if used := [record.id for record in batch if record.version and record.source in REAL_TRAFFIC]:
            await connection.execute(self._add_usage, {"ids": jsontext.dumps(used)})
        await count_calls(session, batch)


async def _is_stored(session: AsyncSession, record: CallRecord) -> bool:
    return await session.scalar(sa.select(CallRow.duration_ms).where(CallRow.id == record.id)) is not None
