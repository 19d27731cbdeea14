"""Executors that accept work and finish it later, and a caller's side of background calls."""

import time
from dataclasses import dataclass, field
from itertools import count

from tests.support.executor import Reply
from tests.support.world import ok

WRITE = {"permission_level": "write", "requires_approval": False}
JOB = {
    "done": "body.state == 'done'",
    "failed": "contains(['failed', 'stopped'], body.state)",
    "progress": "body.percent",
    "result": "body.output",
    "cancel_url": "headers.location",
}
TASKS = "io.modelcontextprotocol/tasks"


def start(client, skill, arguments=None, key=None, **fields):
    headers = {"Prefer": "respond-async"} | ({"Idempotency-Key": key} if key else {})
    return client.post(
        "/v1/invoke", json={"skill": skill, "arguments": arguments or {}, **fields}, headers=headers
    )


def started(*args, **fields):
    return ok(start(*args, **fields), 202)["invocation_id"]


def answer(client, id, wait=20):
    return client.get(f"/v1/invocations/{id}", params={"wait": wait}).json()


def rpc(client, method, params, *, modern=True, capabilities=None):
    """One MCP request, whose response must be plain JSON."""
    version = "2026-07-28" if modern else "2025-11-25"
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": version}
    if modern:
        declared = {"extensions": {TASKS: {}}} if capabilities is None else capabilities
        prefix = "io.modelcontextprotocol/"
        params = params | {
            "_meta": {f"{prefix}protocolVersion": version, f"{prefix}clientCapabilities": declared}
        }
        headers |= {"Mcp-Method": method, "Mcp-Name": params.get("name") or params["taskId"]}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return client.post("/mcp", json=message, headers=headers).json()


class HttpJob:
    """One job at `/NAME`, whose status is whatever the test last set."""

    def __init__(self, executor, name="export"):
        self.name, self.status = name, {"state": "running", "percent": 40}
        self._executor = executor
        executor.on(f"/jobs/{name}", self._status)
        self.url = executor.on(f"/{name}", Reply({}, 202, {"Location": f"jobs/{name}", "Retry-After": 0}))

    def publish(self, world, job=JOB, executor=None, **fields):
        settings = {"type": "http", "url": self.url, "job": job, **(executor or {})}
        world.publish(self.name, executor=settings, **WRITE | fields)
        return self

    def finish(self):
        self.status = {"state": "done", "output": {"rows": 3}}

    def _status(self, request):
        if request.method == "DELETE":
            self.status = {"state": "stopped"}
            return Reply({}, 202)
        status = self.status(request) if callable(self.status) else self.status
        return Reply(status, headers={"Retry-After": 0}) if isinstance(status, dict) else status

    @property
    def submissions(self):
        return self._executor.got(f"/{self.name}")

    @property
    def polls(self):
        return self._executor.got(f"/jobs/{self.name}")


def _text(text, **fields):
    return {"content": [{"type": "text", "text": text}], **fields}


def _question(name):
    schema = {"type": "object", "properties": {name: {"type": "string"}}}
    return {"method": "elicitation/create", "params": {"message": f"Your {name}?", "requestedSchema": schema}}


@dataclass
class _Task:
    ends_at: float
    outcome: dict
    questions: dict = field(default_factory=dict)


class TaskServer:
    """A behaviour for `Executor`: an MCP server with the tasks extension, and the conformance suite's tools."""

    TOOLS = (
        *("greet", "slow_compute", "failing_job", "protocol_error_job"),
        *("confirm_delete", "multi_input", "test_tool_with_task"),
    )

    def __init__(self, now=time.monotonic):
        self.tasks, self.answers = {}, {}
        self._now, self._ids = now, count()

    def publish(self, world, tools=TOOLS, **fields):
        url = world.executor.on("/tasks", self)
        text = {"type": "string"}
        properties = {"name": text, "label": text, "filename": text, "seconds": {"type": "number"}}
        for tool in tools:
            # The suite wants one tool that runs only as a task.
            job = {"job": {"task_required": True}} if tool == "failing_job" else {}
            executor = {"type": "mcp", "url": url, "tool": tool, **job}
            world.publish(
                tool, executor=executor, parameters={"type": "object", "properties": properties}, **fields
            )
        return self

    def __call__(self, request):
        message = request.json
        method = getattr(self, "_" + message["method"].replace("/", "_"))
        result = {"resultType": "complete"} | method(message["params"])
        return {"jsonrpc": "2.0", "id": message["id"], "result": result}

    def _server_discover(self, _):
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}, "extensions": {TASKS: {}}}}

    def _tools_call(self, params):
        assert TASKS in params["_meta"]["io.modelcontextprotocol/clientCapabilities"]["extensions"]
        tool, arguments, given = params["name"], params["arguments"], params.get("inputResponses")
        if tool == "greet":
            return _text(f"Hello, {arguments['name']}!")
        if tool == "test_tool_with_task" and not given:
            return {"resultType": "input_required", "inputRequests": {"user_name": _question("name")}}
        outcome = {"status": "completed", "result": _text(f"Done: {given or arguments}")}
        if tool == "failing_job":
            outcome["result"] = _text("It went wrong.", isError=True)
        elif tool == "protocol_error_job":
            outcome = {"status": "failed", "error": {"code": -32603, "message": "It crashed."}}
        asked = {"confirm_delete": ["confirm"], "multi_input": ["name", "confirm"]}.get(tool, [])
        id = f"task-{next(self._ids)}"
        ends_at = self._now() + arguments.get("seconds", 0)
        self.tasks[id] = _Task(ends_at, outcome, {name: _question(name) for name in asked})
        return {"resultType": "task", "taskId": id, "status": "working", "pollIntervalMs": 100}

    def _tasks_get(self, params):
        task, state = self.tasks[params["taskId"]], {"taskId": params["taskId"], "pollIntervalMs": 100}
        if task.questions:
            return state | {"status": "input_required", "inputRequests": task.questions}
        working = {"status": "working", "statusMessage": "Computing"}
        return state | (task.outcome if self._now() >= task.ends_at else working)

    def _tasks_update(self, params):
        self.answers |= params["inputResponses"]
        for key in params["inputResponses"]:
            self.tasks[params["taskId"]].questions.pop(key, None)
        return {}

    def _tasks_cancel(self, params):
        self.tasks[params["taskId"]] = _Task(0, {"status": "cancelled"})
        return {}
