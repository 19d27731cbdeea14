import asyncio
from collections import Counter
from contextlib import suppress

import pytest

from skill_registry_server.core.settings import MIB
from skill_registry_server.invoke import bulkhead
from skill_registry_server.invoke.bulkhead import Capacity, ConcurrencyLimiter
from skill_registry_server.invoke.errors import CallError


def fill(capacity, skill, caller, size=10):
    """How many calls are admitted before one is refused."""
    count = 0
    with suppress(CallError):
        while True:
            capacity.acquire(skill, caller, size)
            count += 1
    return count


@pytest.mark.parametrize("descriptors", [1024, 4096, 1_000_000])
def test_a_hanging_skill_leaves_room_for_other_skills_and_callers(descriptors):
    capacity = Capacity(descriptors)
    calls = [fill(capacity, "hangs", f"agent_{number}") for number in range(50)]
    assert calls[0] >= (1000 if descriptors > 1024 else 250)
    assert calls[1] > 0
    calls.append(fill(capacity, "other", "agent_0"))
    assert calls[-1] > 0
    assert fill(capacity, "third", "agent_1") > 0
    assert sum(calls) < min(descriptors / 2, bulkhead.MAX_CALLS)


def test_a_caller_that_floods_many_skills_leaves_room_for_another():
    capacity = Capacity(4096)
    for number in range(50):
        fill(capacity, f"skill_{number}", "flood")
    assert fill(capacity, "skill_1", "quiet") > 100


def test_large_arguments_take_more_room_and_give_it_back():
    capacity = Capacity(1_000_000)
    assert fill(capacity, "hangs", "agent", MIB) == 171
    for _ in range(171):
        capacity.release("hangs", "agent", MIB)
    assert fill(capacity, "hangs", "agent", MIB) == 171


class Calls:
    """Calls that keep their slots until they are ended, oldest first."""

    def __init__(self, size):
        self.limiter, self.running, self.tasks = ConcurrencyLimiter(size), [], []

    async def _call(self, name):
        await self.limiter.acquire(name)
        self.running.append(name)

    async def start(self, name, count=1):
        self.tasks += [asyncio.create_task(self._call(name)) for _ in range(count)]
        await self.settle()

    async def end(self, count=1):
        for _ in range(count):
            self.limiter.release(self.running.pop(0))
            await self.settle()

    async def settle(self):
        for _ in range(5):
            await asyncio.sleep(0)


def test_callers_that_flood_get_equal_shares():
    async def scenario():
        calls = Calls(6)
        for name, count in ("first", 200), ("second", 50), ("third", 20):
            await calls.start(name, count)
        assert calls.running == ["first"] * 6
        await calls.end(12)
        assert Counter(calls.running) == {"first": 2, "second": 2, "third": 2}

    asyncio.run(scenario())


def test_callers_take_turns_at_a_single_slot():
    async def scenario():
        calls, order = Calls(1), ""
        for name in "abc":
            await calls.start(name, 5)
        for _ in range(6):
            await calls.end()
            order += calls.running[0]
        assert Counter(order) == {"a": 2, "b": 2, "c": 2}

    asyncio.run(scenario())


def test_the_last_slot_is_kept_only_while_another_caller_is_recent(monkeypatch):
    async def scenario():
        calls = Calls(3)
        await calls.start("quiet")
        await calls.end()
        await calls.start("hangs", 10)
        await calls.start("quiet")
        assert calls.running == ["hangs", "hangs", "quiet"]
        monkeypatch.setattr(bulkhead, "_RECENT_SECONDS", -1)
        await calls.end(3)
        assert calls.running == ["hangs"] * 3

    asyncio.run(scenario())


def test_only_a_caller_with_its_share_is_refused_soon(monkeypatch):
    monkeypatch.setattr(bulkhead, "WAIT_SECONDS", 0)

    async def scenario():
        calls = Calls(2)
        await calls.start("hangs", 2)
        await calls.start("quiet")
        with pytest.raises(CallError, match="busy"):
            await calls.limiter.acquire("hangs")
        with pytest.raises(CallError, match="busy"):
            await calls.limiter.acquire("step", time_left=0)
        await calls.end()
        assert calls.running == ["hangs", "quiet"]

    asyncio.run(scenario())


@pytest.mark.parametrize("just_served", [False, True])
def test_a_cancelled_wait_loses_no_slot(just_served):
    async def scenario():
        calls = Calls(1)
        for name in "abc":
            await calls.start(name)
        calls.tasks[1].cancel()
        if not just_served:
            await calls.settle()
        await calls.end()
        await calls.settle()
        assert calls.running == ["c"]

    asyncio.run(scenario())
