from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from skill_registry_server.invoke.executors.mcp import wire
from tests.support.command_line import command
from tests.support.executor import HANG_UP, Reply
from tests.support.upstream import SessionServer, serving
from tests.support.world import ok, refusal, version_path

WRITE = {"permission_level": "write", "requires_approval": False}


@pytest.fixture
def upstream():
    return SessionServer()


def publish(world, behaviour, executor=None, **fields):
    reached = {"type": "mcp", "url": world.executor.on("/mcp", behaviour), "tool": "Find.Book"}
    world.publish("find", executor=reached | (executor or {}), **fields)


def text(words, **fields):
    return {"result": {"content": [{"type": "text", "text": words}], **fields}}


@pytest.mark.parametrize("revision", ["stateless", "handshake"])
@pytest.mark.parametrize("json_response", [False, True])
def test_tools_of_the_official_server_are_imported_and_called(world, monkeypatch, revision, json_response):
    if revision == "handshake":
        monkeypatch.setattr(wire, "STATELESS_REVISION", "2099-01-01")
    server = MCPServer("Calculator")

    @server.tool(name="Divide.By", annotations={"readOnlyHint": True})
    def divide(
        a: int, b: int, note: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Note"})]
    ) -> float:
        """Divides one number by another."""
        if not b:
            raise ToolError("b must not be zero")
        return a / b

    with serving(server.streamable_http_app(json_response=json_response)) as url:
        _, [record] = command(world, "import", "mcp", f"{url}/mcp/")
        ok(world.author.post(f"{version_path(world.approve(record))}/publish", json={}))
        assert ok(world.agent.invoke("calculator_divide_by", {"a": 1, "b": 4, "note": "四"}))["data"] == {
            "result": 0.25
        }
        failed = ok(world.agent.invoke("calculator_divide_by", {"a": 1, "b": 0, "note": ""}), 424)
        assert "b must not be zero" in failed["message"]


def test_each_caller_keeps_one_session_of_its_own(world, upstream):
    publish(world, upstream)
    agent, other = world.agent, world.principal("other", grants=[{"skills": "*"}])
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: ok(agent.invoke("find"))["data"], range(8)))
    ok(other.invoke("find"))
    assert answers == ["Find.Book"] * 8
    assert [call["session"] for call in upstream.calls] == ["s0"] * 8 + ["s1"]


@pytest.mark.parametrize("status", [404, 400])
def test_a_forgotten_session_is_opened_again_and_the_write_runs_once(world, upstream, status):
    publish(world, upstream, **WRITE)
    ok(world.agent.invoke("find"))
    upstream.forgotten, upstream.unknown_status = {"s0"}, status
    ok(world.agent.invoke("find"))
    assert [call["session"] for call in upstream.calls] == ["s0", "s1"]


@pytest.mark.parametrize("reply", [HANG_UP, Reply(b"", 502), Reply(b"", 202), Reply({"id": 0, "result": {}})])
def test_a_write_that_gets_no_reply_is_not_sent_again(world, upstream, reply):
    publish(world, upstream, **WRITE)
    upstream.answer = lambda call: reply
    assert refusal(world.agent.invoke("find")) == (502, "outcome_unknown")
    assert len(upstream.calls) == 1


def test_a_write_whose_handshake_fails_is_known_not_to_have_run(world):
    publish(world, HANG_UP, **WRITE)
    answer = ok(world.agent.invoke("find"), 502)
    assert (answer["code"], answer["retryable"]) == ("executor_failed", True)
    publish(world, world.executor.hang, {"timeout_seconds": 0.1}, version="1.0.1", **WRITE)
    assert refusal(world.agent.invoke("find")) == (504, "executor_timeout")


def test_results_and_errors_are_read(world, upstream):
    publish(world, upstream)
    image = {"type": "image", "data": "AA==", "mimeType": "image/png"}
    for answer, code, data in [
        (text("ignored", structuredContent={"n": 10**20}), "ok", {"n": 10**20}),
        (text('{"n": 1}'), "ok", {"n": 1}),
        (text("007"), "ok", "007"),
        ({"result": {"content": [image]}}, "ok", None),
        ({"result": {"content": []}}, "ok", None),
        (text("No such book", isError=True), "executor_rejected", None),
        ({"result": {"resultType": "input_required"}}, "executor_rejected", None),
        ({"error": {"code": -32602, "message": "Bad title"}}, "executor_rejected", None),
        ({"error": {"code": -32021, "message": "Needs sampling"}}, "executor_rejected", None),
        ({"error": {"code": -32603, "message": "Traceback"}}, "executor_failed", None),
        ({"error": {"code": [], "message": "Odd"}, "result": 1}, "executor_rejected", None),
    ]:
        upstream.answer = lambda call, answer=answer: answer
        got = world.agent.invoke("find").json()
        assert (got["code"], got["data"]) == (code, data)
        assert "Traceback" not in got["message"]


def test_a_secret_goes_with_every_request_and_never_comes_back(world, upstream):
    secret = {"value": "upstream-key-123", "hosts": ["127.0.0.1"]}
    assert world.author.put("/v1/teams/shop/secrets/library", json=secret).is_success
    publish(world, upstream, {"auth": {"secret": "library"}})
    upstream.answer = lambda call: text("Your key is upstream-key-123")
    assert ok(world.agent.invoke("find"))["data"] == "Your key is [secret]"
    assert {each.headers["Authorization"] for each in world.executor.requests} == {"Bearer upstream-key-123"}


def test_the_address_policy_holds(start, upstream):
    world = start(executor_allow_list=["tools.example"])
    publish(world, upstream)
    assert "refused" in ok(world.agent.invoke("find"), 502)["message"]
    assert world.executor.requests == []


@pytest.mark.parametrize(("status", "code"), [(403, "executor_rejected"), (429, "rate_limited")])
def test_a_handshake_can_be_refused_as_a_call_can(world, upstream, status, code):
    publish(world, Reply({"message": "Not you."}, status), **WRITE)
    assert world.agent.invoke("find", key="k").json()["code"] == code
    world.executor.on("/mcp", upstream)
    ok(world.agent.invoke("find", key="k"))


@pytest.mark.parametrize("status", [429, 503])
def test_a_handshake_obeys_retry_after(world, status):
    publish(world, Reply(status=status, headers={"Retry-After": 30}))
    assert (world.agent.invoke("find").json()["retry_after"], len(world.executor.requests)) == (30, 1)
