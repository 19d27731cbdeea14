import json

import pytest

from tests.support.executor import Reply
from tests.support.world import ok, version_path

pytestmark = pytest.mark.anyio
ANSWER = "skill-registry/answer"
PROMISE = {"type": "object", "properties": {"echo": {"type": "object"}}, "required": ["echo"]}


def said(result):
    return json.loads(result.content[0].text)


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools if tool.name != "readResult"]


async def test_a_client_lists_what_is_granted_and_calls_it(world, connect):
    world.publish("order_status", output=PROMISE, when_not_to_use=["refunds"])
    world.publish("order_cancel", permission_level="write")
    world.publish("order-guide", parameters=None, executor=None)
    reader = world.principal("reader", grants=[{"skills": "*"}])
    async with connect(reader) as client:
        listed = await client.list_tools()
        tool, _ = listed.tools
        assert (tool.name, tool.output_schema, listed.next_cursor) == ("order_status", PROMISE, None)
        assert tool.annotations.read_only_hint and "Do not use when:\n- refunds" in tool.description

        result = await client.call_tool("order_status", {"order_id": "订单"})
        assert result.structured_content == said(result) == {"echo": {"order_id": "订单"}}
        answer = result.meta[ANSWER] | {"data": result.structured_content}
        assert ok(reader.post("/v1/receipts/verify", json=answer))["valid"]

        hidden, absent = [said(await client.call_tool(name, {})) for name in ("order_cancel", "nothing")]
        assert hidden == absent and absent["code"] == "skill_not_found"


async def test_failures_are_results_that_say_how_to_go_on(world, executor, connect):
    world.publish(fallback="Ask for the order number.")
    async with connect() as client:
        result = await client.call_tool("order_status", {"order": "A1"})
        assert result.is_error and not executor.requests
        assert (said(result)["code"], said(result)["fallback"]) == (
            "invalid_arguments",
            "Ask for the order number.",
        )
        assert "order_id" in said(result)["errors"][0]["detail"]

        executor.on("/order_status", Reply({"message": "No such order."}, 404))
        result = await client.call_tool("order_status", {"order_id": "A1"})
        assert result.is_error and "No such order." in said(result)["message"]


async def test_every_kind_of_data_reaches_the_client(world, executor, connect):
    world.publish()
    world.publish("promising", output=PROMISE)
    async with connect() as client:
        for data, text in [([1, None], "[1,null]"), (b"plain", "plain"), (Reply(b"", 204), "Done.")]:
            executor.on("/order_status", data)
            result = await client.call_tool("order_status")
            assert (result.is_error, result.content[0].text, result.structured_content) == (False, text, None)
            assert ok(world.agent.post("/v1/receipts/verify", json=result.meta[ANSWER]))["valid"]

        executor.on("/order_status", {"id": 10**20, "note": None})
        assert (await client.call_tool("order_status")).structured_content == {"id": 10**20, "note": None}
        executor.on("/promising", Reply(b"", 204))
        assert "do not repeat" in (await client.call_tool("promising")).content[0].text


async def test_a_sensitive_call_runs_once_after_its_approval(world, executor, connect):
    world.publish("refund", permission_level="write")
    meta = {"skill-registry/idempotency-key": "once"}
    async with connect() as client:
        waiting = await client.call_tool("refund", {"order_id": "A1"}, meta=meta)
        assert waiting.is_error and not executor.requests
        ok(world.approver.post(f"/v1/approvals/{said(waiting)['approval_id']}", json={"decision": "approve"}))
        assert not (await client.call_tool("refund", {"order_id": "A1"}, meta=meta)).is_error
    async with connect(headers={"Idempotency-Key": "once"}) as client:
        assert not (await client.call_tool("refund", {"order_id": "A1"})).is_error
    assert len(executor.requests) == 1


async def test_context_comes_from_the_program_and_never_from_the_model(world, executor, connect):
    world.publish(context={"user_id": {"type": "string"}}, requires=[{"check": "user_id"}])
    meta = {"skill-registry/context": {"user_id": "from-meta"}}
    async with connect() as client:
        assert await names(client) == []
        assert (await client.call_tool("order_status", {"user_id": "1", "_meta": meta})).is_error
        assert not (await client.call_tool("order_status", {}, meta=meta)).is_error
    async with connect(headers={"Skill-Context": '{"user_id": "from-header"}'}) as client:
        assert await names(client) == ["order_status"]
        await client.call_tool("order_status", {}, meta=meta)
    assert ["from-meta" in str(each.headers) for each in executor.requests] == [True, False]
    assert "from-header" in str(executor.requests[1].headers)


async def test_an_older_version_is_shown_with_the_level_that_a_call_must_meet(world, connect):
    old = world.publish()
    world.publish(version="2.0.0", permission_level="write", requires_approval=False)
    ok(world.ops.post(f"{version_path(old)}/deprecate", json={"reason": "Too slow"}))
    pinned = world.principal("pinned", grants=[{"skills": "*", "versions": "1.x", "max_level": "write"}])
    async with connect(pinned) as client:
        tool, _ = (await client.list_tools()).tools
        assert tool.description.startswith("Deprecated: Too slow.") and not tool.annotations.read_only_hint
    async with connect() as client:
        result = await client.call_tool("order_status", meta={"skill-registry/version": "1.x"})
        assert result.meta[ANSWER]["version"] == "1.0.0"


async def test_search_mode_lists_core_skills_and_reaches_the_rest(world, connect):
    world.publish("order_status", tier="core", domain="orders")
    world.publish("weather", description="Gives the weather forecast for a city.")
    async with connect(query="?mode=search") as client:
        assert await names(client) == ["order_status", "search_skills", "invoke_skill"]
        found = (await client.call_tool("search_skills", {"query": "weather forecast"})).structured_content
        assert found["skills"][0]["name"] == "weather" and "order_id" in str(
            found["skills"][0]["inputSchema"]
        )
        choice = {"skill": "weather", "arguments": {"order_id": "A1"}, "decision_id": found["decision_id"]}
        assert said(await client.call_tool("invoke_skill", choice)) == {"echo": {"order_id": "A1"}}
        for name, arguments in [("search_skills", {"query": " "}), ("invoke_skill", {"name": "weather"})]:
            assert said(await client.call_tool(name, arguments))["code"] == "invalid_arguments"
    async with connect(query="?domain=orders") as client:
        assert await names(client) == ["order_status"]
