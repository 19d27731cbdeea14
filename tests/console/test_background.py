"""A background call in Try it."""

import pytest

from skill_registry_server.console.pages import skill
from tests.support.console import text_of
from tests.support.jobs import HttpJob
from tests.support.servers import eventually
from tests.support.world import ok

pytestmark = pytest.mark.usefixtures("poll_often")
TRY = "/skills/export/versions/1.0.0/try"


def test_a_job_is_followed_and_cancelled_by_its_caller_alone(world, executor, console, monkeypatch):
    monkeypatch.setattr(skill, "WAIT_SECONDS", 0.1)
    job = HttpJob(executor).publish(world)
    world.grant(world.author.name, {"skills": "export", "max_level": "write"})
    session, stranger = console(world, world.author), console(world, world.admin)
    running = session.send_form(TRY)
    id = running.url.params["call"]
    assert f'name="cancel" value="{id}"' in running.text
    assert (stranger.get(running.url).status_code, stranger.send_form(TRY, cancel=id).status_code) == (
        404,
        404,
    )
    session.send_form(TRY, cancel=id)
    eventually(lambda: "job was cancelled" in text_of(session.get(running.url)))

    job.finish()
    running = session.send_form(TRY)
    eventually(lambda: '"rows": 3' in text_of(session.get(running.url)))


def test_a_call_runs_once_it_is_approved(world, console, monkeypatch):
    monkeypatch.setattr(skill, "WAIT_SECONDS", 0.1)
    world.publish("export", permission_level="write", requires_approval=True)
    world.grant(world.author.name, {"skills": "export", "max_level": "write"})
    session = console(world, world.author)
    waiting = session.send_form(TRY)
    assert "awaiting_approval" in text_of(waiting)
    [approval] = ok(world.approver.get("/v1/approvals"))["items"]
    ok(world.approver.post(f"/v1/approvals/{approval['id']}", json={"decision": "approve"}))
    eventually(lambda: "ok Done." in text_of(session.get(waiting.url)))
