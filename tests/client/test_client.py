"""Each test runs with both clients."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from skill_registry import AsyncClient, Client, Problem, Unreachable, transport
from tests.support.executor import Reply
from tests.support.servers import eventually
from tests.support.world import ok

WRITE = {"permission_level": "write", "requires_approval": False}


class Awaiting:
    """Lets a test call the async client as it calls the other."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        return lambda *given, **named: self._runner.run(getattr(self._client, name)(*given, **named))


class Network:
    """Sees every exchange, and can lose the replies."""

    def __init__(self):
        self.seen, self.replies_to_lose = [], 0

    def __call__(self, response):
        self.seen.append((response.request, response.status_code))
        if self.replies_to_lose:
            self.replies_to_lose -= 1
            raise httpx.ReadError("the connection was reset")

    async def awaited(self, response):
        self(response)


@pytest.fixture
def network():
    return Network()


@pytest.fixture(params=["sync", "async"])
def connect(request, world, network):
    with ExitStack() as at_end:

        def connect(**options):
            hook = network if request.param == "sync" else network.awaited
            options |= {
                "url": world.url,
                "token": token,
                "verify": False,
                "event_hooks": {"response": [hook]},
            }
            if request.param == "sync":
                return at_end.enter_context(Client(**options))
            client = Awaiting(AsyncClient(**options), at_end.enter_context(asyncio.Runner()))
            client.__getattr__("__aenter__")()
            at_end.callback(client.close)
            return client

        token = world.agent.token
        yield connect


def test_a_timeout_holds_for_reads_and_writes(world, connect):
    world.publish("look")
    world.publish("refund", **WRITE)
    for path in ("/look", "/refund"):
        world.executor.on(path, world.executor.hang)
    client = connect(timeout=0.5)
    assert client.invoke("look").code == "registry_unreachable"
    lost = client.invoke("refund")
    assert lost.code == "outcome_unknown"
    assert client.invoke("refund", idempotency_key=lost.idempotency_key).code == "call_in_progress"
    assert [request.path for request in world.executor.requests] == ["/look", "/refund"]


def test_options_reach_every_request(world, connect, network):
    world.publish()
    world.publish("other")
    client = connect(timeout=7, headers=[("X-Team", "shop"), ("authorization", "old")], ids="other")
    assert ids(client) == ["other"]
    client.invoke("other")
    client.search("order")
    client.refresh(wait=0.25)
    assert [request.extensions["timeout"]["read"] for request, _ in network.seen] == [7, 7, 7, 7.25]
    assert {request.headers["X-Team"] for request, _ in network.seen} == {"shop"}


def test_an_executors_retry_after_reaches_the_program_and_is_not_retried(world, connect):
    world.publish()
    client = connect()
    for status, code in [(429, "rate_limited"), (503, "executor_failed")]:
        world.executor.requests.clear()
        world.executor.on("/order_status", Reply({}, status, {"Retry-After": "30"}))
        answer = client.invoke("order_status")
        assert (answer.code, answer.retry_after, len(world.executor.requests)) == (code, 30, 1)
        assert json.loads(answer.text)["retry_after"] == 30


def ids(client, **options):
    return [skill.id for skill in client.skills(**options)]


def test_the_list_is_loaded_at_once_and_refreshed_by_etag(world, connect, network):
    world.publish()
    client = connect()
    assert (ids(client), client.refresh()) == (["order_status"], False)
    assert [status for _, status in network.seen] == [200, 304]
    assert len(client.tools("openai")) == 2

    with ThreadPoolExecutor() as meanwhile:
        meanwhile.submit(world.publish, "stock_check")
        assert client.refresh(wait=30)
    assert ids(client) == ["order_status", "stock_check"]
    assert [tool["name"] for tool in client.tools("anthropic")] == [*ids(client), "readResult"]
    assert "## stock_check" in client.prompt()


def test_the_last_list_outlasts_an_outage(world, connect):
    world.publish("refund", **WRITE)
    client = connect(refresh_seconds=0)
    tools = client.tools("openai")
    world.server.stop()
    assert (ids(client), client.tools("openai"), client.refresh()) == (["refund"], tools, False)
    answer = client.invoke("refund")
    assert (answer.code, answer.retryable) == ("registry_unreachable", True)
    with pytest.raises(Unreachable):
        connect()


