"""`kill -9` half-way through ten-minute jobs. Only the executor's clock is simulated: the drill moves it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psycopg
import pytest

from tests.support.jobs import WRITE, HttpJob, TaskServer, answer, rpc, started
from tests.support.servers import ServerProcess, eventually
from tests.support.world import World, ok

TEN_MINUTES = 600


@pytest.fixture
def replicas(tmp_path, database_url):
    with ExitStack() as at_end:
        both = [ServerProcess(tmp_path, wait=False, database_url=database_url) for _ in range(2)]
        for replica in both:
            at_end.callback(replica.kill)
        for replica in both:
            replica.wait_until_ready()
        yield both


def test_jobs_finish_once_though_their_worker_is_killed(replicas, executor, database_url):
    victim, survivor = replicas
    world, now = World(survivor, executor), 0

    def status(_):
        running = {"state": "running", "percent": 100 * now // TEN_MINUTES}
        return {"state": "done", "output": {"rows": 3}} if now >= TEN_MINUTES else running

    def stored_jobs():
        with psycopg.connect(database_url) as connection:
            return connection.execute("SELECT count(sealed_job) FROM background_calls").fetchone()[0]

    rest, plain, older = (HttpJob(executor, name).publish(world) for name in ("rest", "plain", "older"))
    rest.status = plain.status = older.status = status
    tasks = TaskServer(lambda: now).publish(world, ["slow_compute"], **WRITE)
    world.publish("no_job_write", **WRITE)
    world.publish("no_job_read")
    executor.behaviours |= {"/no_job_write": executor.hang, "/no_job_read": executor.hang}

    agent, doomed = world.agent, world.client(token=world.agent.token, url=victim.url)
    ids = {skill: started(doomed, skill) for skill in ("rest", "no_job_write", "no_job_read")}
    task = rpc(doomed, "tools/call", {"name": "slow_compute", "arguments": {"seconds": TEN_MINUTES}})[
        "result"
    ]
    older_task = rpc(doomed, "tools/call", {"name": "older", "task": {}}, modern=False)["result"]["task"]
    with ThreadPoolExecutor() as pool:
        held = pool.submit(doomed.invoke, "plain", key="k")
        now = TEN_MINUTES // 2
        eventually(lambda: answer(agent, ids["rest"], 0)["data"].get("progress") == 50 and stored_jobs() == 4)
        victim.kill()
    assert isinstance(held.exception(), httpx.TransportError)

    assert answer(agent, ids["no_job_write"], 60)["code"] == "outcome_unknown"
    assert answer(agent, ids["no_job_read"])["retryable"] is True
    assert agent.invoke("plain", key="k").json()["code"] == "call_in_progress"
    now = TEN_MINUTES

    assert answer(agent, ids["rest"])["data"] == {"rows": 3}
    assert (
        answer(agent, started_id(plain))["data"] == ok(agent.invoke("plain", key="k"))["data"] == {"rows": 3}
    )
    ended = eventually(lambda: rpc(agent, "tasks/get", {"taskId": task["taskId"]})["result"].get("result"))
    assert ended["content"][0]["text"] == "Done: {'seconds': 600}"
    result = rpc(agent, "tasks/result", {"taskId": older_task["taskId"]}, modern=False)["result"]
    assert result["structuredContent"] == {"rows": 3}

    sent = [
        rest.submissions,
        plain.submissions,
        older.submissions,
        tasks.tasks,
        executor.got("/no_job_write"),
    ]
    assert list(map(len, sent)) == [1] * 5
    codes = sorted(call["code"] for call in ok(world.ops.get("/v1/calls"))["items"])
    assert codes == ["call_in_progress", *["ok"] * 4, "outcome_unknown", "unavailable"]
    world.close()


def started_id(job):
    return job.submissions[0].headers["Skill-Invocation-Id"]
