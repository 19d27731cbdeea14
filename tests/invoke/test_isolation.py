import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from skill_registry_server.invoke.call import Call
from tests.support.servers import eventually
from tests.support.world import ok, refusal


def test_a_hanging_executor_fills_only_its_own_slots(world):
    url = world.executor.on("/hangs", world.executor.hang)
    world.publish("get_report", executor={"url": url, "max_concurrency": 2})
    world.publish()
    with ThreadPoolExecutor() as pool:
        hanging = [pool.submit(world.agent.invoke, "get_report") for _ in range(2)]
        eventually(lambda: len(world.executor.requests) == 2)
        assert refusal(world.agent.invoke("get_report")) == (503, "overloaded")
        ok(world.agent.invoke("order_status"))
        world.executor.released.set()
    assert [call.result().status_code for call in hanging] == [200, 200]
    ok(world.agent.invoke("get_report"))


@pytest.mark.parametrize("revoked", [False, True])
def test_another_caller_gets_the_next_slot_unless_it_has_lost_the_skill(world, revoked):
    url = world.executor.on("/hangs", world.executor.hang)
    world.publish("get_report", executor={"url": url, "max_concurrency": 1})
    other = world.principal("other", grants=[{"skills": "*"}])
    with ThreadPoolExecutor() as pool:
        pool.submit(world.agent.invoke, "get_report")
        eventually(lambda: world.executor.requests)
        waiting = pool.submit(other.invoke, "get_report")
        assert refusal(world.agent.invoke("get_report")) == (503, "overloaded")
        if revoked:
            world.grant("other")
        world.executor.released.set()
    assert (waiting.result().status_code, len(world.executor.requests)) == ((404, 1) if revoked else (200, 2))


def test_time_spent_waiting_for_input_does_not_shorten_a_wait_for_a_slot(world):
    world.publish(executor=world.manifest()["executor"] | {"max_concurrency": 1})
    registry = world.server.registry
    caller = registry.catalog.directory.authenticate(world.agent.token)

    async def step():
        call = Call(caller, "order_status")
        call.channel._paused_for = 60
        call.deadline = call.channel.time() + 30
        return (await registry.invoker.invoke(call)).code

    async def both():
        return await asyncio.gather(step(), step())

    assert world.server.run(both()) == ["ok", "ok"]


def test_a_rate_limit_is_exact_across_replicas(start):
    first = start()
    second = start(clock=first.server.clock)
    first.publish()
    limited = {"skills": "order_*", "rate_limit": {"calls": 10, "per_seconds": 600}}
    bot = first.principal("bot", grants=[{"skills": "*"}, limited])
    bots = [bot, second.client(token=bot.token)]
    assert bot.invoke("order_status", {"wrong": 1}).status_code == 422
    with ThreadPoolExecutor(10) as pool:
        statuses = Counter(pool.map(lambda each: each.invoke("order_status").status_code, bots * 15))
    assert statuses == {200: 10, 429: 20}
    assert 500 < int(bot.invoke("order_status").headers["Retry-After"]) <= 600
    first.server.clock.advance(600)
    ok(bots[1].invoke("order_status"))
