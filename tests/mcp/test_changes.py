import json

import anyio
import pytest
from mcp.server import subscriptions
from mcp_types import ToolListChangedNotification

from tests.support.agents import publish_folder
from tests.support.world import ok

pytestmark = pytest.mark.anyio
HANDSHAKE = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}


@pytest.mark.parametrize("connect", ["2026-07-28"], indirect=True)
async def test_a_listener_hears_of_its_own_list_alone_until_its_token_ends(world, connect):
    agent = world.principal("listener", grants=[{"skills": "order_*"}, {"skills": "returns"}])
    uri = "skill://returns/SKILL.md"
    async with (
        connect(agent) as client,
        client.listen(tools_list_changed=True, resource_subscriptions=[uri]) as heard,
    ):
        with anyio.fail_after(30):
            world.publish("payroll")
            publish_folder(world)
            assert await anext(heard) == subscriptions.ResourceUpdated(uri)
            world.publish("order_status")
            assert await anext(heard) == subscriptions.ToolsListChanged()
            ok(world.admin.delete("/v1/principals/listener"))
            assert [event async for event in heard] == []


@pytest.mark.parametrize("connect", ["legacy"], indirect=True)
async def test_an_older_client_hears_too(world, connect):
    heard = anyio.Event()

    async def on_message(message):
        if isinstance(message, ToolListChangedNotification):
            heard.set()

    async with connect(message_handler=on_message) as client:
        assert client.server_capabilities.tools.list_changed
        world.publish()
        with anyio.fail_after(30):
            await heard.wait()


def test_another_replica_tells_what_was_missed_and_lets_go_when_it_stops(start):
    world, other = start(), start()
    hello = world.agent.post(
        "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HANDSHAKE}
    )
    world.publish()
    headers = {"Accept": "text/event-stream", "Mcp-Session-Id": hello.headers["mcp-session-id"]}
    with world.agent.stream("GET", f"{other.url}/mcp", headers=headers) as stream:
        other.server.registry.draining = True
        told = [json.loads(line[5:])["method"] for line in stream.iter_lines() if line.startswith("data:")]
    assert told == ["notifications/tools/list_changed"]
