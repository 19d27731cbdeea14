"""Shares a worker, and each skill's cap, among callers, so that a flood or a hanging skill starves no other."""

import asyncio
import math
import time
from collections import OrderedDict, deque
from dataclasses import dataclass, field

from skill_registry_server.core.settings import MIB
from skill_registry_server.invoke.errors import CallError

MAX_CALLS = 10_000
MAX_ARGUMENT_BYTES = 256 * MIB
"""These two bound the memory of a worker's calls, running or waiting."""
WAIT_SECONDS = 1
"""How long a call waits for a slot if its caller already has its share."""
MAX_WAIT_SECONDS = 30
"""How long it waits otherwise."""
_RECENT_SECONDS = 600
_OTHER_DESCRIPTORS = 128


class Capacity:
    """A worker's room for calls, counted in bytes. A call takes its arguments' size, or a minimum.

    A skill or a caller may hold four times what is still free, and one caller on one skill twice. So either
    can have most of an idle worker, and yet leaves room for the next.
    """

    def __init__(self, descriptors: int) -> None:
        calls = min(max((descriptors - _OTHER_DESCRIPTORS) // 2, 1), MAX_CALLS)
        self._minimum = MAX_ARGUMENT_BYTES // calls
        self._free = MAX_ARGUMENT_BYTES
        self._held: dict[tuple[str | None, str | None], int] = {}

    def acquire(self, skill: str, caller: str, size: int) -> None:
        held, free = self._held.get, self._free
        if (
            held((skill, caller), 0) >= 2 * free
            or held((skill, None), 0) >= 4 * free
            or held((None, caller), 0) >= 4 * free
        ):
            raise _overloaded("Too many calls are in progress")
        self._add(skill, caller, max(size, self._minimum))

    def release(self, skill: str, caller: str, size: int) -> None:
        self._add(skill, caller, -max(size, self._minimum))

    def _add(self, skill: str, caller: str, amount: int) -> None:
        self._free -= amount
        held = self._held
        for holder in (skill, caller), (skill, None), (None, caller):
            if total := held.pop(holder, 0) + amount:
                held[holder] = total


@dataclass(slots=True)
class _Caller:
    running: int = 0
    waiting: deque[asyncio.Future[None]] = field(default_factory=deque)


class ConcurrencyLimiter:
    """The slots of a skill that sets `max_concurrency`. A free one goes to the caller that holds the fewest.

    Running calls may hang, so the last slot is kept for a recent caller that holds none.
    """

    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._callers: dict[str, _Caller] = {}
        """Those with calls running or waiting, the least recently served first."""
        self._left_at: OrderedDict[str, float] = OrderedDict()
        """When each of the other recent callers was last here, oldest first."""

    async def acquire(self, name: str, time_left: float = math.inf) -> bool:
        """Take a slot, and return whether that meant waiting."""
        self._left_at.pop(name, None)
        caller = self._callers.setdefault(name, _Caller())
        within_share = (caller.running + len(caller.waiting)) * len(self._callers) < self._size
        caller.waiting.append(turn := asyncio.get_running_loop().create_future())
        self._hand_out()
        if turn.done():
            return False
        # A caller that is alone waits only for its own calls, so it has its share.
        seconds = MAX_WAIT_SECONDS if within_share and len(self._callers) > 1 else WAIT_SECONDS
        try:
            await asyncio.wait([turn], timeout=min(seconds, time_left))
        except asyncio.CancelledError:
            self._give_up(name, turn)
            raise
        if not turn.done():
            self._give_up(name, turn)
            raise _overloaded("The skill is busy with other calls")
        return True

    def release(self, name: str) -> None:
        self._free += 1
        self._callers[name].running -= 1
        self._leave_if_idle(name)
        self._hand_out()

    def _give_up(self, name: str, turn: asyncio.Future[None]) -> None:
        if turn.done():
            self.release(name)
        else:
            self._callers[name].waiting.remove(turn)
            self._leave_if_idle(name)

    def _leave_if_idle(self, name: str) -> None:
        caller = self._callers[name]
        if not (caller.running or caller.waiting):
            del self._callers[name]
            self._left_at[name] = time.monotonic()

    def _hand_out(self) -> None:
        while self._free and (waiting := [name for name, each in self._callers.items() if each.waiting]):
            name = min(waiting, key=lambda name: self._callers[name].running)
            if self._free == 1 and self._callers[name].running and self._expects_others():
                return
            caller = self._callers[name] = self._callers.pop(name)
            self._free -= 1
            caller.running += 1
            caller.waiting.popleft().set_result(None)

    def _expects_others(self) -> bool:
        while self._left_at and next(iter(self._left_at.values())) < time.monotonic() - _RECENT_SECONDS:
            self._left_at.popitem(last=False)
        return bool(self._left_at)


def _overloaded(cause: str) -> CallError:
    return CallError("overloaded", f"{cause}, so nothing was sent. Try again shortly.", retry_after=1)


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
