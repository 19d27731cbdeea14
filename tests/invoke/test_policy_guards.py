"""A call meets the strictest policy that applies to it, whichever version it asks for and however long it waits."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.servers import eventually
from tests.support.world import ok, refusal


def test_a_pinned_call_takes_the_policy_of_the_callers_canary(world):
    inside, outside = (world.principal(name, grants=[{"skills": "*"}]) for name in ("inside", "outside"))
    world.publish()
    world.publish(version="2.0.0", requires_approval=True, options={"canary_agents": ["inside"]})
    assert refusal(inside.invoke("order_status", version="1.0.0")) == (202, "approval_required")
    assert world.executor.requests == []
    ok(outside.invoke("order_status", version="1.0.0"))


@pytest.mark.parametrize(
    "stricter",
    [
        {"permission_level": "write", "requires_approval": False},
        {"requires_approval": True},
        {"requires": ["user_id"]},
        {"store_payloads": False},
    ],
    ids=["level", "approval", "rule", "payloads"],
)
def test_a_composite_does_not_run_a_step_whose_policy_rose_after_admission(world, stricter):
    world.publish()
    step = {"id": "status", "skill": "order_status", "version": "^1"}
    world.publish("order_report", executor={"type": "composite", "steps": [step]})
    agent, backend = world.agent, world.server.registry.invoker.backends["composite"]
    run_composite, admitted = backend.execute, []

    async def once_released(ctx):
        admitted.append(ctx)
        await asyncio.to_thread(world.executor.released.wait, 60)
        return await run_composite(ctx)

    backend.execute = once_released
    with ThreadPoolExecutor(1) as pool:
        response = pool.submit(agent.invoke, "order_report")
        eventually(lambda: admitted)
        world.publish(version="2.0.0", **stricter)
        world.executor.released.set()
    assert refusal(response.result()) == (503, "overloaded")
    assert world.executor.requests == []
