"""Limits one skill's concurrent calls and retries on a worker, so that a failing skill starves no other."""

import asyncio

from skill_registry_server.invoke.errors import CallError

WAIT_SECONDS = 1
"""A burst waits this long for a slot before it is rejected."""
_WAITERS_PER_SLOT = 10


class ConcurrencyLimiter:
    def __init__(self, size: int) -> None:
        self._free = asyncio.Semaphore(size)
        self._queue_room = size * _WAITERS_PER_SLOT

    async def acquire(self) -> None:
        if not self._free.locked():
            await self._free.acquire()
            return
        self._queue_room -= 1
        try:
            async with asyncio.timeout(WAIT_SECONDS if self._queue_room >= 0 else 0):
                await self._free.acquire()
        except TimeoutError:
            message = "The skill is busy with other calls, so nothing was sent. Try again shortly."
            raise CallError("overloaded", message, retry_after=1) from None
        finally:
            self._queue_room += 1

    def release(self) -> None:
        self._free.release()


class RetryBudget:
    """Limits retries to a fifth of a skill's calls, plus a small reserve, so that they cannot swamp it."""

    RESERVE = 10.0

    def __init__(self) -> None:
        self._balance = self.RESERVE

    def deposit(self) -> None:
        if self._balance < self.RESERVE:
            self._balance += 0.2

    def withdraw(self) -> bool:
        if self._balance < 1:
            return False
        self._balance -= 1
        return True
