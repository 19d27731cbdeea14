"""An MCP server's event streams, as the executor reads them."""

import json
import threading
from contextlib import suppress

import pytest

from skill_registry_server.invoke.executors.mcp import session_stream
from tests.invoke.executors.test_mcp import WRITE, publish, text
from tests.support.executor import HANG_UP, Reply
from tests.support.servers import eventually
from tests.support.upstream import SessionServer
from tests.support.world import ok, refusal


def event(message, id=None):
    return (f"id: {id}\n" if id else "") + f"data: {json.dumps(message, ensure_ascii=False)}\n\n"


class StreamingServer(SessionServer):
    """Answers a call, and a GET, with whatever text a generator yields, a byte at a time."""

    def __init__(self, on_call, on_get=None):
        super().__init__()
        self.on_call, self.on_get, self.responses = on_call, on_get, []

    def __call__(self, request):
        if request.method == "GET":
            resumes = self.on_get and request.headers["Last-Event-ID"]
            return self._write(request, self.on_get(resumes)) if resumes else Reply(b"", 405)
        if "method" not in request.json:
            self.responses.append(request.json)
            return Reply(b"", 202)
        if request.json["method"] != "tools/call":
            return super().__call__(request)
        self.calls.append(request.json)
        return self._write(request, self.on_call(request.json["id"]))

    def _write(self, request, parts):
        out = request.handler.wfile
        out.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        for part in parts:
            for byte in part.encode():
                out.write(b"1\r\n%c\r\n" % byte)
        return HANG_UP


def test_a_ping_is_answered_and_the_response_ends_the_call_on_an_open_stream(world):
    def on_call(id):
        yield "\ufeff" + event({"id": id, "method": "ping"})
        eventually(lambda: upstream.responses)
        yield event({"id": id, **text("四")})
        world.executor.released.wait(60)

    publish(world, upstream := StreamingServer(on_call), {"timeout_seconds": 10})
    assert ok(world.agent.invoke("find"))["data"] == "四"
    assert upstream.responses == [{"jsonrpc": "2.0", "id": upstream.calls[0]["id"], "result": {}}]


def test_a_dropped_stream_is_resumed_and_the_write_is_sent_once(world):
    def on_get(last_id):
        yield (
            "id: 2\ndata:\n\n" if last_id == "1" else event({"id": upstream.calls[0]["id"], **text(last_id)})
        )

    upstream = StreamingServer(lambda _: ['id: 1\nretry: 1\ndata:\n\nid: 9\ndata: {"cut'], on_get)
    publish(world, upstream, **WRITE)
    assert ok(world.agent.invoke("find"))["data"] == "2"
    assert len(upstream.calls) == 1


@pytest.mark.parametrize("sent", ["", "id: 1\ndata:\n\n"])
def test_a_write_whose_stream_cannot_be_resumed_has_an_unknown_outcome(world, sent):
    publish(world, upstream := StreamingServer(lambda _: [sent]), **WRITE)
    assert refusal(world.agent.invoke("find")) == (502, "outcome_unknown")
    assert len(upstream.calls) == 1


def test_a_tool_may_go_on_without_the_input_that_it_is_refused(world):
    def on_call(id):
        yield event({"id": "q", "method": "roots/list"})
        yield event({"id": id, **text(eventually(lambda: upstream.responses)[0]["error"]["message"])})

    publish(world, upstream := StreamingServer(on_call))
    assert "it needs roots" in ok(world.agent.invoke("find"))["data"]
    hello = next(each.json for each in world.executor.requests if b'"initialize"' in each.body)
    assert hello["params"]["capabilities"] == {}


def test_a_stream_that_ends_after_its_response_keeps_its_connection(world):
    ports, answered, ended = set(), threading.Semaphore(0), threading.Semaphore(0)

    class Polite(StreamingServer):
        def _write(self, request, parts):
            ports.add(request.handler.client_address)
            super()._write(request, parts)
            answered.acquire()
            request.handler.wfile.write(b"0\r\n\r\n")
            ended.release()
            request.handler.handle_one_request()
            return HANG_UP

    publish(world, Polite(lambda id: [event({"id": id, **text("ok")})]))
    for _ in range(3):
        ok(world.agent.invoke("find"))
        answered.release()
        ended.acquire()
    assert len(ports) == 1


def test_only_so_many_sessions_keep_their_own_stream_open(world, monkeypatch):
    monkeypatch.setattr(session_stream, "MAX_IDLE_STREAMS", 1)
    upstream, closed = SessionServer(), []

    def serve(request):
        if request.method != "GET":
            return upstream(request)
        request.handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        with suppress(ConnectionError):
            request.handler.rfile.read()
        closed.append(request.headers["Mcp-Session-Id"])
        return HANG_UP

    publish(world, serve)
    for agent in (world.agent, world.agent, world.principal("other", grants=[{"skills": "*"}])):
        ok(agent.invoke("find"))
    assert eventually(lambda: closed) == ["s0"]
    assert [each.method for each in world.executor.requests].count("GET") == 2