def test_the_last_list_does_not_outlast_a_revocation(world, connect):
    client = connect(refresh_seconds=0)
    ok(world.admin.delete("/v1/principals/agent"))
    with pytest.raises(Problem) as raised:
        client.skills()
    assert raised.value.code == client.invoke("order_status").code == "unauthenticated"


def test_calls_keep_to_the_major_version_that_the_model_was_shown(world, connect):
    world.publish()
    world.publish(version="1.1.0")
    client = connect()
    ok(world.ops.post("/v1/skills/order_status/rollback", json={"reason": "Bad", "from": "1.1.0"}))
    world.publish(version="2.0.0")
    assert client.refresh() and client.invoke("order-status").version == "1.0.0"
    client.tools("gemini")
    assert client.invoke("order_status").version == "2.0.0"
    world.publish(version="3.0.0")
    found = client.search("order status", format="openai")
    assert found.tools[0]["function"]["name"] == found.results[0].id == "order_status"
    assert client.invoke("order_status", decision_id=found.decision_id).version == "3.0.0"


def test_a_write_whose_response_is_lost_runs_once(world, executor, connect, network):
    world.publish("refund", **WRITE)
    world.publish()
    client = connect()
    network.replies_to_lose = 1
    assert client.invoke("refund", {"order_id": "A1"}).unwrap() == {"echo": {"order_id": "A1"}}
    network.replies_to_lose = 3
    lost = client.invoke("refund", {"order_id": "A1"})
    assert (lost.code, lost.retryable) == ("outcome_unknown", False)
    assert client.invoke("refund", {"order_id": "A1"}, idempotency_key=lost.idempotency_key).ok
    assert len(executor.requests) == 2
    assert client.invoke("order_status").idempotency_key is None


def test_a_write_keeps_its_key_when_a_newer_major_only_reads(world, connect):
    world.publish(**WRITE)
    client = connect()
    world.publish(version="2.0.0")
    assert client.refresh()
    answer = client.invoke("order_status")
    assert answer.version == "1.0.0" and answer.idempotency_key


@pytest.mark.parametrize(
    ("decision", "code", "runs"), [("approve", "ok", 1), ("reject", "approval_denied", 0)]
)
def test_a_call_waits_for_its_approval_on_request(world, executor, connect, network, decision, code, runs):
    world.publish("refund", permission_level="write")
    client, approver = connect(), world.approver
    waiting = client.invoke("refund")
    assert waiting.code == client.invoke("refund", wait_for_approval=0.05).code == "approval_required"
    network.seen.clear()

    def decide():
        eventually(lambda: len(network.seen) > 1)
        approver.post(f"/v1/approvals/{waiting.approval_id}", json={"decision": decision})

    with ThreadPoolExecutor() as meanwhile:
        meanwhile.submit(decide)
        assert (client.invoke("refund", wait_for_approval=30).code, len(executor.requests)) == (code, runs)


def test_the_skills_own_timeout_applies(world, executor, connect, network):
    world.publish(executor={"type": "http", "url": executor.url, "timeout_seconds": 240})
    assert connect().invoke("order_status").ok
    assert network.seen[-1][0].extensions["timeout"]["read"] == 240 + transport.RESPONSE_SECONDS


def test_a_receipt_tells_a_real_answer_from_a_changed_one(world, executor, connect):
    world.publish()
    executor.on("/order_status", {"total": 10**20, "rate": 1.0, "city": "北京"})
    client = connect()
    answer = client.invoke("order_status")
    assert client.verify(answer)
    assert not client.verify(answer.body | {"data": {}}) and not client.verify({"code": "ok"})


def test_a_tool_call_becomes_its_result_whatever_the_model_wrote(world, connect):
    world.publish(context={"user_id": {"type": "string"}}, requires=[{"check": "user_id"}])
    client = connect()
    assert (ids(client), ids(client, context={"user_id": "用户"})) == ([], ["order_status"])

    def result(arguments):
        call = {"id": "c1", "type": "function", "function": {"name": "order_status", "arguments": arguments}}
        return json.loads(client.run_tool_call(call, context={"user_id": "用户"})["content"])

    assert result('{"order_id": "A1"}') == {"echo": {"order_id": "A1"}}
    assert result('{"order_id": ')["code"] == result('{"order": 1}')["code"] == "invalid_arguments"
