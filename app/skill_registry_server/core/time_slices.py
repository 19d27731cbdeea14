"""Shares the event loop between calls and work that comes in crowds, such as a thousand agents listing at once."""

import asyncio
from time import monotonic

_SLICE_SECONDS = 0.002
_TASKS_PER_SLICE = 8
_CROWD = 40
"""While this many tasks wait, a rest follows each slice. The loop accepts only one connection in an iteration,
so without rests a new caller would wait a slice for each connection ahead of it."""


class TimeSlices:
    """However many tasks take turns, together they add one slice and one step to an iteration of the loop."""

    def __init__(self) -> None:
        self._queue = asyncio.Semaphore(_TASKS_PER_SLICE)
        self._waiting = 0
        self._slice_ends = 0.0
        self._may_start = True

    async def take(self) -> None:
        """Call before each short step. It returns at once while the current slice lasts."""
        if monotonic() <= self._slice_ends:
            return
        self._waiting += 1
        try:
            async with self._queue:
                await asyncio.sleep(0)
                while not self._has_time():
                    await asyncio.sleep(0)
        finally:
            self._waiting -= 1

    def _has_time(self) -> bool:
        if not self._may_start:
            return monotonic() <= self._slice_ends
        self._may_start, self._slice_ends = False, monotonic() + _SLICE_SECONDS
        asyncio.get_running_loop().call_soon(self._rest)
        return True

    def _rest(self) -> None:
        if self._waiting < _CROWD:
            self._allow_next()
        else:
            asyncio.get_running_loop().call_later(_SLICE_SECONDS, self._allow_next)

    def _allow_next(self) -> None:
        self._may_start = True
