"""Large values take turns, and come out as small ones do."""

import json
import threading

import pytest
import sqlalchemy as sa

from skill_registry_server.core import jsontext
from skill_registry_server.db.tables.calls import CallRow
from tests.support.executor import Reply
from tests.support.servers import eventually
from tests.support.world import ok, refusal

ANY = {"type": "object", "additionalProperties": True}
MCP = {"Accept": "application/json, text/event-stream"}


def order(lines):
    return {"z": 1.0, "lines": [{"sku": f'"{n}.0,', "price": n / 2} for n in range(lines)]}


def is_genuine(world, answer):
    return ok(world.agent.post("/v1/receipts/verify", json=answer))["valid"]


def recorded(world, column):
    [(text,)] = eventually(lambda: world.server.query(sa.select(column)))
    return json.loads(text)


@pytest.mark.parametrize("lines", [3_000, 30_000])
def test_a_large_reply_is_checked_summarised_and_signed_over_rest_and_mcp(world, lines):
    data = order(lines)
    world.executor.on("/order_status", Reply(data))
    rules = ["!(result.lines[?price < `0`])"]
    world.publish(output=ANY, summary="{length(result.lines)} lines", postconditions=rules)
    answer = ok(world.agent.invoke("order_status"))
    assert (json.dumps(answer["data"]), answer["summary"]) == (json.dumps(data), f"{lines} lines")
    assert is_genuine(world, answer)
    assert recorded(world, CallRow.result) == {"$omitted_bytes": len(jsontext.encode(data))}

    params = {"name": "order_status", "_meta": {"skill-registry/for-model": False}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    result = ok(world.agent.post("/mcp", json=call, headers=MCP))["result"]
    assert result["structuredContent"] == json.loads(result["content"][0]["text"]) == data
    assert is_genuine(world, result["_meta"]["skill-registry/answer"] | {"data": data})

    data["lines"][-1]["price"] = -1
    world.executor.on("/order_status", Reply(data))
    assert refusal(world.agent.invoke("order_status")) == (502, "invalid_output")


def test_a_write_whose_reply_came_in_time_does_not_time_out_while_it_is_read(world, monkeypatch):
    parse, timed_out = jsontext.parse, threading.Event()

    def slowly(text, max_depth):
        if len(text) > 200_000:
            threading.Timer(1.2, timed_out.set).start()
            timed_out.wait()
        return parse(text, max_depth)

    monkeypatch.setattr(jsontext, "parse", slowly)
    world.executor.on("/order_status", Reply(order(10_000)))
    executor = world.manifest()["executor"] | {"timeout_seconds": 1}
    world.publish(permission_level="write", requires_approval=False, output=ANY, executor=executor)
    assert ok(world.agent.invoke("order_status"))["data"] == order(10_000)
    assert timed_out.is_set()


def test_secrets_of_arguments_too_large_to_record_are_masked_in_the_result(world):
    world.executor.on("/order_status", Reply({"said": "hunter2 and swordfish"}))
    world.publish(parameters=ANY, output=ANY)
    arguments = {"password": "hunter2", "log": "pass" * 200_702 + " db://u:swordfish@host"}
    ok(world.agent.invoke("order_status", arguments))
    assert recorded(world, CallRow.result) == {"said": "[masked] and [masked]"}
    assert list(recorded(world, CallRow.arguments)) == ["$omitted_bytes"]


def test_a_batch_of_too_many_values_is_refused(world):
    body = b'{"action":"register","items":[' + b"{}," * 600_000 + b"{}]}"
    problem = ok(world.author.post("/v1/batch", content=body), 413)
    assert "more than 1000000 values" in problem["detail"]


@pytest.mark.parametrize("path", ["/v1/invoke", "/v1/search", "/v1/route"])
def test_the_first_of_very_many_errors_are_explained(world, path):
    body = {f"f{number}": 0 for number in range(20_000)}
    errors = ok(world.agent.post(path, json=body), 422)["errors"]
    assert [error["pointer"] for error in errors] == [f"/f{number}" for number in range(50)]
