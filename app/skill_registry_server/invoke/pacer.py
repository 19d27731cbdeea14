"""Keeps the turns of the event loop short under a flood of calls."""

import asyncio
from collections import deque

CALLS_PER_TURN = 32


class Pacer:
    """Lets a few calls return in each turn, in order, and so only a few new ones start in the next.

    That costs no throughput. A write needs some twenty turns, each of which would otherwise serve every reader.
    """

    def __init__(self) -> None:
        self._count = 0
        """The calls that return in this turn, and those that wait."""
        self._waiters: deque[asyncio.Future[None]] = deque()

    async def wait(self) -> None:
        if not self._count:
            asyncio.get_running_loop().call_soon(self._next_turn)
        self._count += 1
        if self._count > CALLS_PER_TURN:
            self._waiters.append(waiter := asyncio.Future[None]())
            await waiter

    def _next_turn(self) -> None:
        self._count = len(self._waiters)
        for _ in range(min(self._count, CALLS_PER_TURN)):
            if not (waiter := self._waiters.popleft()).done():
                waiter.set_result(None)
        if self._count:
            asyncio.get_running_loop().call_soon(self._next_turn)
