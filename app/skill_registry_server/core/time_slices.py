"""Shares the event loop between calls and work that comes in crowds, such as a thousand agents listing at once."""

import asyncio
from time import monotonic

_SLICE_SECONDS = 0.002
_TASKS_PER_SLICE = 8


class TimeSlices:
    """However many tasks take turns, together they add one slice and one step to an iteration of the loop."""

    def __init__(self) -> None:
        self._queue = asyncio.Semaphore(_TASKS_PER_SLICE)
        self._slice_ends = 0.0
        self._iteration_has_slice = False

    async def take(self) -> None:
        """Call before each short step. It returns at once while the current slice lasts."""
        if monotonic() > self._slice_ends:
            async with self._queue:
                await asyncio.sleep(0)
                while not self._has_time():
                    await asyncio.sleep(0)

    def _has_time(self) -> bool:
        if self._iteration_has_slice:
            return monotonic() <= self._slice_ends
        self._iteration_has_slice, self._slice_ends = True, monotonic() + _SLICE_SECONDS
        asyncio.get_running_loop().call_soon(self._end_iteration)
        return True

    def _end_iteration(self) -> None:
        self._iteration_has_slice = False
