"""Caps the calls that one skill may have in flight on a worker, so that a hanging one starves no other."""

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
