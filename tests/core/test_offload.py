import asyncio
import math
import threading
from types import SimpleNamespace

import pytest

from skill_registry_server.core import offload as module
from skill_registry_server.core.offload import INLINE_COST, THREAD_COST, FairLock, charge_to, offload

pytestmark = pytest.mark.anyio
MEDIUM, LARGE = INLINE_COST + 1, THREAD_COST + 1


@pytest.fixture(autouse=True)
def busy_worker(monkeypatch):
    monkeypatch.setattr(module, "_allowance", SimpleNamespace(next_at=math.inf, spend=lambda _: None))


def request(caller, *steps, cost=MEDIUM):
    async def run():
        charge_to(caller)
        for step in steps:
            await offload(cost, step)

    return asyncio.create_task(run())


async def test_only_large_work_leaves_the_loops_thread():
    threads = [await offload(cost, threading.get_ident) for cost in (1, MEDIUM, LARGE)]
    assert [thread == threading.get_ident() for thread in threads] == [True, True, False]


@pytest.mark.parametrize("cost", [MEDIUM, LARGE])
async def test_a_caller_waits_for_one_step_of_another_however_many_are_queued(cost):
    order = []
    busy = [request("busy", lambda: order.append("busy"), cost=cost) for _ in range(20)]
    await asyncio.gather(*busy, request("other", lambda: order.append("other"), cost=cost))
    assert order == ["busy", "other", *["busy"] * 19]


async def test_the_loop_runs_between_steps_and_the_oldest_request_finishes_first():
    order, loop = [], asyncio.get_running_loop()

    def step(name):
        return lambda: (order.append(name), loop.call_soon(order.append, "-"))

    await asyncio.gather(*(request("busy", step(name), step(name)) for name in "abc"))
    assert "".join(order) == "a-a-b-b-c-c-"


async def test_work_skips_its_turn_only_while_it_takes_less_than_half_of_the_time(monkeypatch):
    now, order, loop = 100.0, [], asyncio.get_running_loop()
    for clock in "perf_counter", "thread_time":
        monkeypatch.setattr(module, clock, lambda: now)
    monkeypatch.setattr(module, "_allowance", module._Allowance())

    def step():
        nonlocal now
        now += 0.0015
        order.append("a")
        loop.call_soon(order.append, "-")

    await request("busy", *[step] * 5)
    assert "".join(order) == "aaa---a-a-"
    now += 1
    order.clear()
    await request("busy", step, step)
    assert "".join(order) == "aa--"


async def test_long_work_holds_up_only_its_own_caller():
    done, order = threading.Event(), []
    slow = request("busy", lambda: done.wait(20), cost=LARGE)
    behind = request("busy", lambda: order.append("busy"), cost=LARGE)
    await request("other", lambda: order.append("other"), cost=LARGE)
    assert not slow.done()
    done.set()
    await asyncio.gather(slow, behind)
    assert order == ["other", "busy"]


async def test_a_turn_is_passed_on_after_an_error_or_a_cancellation():
    with pytest.raises(ZeroDivisionError):
        await offload(MEDIUM, divmod, 1, 0)
    assert await offload(MEDIUM, divmod, 7, 2) == (3, 1)

    lock = FairLock()
    async with lock:
        waiting, granted, last = (asyncio.create_task(lock.acquire()) for _ in range(3))
        await asyncio.sleep(0)
        waiting.cancel()
    granted.cancel()
    await asyncio.wait_for(last, 5)


async def test_a_thread_keeps_its_callers_turn_after_a_cancellation():
    started, done, order = threading.Event(), threading.Event(), []
    abandoned = request("busy", lambda: (started.set(), done.wait(20), order.append("abandoned")), cost=LARGE)
    await asyncio.to_thread(started.wait)
    abandoned.cancel()
    behind = request("busy", lambda: order.append("behind"), cost=LARGE)
    for _ in range(2):
        await request("other", lambda: order.append("other"), cost=LARGE)
    done.set()
    await behind
    assert order == ["other", "other", "abandoned", "behind"]
