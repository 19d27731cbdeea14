"""Lets concurrent calls share one round trip to the database, and one commit."""

import asyncio
import time
from bisect import bisect
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Generic, NamedTuple, TypeVar

from skill_registry_server.core.background import Tasks
from skill_registry_server.core.errors import Unavailable
from skill_registry_server.db.statements import LockTimeout

MAX_BATCH = 256
MAX_BATCH_BYTES = 1024 * 1024
LARGE_BYTES = 64 * 1024
"""A larger item goes to its caller's own queue, so that other callers do not wait while it is stored."""
WAIT_SECONDS = 10.0
"""How long an item may wait for its turn, and for locks."""
Item = TypeVar("Item")
Result = TypeVar("Result")


class _Entry(NamedTuple):
    item: Any
    caller: str
    size: int
    deadline: float
    future: asyncio.Future[Any]

    def finish(self, result: Any) -> None:
        if not self.future.done():
            (self.future.set_exception if isinstance(result, Exception) else self.future.set_result)(result)


@dataclass(slots=True)
class _Queue:
    arrived: list[_Entry] = field(default_factory=list)
    batches: deque[list[_Entry]] = field(default_factory=deque)


class GroupCommit(Generic[Item, Result]):
    """Runs one batch at a time. What arrives meanwhile is the next batch, so nothing waits for a timer.

    `run` returns a result or an error for each item. If it raises anything but an outage, it must have
    committed nothing. Each caller in that batch then gets a queue of its own, where batches are halved
    until the item with the bad or locked row is alone.
    """

    def __init__(
        self, run: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]], tasks: Tasks
    ) -> None:
        self._run = run
        self._tasks = tasks
        self._queues: dict[str | None, _Queue] = {}
        """Those that have work: the shared one under None, and the others by caller."""

    def submit(self, item: Item, caller: str, size: int = 0) -> asyncio.Future[Result]:
        entry = _Entry(item, caller, size, time.monotonic() + WAIT_SECONDS, asyncio.Future())
        self._queue(caller if size > LARGE_BYTES or caller in self._queues else None).arrived.append(entry)
        return entry.future

    def _queue(self, caller: str | None) -> _Queue:
        if caller not in self._queues:
            self._queues[caller] = _Queue()
            self._tasks.spawn(self._drain(caller))
        return self._queues[caller]

    async def _drain(self, caller: str | None) -> None:
        queue = self._queues[caller]
        try:
            while queue.arrived or queue.batches:
                if queue.arrived:
                    totals = list(accumulate(entry.size for entry in queue.arrived[:MAX_BATCH]))
                    count = bisect(totals, MAX_BATCH_BYTES) or 1
                    queue.batches.append(queue.arrived[:count])
                    del queue.arrived[:count]
                batch, now = queue.batches.popleft(), time.monotonic()
                while batch and batch[0].deadline < now:
                    batch.pop(0).finish(LockTimeout())
                if batch:
                    await self._try(batch, is_shared=caller is None)
        finally:
            del self._queues[caller]

    async def _try(self, batch: list[_Entry], is_shared: bool) -> None:
        try:
            results = await self._run([entry.item for entry in batch])
        except Exception as error:
            is_outage = isinstance(error, Unavailable) and not isinstance(error, LockTimeout)
            is_bad_row = len(batch) == 1 and not isinstance(error, Unavailable)
            if not (is_outage or is_bad_row):
                for part in _by_caller(batch) if is_shared else _halves(batch):
                    self._queue(part[0].caller).batches.append(part)
                return
            results = [error] * len(batch)
        for entry, result in zip(batch, results, strict=True):
            entry.finish(result)


def _by_caller(batch: list[_Entry]) -> list[list[_Entry]]:
    parts = defaultdict(list)
    for entry in batch:
        parts[entry.caller].append(entry)
    return list(parts.values())


def _halves(batch: list[_Entry]) -> list[list[_Entry]]:
    middle = len(batch) // 2
    return [half for half in (batch[:middle], batch[middle:]) if half]
