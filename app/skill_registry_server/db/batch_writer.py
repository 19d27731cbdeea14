"""Queues rows in memory and writes them in batches, off the request's path."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from itertools import islice
from typing import Generic, TypeVar

from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.core.background import log_failures
from skill_registry_server.db.database import Database

Item = TypeVar("Item")


class BatchWriter(ABC, Generic[Item]):
    """Writes each item in `_queue` exactly once, in order. A batch that fails stays queued."""

    def __init__(self, db: Database, name: str, batch_size: int, interval_seconds: float) -> None:
        self._db, self._name, self._batch_size, self._interval = db, name, batch_size, interval_seconds
        self._queue: deque[Item] = deque()
        self._written = 0
        self._in_doubt = 0
        """How many items were in a batch that failed, and so may have been committed all the same."""
        self._flushing = asyncio.Lock()

    @abstractmethod
    async def _store(self, session: AsyncSession, batch: list[Item]) -> None: ...

    @abstractmethod
    async def _is_stored(self, session: AsyncSession, item: Item) -> bool: ...

    def _dequeue(self, batch: list[Item]) -> None:
        for _ in batch:
            self._queue.popleft()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self._interval)
            await self.try_to_flush()

    async def try_to_flush(self) -> None:
        with log_failures(self._name):
            await self.flush()

    async def flush(self) -> None:
        """Writes everything queued so far. Callers that wait together share a transaction."""
        target = self._written + len(self._queue)
        async with self._flushing:
            while self._written < target:
                batch = list(islice(self._queue, self._in_doubt or self._batch_size))
                is_retry, self._in_doubt = self._in_doubt > 0, len(batch)
                async with self._db.transaction() as session:
                    if not (is_retry and await self._is_stored(session, batch[0])):
                        await self._store(session, batch)
                self._in_doubt = 0
                self._written += len(batch)
                self._dequeue(batch)
