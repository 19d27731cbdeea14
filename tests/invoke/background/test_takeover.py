"""A call whose row has passed to another worker, or into a restored database."""

import asyncio
import threading

import pytest
import sqlalchemy as sa

from skill_registry_server.core.clock import Clock
from skill_registry_server.db.backup import back_up, restore
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.background import BackgroundRow
from tests.invoke.background.test_background_calls import APPROVED, decide, records
from tests.support import jobs
from tests.support.executor import Reply
from tests.support.jobs import WRITE, HttpJob, answer, started
from tests.support.servers import eventually
from tests.support.world import ok

pytestmark = pytest.mark.usefixtures("poll_often")


def take_over(world, other):
    """Does what a replica does when it finds a worker silent, here one that was only paused."""
    claim = sa.update(BackgroundRow).values(worker=other.server.registry.db.name)
    world.server.run(world.server.registry.db.write(claim))


def is_idle(world):
    return not world.server.registry.invoker.trackers.by_id


def test_a_worker_that_wakes_after_a_takeover_leaves_the_answer_alone(world, start, executor):
    job, other, is_paused = HttpJob(executor).publish(world), start(), threading.Event()

    def status(request):
        if is_paused.is_set():
            return {"state": "done", "output": {"rows": 3}}
        is_paused.set()
        executor.hang(request)
        return Reply({}, 400)

    job.status = status
    id = started(world.agent, "export", key="k")
    is_paused.wait(20)
    take_over(world, other)
    ended = answer(world.agent, id)
    executor.released.set()
    eventually(lambda: is_idle(world))
    assert (ended["code"], records(world)) == ("ok", [(id, "ok")])
    assert world.agent.invoke("export", key="k").json() == ended


def test_a_write_that_ends_after_it_was_given_up_is_recorded_once(world, start, executor):
    world.publish(**WRITE)
    executor.on("/order_status", executor.hang)
    id = started(world.agent, "order_status", key="k")
    take_over(world, start())
    assert answer(world.agent, id)["code"] == "outcome_unknown"
    executor.released.set()
    eventually(lambda: is_idle(world))
    assert world.agent.invoke("order_status", key="k").json() == answer(world.agent, id)
    assert (records(world), len(executor.requests)) == ([(id, "outcome_unknown")], 1)


@pytest.mark.parametrize(("was_approved", "code"), [(True, "outcome_unknown"), (False, "accepted")])
def test_a_restored_call_does_not_run_again_by_itself(world, start, executor, tmp_path, was_approved, code):
    world.publish(**APPROVED)
    accepted, registry = ok(jobs.start(world.agent, "order_status"), 202), world.server.registry
    registry.invoker.trackers.is_closing = True
    if was_approved:
        decide(world, accepted["approval_id"])
    world.server.run(back_up(registry.db, tmp_path / "backup"))
    url = f"sqlite:///{tmp_path / 'restored.db'}"

    async def restore_it():
        db = Database(url, Clock())
        await restore(db, tmp_path / "backup", lambda _: True)
        await db.close()

    asyncio.run(restore_it())
    there = world.client(token=world.agent.token, url=start(database_url=url).url)
    assert answer(there, accepted["invocation_id"], 20 if was_approved else 0.1)["code"] == code
    assert executor.requests == []
