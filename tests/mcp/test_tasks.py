"""Background calls as MCP tasks, in both forms."""

import pytest

from skill_registry_server.mcp import tasks
from tests.support.jobs import JOB, TASKS, WRITE, HttpJob, TaskServer, rpc
from tests.support.servers import eventually
from tests.support.world import ok

pytestmark = pytest.mark.usefixtures("poll_often")


def task_in(client, id, status, **options):
    def reached():
        task = rpc(client, "tasks/get", {"taskId": id}, **options)["result"]
        return task["status"] == status and task

    return eventually(reached)


def test_only_a_slow_call_becomes_a_task_and_only_its_caller_sees_it(world, start, executor, monkeypatch):
    world.publish(**WRITE)
    call = {"name": "order_status", "arguments": {"order_id": "A-1"}}
    monkeypatch.setattr(tasks, "DETACH_SECONDS", 30)
    assert rpc(world.agent, "tools/call", call)["result"]["resultType"] == "complete"

    monkeypatch.setattr(tasks, "DETACH_SECONDS", 0.05)
    executor.on("/order_status", executor.hang)
    task = rpc(world.agent, "tools/call", call)["result"]
    assert (task["resultType"], task["status"]) == ("task", "working")
    for method in tasks.EXTENSION_METHODS:
        params = {"taskId": task["taskId"], "inputResponses": {}}
        assert rpc(world.admin, method, params)["error"]["code"] == -32602
    executor.released.set()
    elsewhere = world.client(token=world.agent.token, url=start().url)
    result = task_in(elsewhere, task["taskId"], "completed")["result"]
    assert result["structuredContent"] == {"echo": {"order_id": "A-1"}}


def test_a_client_without_the_extension_is_refused_only_if_the_manifest_says_so(world, executor):
    HttpJob(executor).publish(world, JOB | {"timeout_seconds": 7200}).finish()
    TaskServer().publish(world, ["failing_job"])
    served, refused = (
        rpc(world.agent, "tools/call", {"name": name}, capabilities={}) for name in ("export", "failing_job")
    )
    assert (served["result"]["structuredContent"], refused["error"]["code"]) == ({"rows": 3}, -32021)


def test_a_task_runs_once_it_is_approved(world):
    world.publish(permission_level="write", requires_approval=True)
    task = rpc(world.agent, "tools/call", {"name": "order_status"})["result"]
    [approval] = ok(world.approver.get("/v1/approvals"))["items"]
    assert approval["id"] in task["statusMessage"]
    ok(world.approver.post(f"/v1/approvals/{approval['id']}", json={"decision": "approve"}))
    assert task_in(world.agent, task["taskId"], "completed")["result"]["isError"] is False


@pytest.mark.both_databases
def test_input_and_cancellation_reach_the_upstream_task(world):
    server = TaskServer().publish(world, ["multi_input"], **WRITE)
    capabilities = {"elicitation": {}, "extensions": {TASKS: {}}}
    answered, cancelled = (
        rpc(world.agent, "tools/call", {"name": "multi_input"}, capabilities=capabilities)["result"]["taskId"]
        for _ in range(2)
    )
    for left in (2, 1):
        requests = task_in(world.agent, answered, "input_required")["inputRequests"]
        assert len(requests) == left
        responses = {next(iter(requests)): {"action": "decline"}, "unknown": {}}
        rpc(world.agent, "tasks/update", {"taskId": answered, "inputResponses": responses})
    task_in(world.agent, answered, "completed")
    assert server.answers == {"name": {"action": "decline"}, "confirm": {"action": "decline"}}

    task_in(world.agent, cancelled, "input_required")
    rpc(world.agent, "tasks/cancel", {"taskId": cancelled})
    task_in(world.agent, cancelled, "cancelled")
    assert server.tasks["task-1"].outcome == {"status": "cancelled"}


def test_a_client_of_2025_asks_for_its_task(world, executor):
    job = HttpJob(executor).publish(world)

    def request(method, **params):
        return rpc(world.agent, method, params, modern=False)

    assert request("tools/list")["result"]["tools"][0]["execution"] == {"taskSupport": "optional"}
    id = request("tools/call", name="export", task={})["result"]["task"]["taskId"]
    eventually(lambda: request("tasks/get", taskId=id)["result"]["statusMessage"] == "40 of 100.")
    job.finish()
    assert request("tasks/result", taskId=id)["result"]["structuredContent"] == {"rows": 3}
    assert request("tasks/cancel", taskId=id)["error"]["code"] == -32602

    refused = request("tools/call", name="export", arguments={"order_id": {"a": 1}}, task={})["result"][
        "task"
    ]
    assert refused["status"] == "failed"
    assert (
        "invalid_arguments"
        in request("tasks/result", taskId=refused["taskId"])["result"]["content"][0]["text"]
    )
    for bad in (None, 7, "\0", "x" * 10_000):
        assert request("tasks/get", taskId=bad, _meta=3)["error"]["code"] == -32602
