"""Executors that answer 202, or with an MCP task."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from skill_registry_server.insight.retention import expire_records
from tests.support.executor import HANG_UP, Executor, Reply
from tests.support.jobs import JOB, WRITE, HttpJob, TaskServer, answer, started
from tests.support.servers import eventually
from tests.support.world import ok, refusal

pytestmark = pytest.mark.usefixtures("poll_often")
READ = {"permission_level": "read"}


@pytest.fixture
def job(executor):
    return HttpJob(executor)


def in_turn(*statuses):
    left = list(statuses)
    return lambda _: left.pop(0) if left[1:] else left[0]


@pytest.mark.both_databases
def test_a_plain_call_follows_its_job_through_failed_polls(world, job):
    job.publish(world, summary="{result.rows} rows")
    troubles = [Reply({}, 404), Reply({}, 503), HANG_UP, Reply({}, 429), Reply({}, 500)]
    job.status = in_turn(*troubles, {"state": "running"}, {"state": "done", "output": {"rows": 3}})
    ended = ok(world.agent.invoke("export", key="k"))
    assert (ended["message"], ended["data"], ended["summary"]) == ("Done.", {"rows": 3}, "3 rows")
    assert len(job.submissions) == 1
    assert answer(world.agent, ended["invocation_id"]) == ended == ok(world.agent.invoke("export", key="k"))


@pytest.mark.parametrize(
    ("settings", "last"),
    [
        ({}, Reply(b"%PDF-1", headers={"Content-Type": "application/pdf"})),
        ({}, Reply({}, 303, {"Location": "../file"})),
        ({"done": "body.url", "result_url": "body.url"}, {"url": "/file"}),
    ],
)
def test_a_result_may_be_a_file_at_another_address(world, executor, job, settings, last):
    job.publish(world, settings)
    executor.on("/file", Reply(b"%PDF-1", headers={"Content-Type": "application/pdf"}))
    job.status = in_turn(Reply({}, 202), last)
    assert ok(world.agent.invoke("export"))["content"][0]["resource"]["blob"] == "JVBERi0x"


@pytest.mark.parametrize(
    ("status", "level", "code", "retryable"),
    [
        ({"state": "failed", "error": "No rows."}, {}, "executor_failed", False),
        ({"state": "failed", "error": "No rows."}, READ, "executor_failed", True),
        (Reply({}, 404), {}, "outcome_unknown", False),
        (Reply({}, 404), READ, "executor_failed", True),
    ],
)
def test_a_job_that_fails_or_is_lost_is_not_started_again(world, job, status, level, code, retryable):
    job.publish(world, **level).status = status
    ended = world.agent.invoke("export", key="k").json()
    assert (ended["code"], ended["retryable"], len(job.submissions)) == (code, retryable, 1)
    assert ("No rows." in ended["message"]) == isinstance(status, dict)


@pytest.mark.parametrize(("level", "code"), [({}, "outcome_unknown"), (READ, "executor_timeout")])
def test_a_job_has_its_own_timeout(world, job, level, code):
    job.publish(world, JOB | {"timeout_seconds": 600}, **level)
    id = started(world.agent, "export")
    world.server.clock.advance(590)
    progress = {"status": "working", "progress": 40, "total": 100}
    eventually(lambda: answer(world.agent, id, 0)["data"] == progress)
    world.server.clock.advance(11)
    assert answer(world.agent, id)["code"] == code
    assert ("DELETE" in {poll.method for poll in job.polls}) == (level is READ)


@pytest.mark.parametrize("level", [{}, READ])
def test_a_cancellation_is_passed_on_and_retry_after_is_kept(world, executor, job, level):
    job.publish(world, **level)
    executor.on("/export", Reply({}, 202, {"Location": "/jobs/export", "Retry-After": 60}))
    id = started(world.agent, "export")
    assert answer(world.agent, id, 0.3)["code"] == "accepted"
    assert job.polls == []
    world.agent.post(f"/v1/invocations/{id}/cancel")
    ended = answer(world.agent, id)
    assert (ended["code"], ended["retryable"], job.polls[0].method) == ("cancelled", level is READ, "DELETE")


def test_credentials_go_only_to_the_executors_own_hosts(world, executor, job):
    other = Executor()
    try:
        secret = {"value": "a-long-secret-value", "hosts": [executor.url.removeprefix("http://")]}
        ok(world.author.put("/v1/teams/shop/secrets/key", json=secret))
        job.publish(world, executor={"auth": {"secret": "key"}}).finish()
        ok(world.agent.invoke("export"))
        assert job.polls[0].headers["Authorization"] == "Bearer a-long-secret-value"

        job.status = Reply({}, 303, {"Location": other.url})
        assert refusal(world.agent.invoke("export")) == (502, "outcome_unknown")
        for headers in ({"Location": f"{other.url}/jobs/1"}, {"Location": "http://["}, {}):
            executor.on("/export", Reply({}, 202, headers))
            assert refusal(world.agent.invoke("export")) == (502, "outcome_unknown")
        assert other.requests == []
    finally:
        other.close()


def test_a_stopping_worker_hands_its_job_over(world, start, job):
    job.publish(world)
    other = start()
    id = started(world.client(token=world.agent.token, url=other.url), "export", key="k")
    eventually(lambda: job.polls)
    other.server.stop()
    assert refusal(world.agent.invoke("export", key="k")) == (409, "call_in_progress")
    job.finish()
    assert answer(world.agent, id)["data"] == {"rows": 3}
    assert ok(world.agent.invoke("export", key="k"))["invocation_id"] == id
    assert len(job.submissions) == 1


def test_the_record_of_a_job_stays_in_progress_for_as_long_as_it_runs(world, job):
    job.publish(world, JOB | {"timeout_seconds": 3 * 3600})
    id, registry = started(world.agent, "export"), world.server.registry
    world.server.clock.advance(2 * 3600)
    world.server.run(expire_records(registry.db, registry.settings))
    assert ok(world.ops.get(f"/v1/calls/{id}"))["code"] == "in_progress"


def test_a_step_follows_its_job_and_its_answer_is_not_the_callers(world, job):
    job.publish(world)
    composite = {"type": "composite", "steps": [{"id": "a", "skill": "export"}], "result": "steps.a.rows"}
    world.publish("report", executor=composite, **WRITE)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(world.agent.invoke, "report")
        step = eventually(lambda: job.polls)[0].headers["Skill-Invocation-Id"]
        assert refusal(world.agent.get(f"/v1/invocations/{step}")) == (404, "not_found")
        job.finish()
    assert ok(call.result())["data"] == 3


def test_cancelling_a_write_composite_stops_its_steps_job(world, executor, job):
    job.publish(world)
    world.publish(**WRITE)
    executor.on("/export", Reply({}, 202, {"Location": "/jobs/export", "Retry-After": 60}))
    steps = [{"id": "a", "skill": "export", "on_failure": "continue"}, {"id": "b", "skill": "order_status"}]
    world.publish("report", executor={"type": "composite", "steps": steps}, **WRITE)
    id = started(world.agent, "report")
    eventually(lambda: job.submissions)
    world.agent.post(f"/v1/invocations/{id}/cancel")
    ended = answer(world.agent, id, 5)
    assert (ended["code"], ended["retryable"]) == ("cancelled", False)
    assert (ended["data"]["may_have_taken_effect"], job.polls[0].method) == (["a"], "DELETE")
    assert executor.got("/order_status") == []


def test_a_plain_call_follows_an_mcp_task(world):
    server = TaskServer().publish(world, ["slow_compute", "failing_job", "confirm_delete"], **WRITE)
    assert ok(world.agent.invoke("slow_compute"))["data"] == "Done: {}"
    assert "It went wrong." in ok(world.agent.invoke("failing_job"), 424)["message"]
    assert "asked its client for input" in ok(world.agent.invoke("confirm_delete"), 424)["message"]
    assert server.tasks["task-2"].outcome == {"status": "cancelled"}
