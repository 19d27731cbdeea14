import pytest

from tests.insight.test_mining import publish_shop
from tests.support.world import ok

pytestmark = pytest.mark.anyio
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def traceparent(trace_id):
    return {"traceparent": f"00-{trace_id}-00f067aa0ba902b7-01"}


def trace_ids(world):
    return [call["trace_id"] for call in reversed(ok(world.agent.get("/v1/calls"))["items"])]


async def test_mining_finds_a_sequence_in_mcp_calls(world, executor, connect):
    executor.on("/find_customer", lambda request: {"id": request.json["email"][::-1]})
    publish_shop(world, ["find_customer", "list_orders"])
    async with connect(query="?mode=search") as client:
        for number in range(1, 11):
            trace, email = f"{number:032x}", f"user-{number}@example.com"
            meta = {"skill-registry/trace-id": trace}
            await client.call_tool("search_skills", {"query": f"find customer {email}"}, meta=meta)
            await client.call_tool("find_customer", {"email": email}, meta=meta)
            await client.call_tool("list_orders", {"customer_id": email[::-1]}, meta=meta)
            ok(world.agent.post(f"/v1/traces/{trace}/outcome"))
    [proposal] = ok(world.author.post("/v1/mining"))["proposals"]
    assert proposal["steps"] == ["find_customer", "list_orders"]
    assert (proposal["traces"], len(proposal["cases_for"])) == (10, 10)


def test_an_mcp_calls_trace_is_its_own_id_or_else_its_traceparents(world):
    world.publish()
    headers = {"Accept": "application/json, text/event-stream", **traceparent(TRACE)}
    own = {"skill-registry/trace-id": "task-1"}
    for meta in (own | traceparent("a" * 32), traceparent("a" * 32), {"traceparent": 7}, {}):
        params = {"name": "order_status", "arguments": {"order_id": "A1"}, "_meta": meta}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        assert not ok(world.agent.post("/mcp", json=message, headers=headers))["result"]["isError"]
    assert trace_ids(world) == ["task-1", "a" * 32, TRACE, TRACE]


def test_rest_calls_and_searches_join_the_trace_of_their_traceparent(world):
    world.publish()
    call = {"skill": "order_status", "arguments": {"order_id": "A1"}}
    ok(world.agent.post("/v1/search", json={"query": "order status"}, headers=traceparent(TRACE)))
    for body, trace in ((call, TRACE), (call | {"trace_id": "task-1"}, TRACE), (call, "0" * 32)):
        ok(world.agent.post("/v1/invoke", json=body, headers=traceparent(trace)))
    assert trace_ids(world) == [TRACE, "task-1", None]
    assert len(ok(world.agent.get("/v1/decisions", params={"trace_id": TRACE}))["items"]) == 1
