"""Runs work that grows with its input, so that it holds up neither the event loop nor other callers."""

import asyncio
import heapq
import io
import itertools
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import lru_cache, partial
from time import perf_counter, thread_time
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

INLINE_COST = 4 * 1024
THREAD_COST = 128 * 1024
LARGE_COST = THREAD_COST + 1
"""For work whose size is not known beforehand."""
PYTHON_COST = 16
"""What a byte costs when Python code goes over it, as in masking or reading YAML."""
_BRIEF_SECONDS = 0.002
_MAX_PAUSE_SECONDS = 0.05
_MAX_TURN_SECONDS = 0.25

_numbers = itertools.count()
_request = ContextVar("request", default=("", 0))


def charge_to(caller: str) -> None:
    """Name the caller whose turns the current request uses."""
    _request.set((caller, next(_numbers)))


class FairLock:
    """A lock that goes round the callers. Each caller's oldest request goes first, so that few are half done."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[tuple[int, int, asyncio.Future[None]]]] = {}
        self._running: set[str] = set()
        self._holder: str | None = None

    async def __aenter__(self) -> None:
        await self.acquire()

    async def __aexit__(self, *_: object) -> None:
        self.release(_request.get()[0])

    async def acquire(self) -> str:
        """Wait for a turn, and return the caller that now has it."""
        caller, age = _request.get()
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting.setdefault(caller, []), (age, next(_numbers), turn))
        self._start_next()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release(caller)
            raise
        return caller

    def release(self, caller: str) -> None:
        self._running.remove(caller)
        if caller in self._waiting:
            self._waiting[caller] = self._waiting.pop(caller)
        self.let_others_start(caller)

    def let_others_start(self, caller: str) -> None:
        """Pass the turn on. The caller's own work still waits for `release`."""
        if self._holder == caller:
            self._holder = None
        self._start_next()

    def _start_next(self) -> None:
        while self._holder is None:
            caller = next((each for each in self._waiting if each not in self._running), None)
            if caller is None:
                return
            *_, turn = heapq.heappop(self._waiting[caller])
            if not self._waiting[caller]:
                del self._waiting[caller]
            if not turn.cancelled():
                turn.set_result(None)
                self._running.add(caller)
                self._holder = caller


@lru_cache(maxsize=32)
def _lock(loop: asyncio.AbstractEventLoop, in_thread: bool) -> FairLock:
    return FairLock()


class _Allowance:
    """Lets work skip its turn while such work takes less than half of the time, since turns cost time too."""

    def __init__(self) -> None:
        self.next_at = 0.0

    def spend(self, seconds: float) -> None:
        now = perf_counter()
        start = max(self.next_at, now - seconds - _BRIEF_SECONDS)
        self.next_at = min(start + 2 * seconds, now + _MAX_PAUSE_SECONDS)


_allowance = _Allowance()


async def offload(cost: int, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Run `work`: at once if it is small or there is time for it, or else in its caller's turn.

    Large work always takes a turn, and a thread. `cost` is the number of bytes of JSON that would take as long
    to decode.
    """
    if cost <= INLINE_COST:
        return work(*arguments)
    if cost > THREAD_COST:
        return await _in_thread(partial(work, *arguments))
    if (started := perf_counter()) < _allowance.next_at:
        return await _on_loop(partial(work, *arguments))
    try:
        return work(*arguments)
    finally:
        _allowance.spend(perf_counter() - started)


async def _on_loop(work: Callable[[], Result]) -> Result:
    lock = _lock(asyncio.get_running_loop(), False)
    caller = await lock.acquire()
    started = thread_time()
    try:
        return work()
    finally:
        _end_turn(lock, caller, thread_time() - started)


async def _in_thread(work: Callable[[], Result]) -> Result:
    loop = asyncio.get_running_loop()
    lock = _lock(loop, True)
    caller = await lock.acquire()
    started, overdue = perf_counter(), loop.call_later(_MAX_TURN_SECONDS, lock.let_others_start, caller)

    def finish(job: asyncio.Future[Result]) -> None:
        overdue.cancel()
        _end_turn(lock, caller, perf_counter() - started)
        if not job.cancelled():
            job.exception()  # Or it would be logged if nobody waits, and its message may quote a secret.

    # A thread cannot be stopped, so the turn lasts as long as the work even if the request is cancelled.
    job = loop.run_in_executor(None, copy_context().run, work)
    job.add_done_callback(finish)
    return await asyncio.shield(job)


def _end_turn(lock: FairLock, caller: str, spent: float) -> None:
    # A call into C holds the GIL even in a thread, so the loop gets a pause in which to catch up.
    pause = min(spent, _MAX_PAUSE_SECONDS) if spent > _BRIEF_SECONDS else 0
    _allowance.spend(spent)
    asyncio.get_running_loop().call_later(pause, lock.release, caller)


async def append(body: io.BytesIO, chunk: bytes) -> int:
    """Add a chunk to a body that is arriving, and return its size. Large bodies take turns to grow."""
    if body.tell() > THREAD_COST:
        await _on_loop(partial(body.write, chunk))
    else:
        body.write(chunk)
    return body.tell()
