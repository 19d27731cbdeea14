"""Shares the event loop between calls and work that comes in crowds, such as a thousand agents listing at once."""

import asyncio
from time import monotonic

_SLICE_SECONDS = 0.001
_SLICES_PER_ITERATION = 4


class TimeSlices:
    """However many tasks take turns, together they add a few milliseconds to an iteration of the loop."""

    def __init__(self) -> None:
        self._queue = asyncio.Semaphore(_SLICES_PER_ITERATION)
        self._slice_ends = 0.0

    async def take(self) -> None:
        """Call before each short step. It returns at once while the current slice of time lasts."""
        if monotonic() > self._slice_ends:
            async with self._queue:
                await asyncio.sleep(0)
            self._slice_ends = monotonic() + _SLICE_SECONDS
