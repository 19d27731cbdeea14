import asyncio

from skill_registry_server.core import time_slices


def test_a_crowd_gets_one_slice_between_two_steps_of_another_task(monkeypatch):
    now, seen, slices = [1.0], [], time_slices.TimeSlices()
    monkeypatch.setattr(time_slices, "monotonic", lambda: now[0])

    async def work():
        for _ in range(3):
            await slices.take()
            now[0] += 1

    async def watch():
        crowd = asyncio.gather(*(work() for _ in range(50)))
        while not crowd.done():
            before = now[0]
            await asyncio.sleep(0)
            seen.append(now[0] - before)

    asyncio.run(watch())
    assert (max(seen), sum(seen)) == (1, 150)
