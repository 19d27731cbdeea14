"""Parameters with names that a provider refuses."""

import re

import jsonschema_rs

from tests.invoke.test_key_in_query import stored
from tests.support.world import ok

TEXT = {"type": "string"}
PARAMETERS = {
    "type": "object",
    "properties": {"filter[id]": TEXT, "filter_id": TEXT, "密码": TEXT, "x" * 65: TEXT | {"writeOnly": True}},
    "required": ["filter[id]"],
    "dependentRequired": {"filter_id": ["filter[id]"]},
    "additionalProperties": False,
}


def rpc(client, method, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    headers = {"Accept": "application/json", "MCP-Protocol-Version": "2025-11-25"}
    return ok(client.post("/mcp", json=message, headers=headers))["result"]


def test_a_model_sees_each_under_an_alias_and_the_executor_under_its_own_name(world):
    world.publish(parameters=PARAMETERS)
    schema = rpc(world.agent, "tools/list")["tools"][0]["inputSchema"]
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema["properties"])
    values = ["7", "8", "hunter2-a", "hunter2-b"]
    listed = dict(zip(schema["properties"], values, strict=True))
    own = dict(zip(PARAMETERS["properties"], values, strict=True))
    assert jsonschema_rs.is_valid(schema, listed)
    assert "filter[id]" in schema["properties"][schema["required"][0]]["description"]
    for arguments in (listed, own, listed | {"filter_id": 8}):
        assert not rpc(world.agent, "tools/call", name="order_status", arguments=arguments).get("isError")
    assert [each.json for each in world.executor.got("/order_status")] == [own] * 3

    ok(world.agent.invoke("order_status", listed | {"filter[id]": "both-names"}), 422)
    assert "both-names" in stored(world) and "hunter2" not in stored(world)
