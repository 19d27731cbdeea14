"""No path that a call's values take rounds a number."""

import json
from decimal import Decimal

import pytest
import structlog

from skill_registry import Client
from skill_registry_server.manifest.expressions.rules import evaluate
from skill_registry_server.mcp.transport import Transport
from tests.support.command_line import Shell
from tests.support.console import Console, text_of
from tests.support.executor import Reply
from tests.support.searching import tool_call
from tests.support.servers import eventually
from tests.support.world import ok, refusal, version_path

ONE = "1.000000000000000001"
TEXT = f'{{"n":[{ONE},12345678901234567.89,1E+400,1E-400,0.1]}}'
NUMBERS = {"type": "object", "properties": {"n": {"type": "array", "items": {"type": "number"}}}}
CONTEXT = {"type": "object", "properties": {"c": {"type": "array"}}}
JSON = {"Content-Type": "application/json"}


def exact(text):
    return json.loads(text, parse_float=Decimal)


VALUE = exact(TEXT)


def publish_echo(world, id="echo", **fields):
    world.executor.on(f"/{id}", lambda request: Reply(request.body, headers=JSON))
    return world.publish(id, **{"parameters": NUMBERS, "output": NUMBERS} | fields)


def invoke(world, arguments=TEXT, skill="echo", context="null", **headers):
    body = f'{{"skill":"{skill}","arguments":{arguments},"context":{context}}}'
    return world.agent.post("/v1/invoke", content=body, headers=JSON | headers)


def test_the_executor_the_response_the_receipt_and_the_log(world):
    publish_echo(world, context=CONTEXT)
    context = TEXT.replace("n", "c")
    response = invoke(world, context=context)
    [sent] = world.executor.requests
    assert (sent.body.decode(), sent.headers["Skill-Context"]) == (TEXT, context)
    assert exact(response.text)["data"] == VALUE

    for text, is_valid in [(response.text, True), (response.text.replace(ONE, "1.0"), False)]:
        assert ok(world.agent.post("/v1/receipts/verify", content=text))["valid"] is is_valid
    id = exact(response.text)["invocation_id"]
    record = exact(world.author.get(f"/v1/calls/{id}").text)
    assert record["arguments"] == record["result"] == VALUE
    assert record["context"] == exact(context)
    assert TEXT in world.author.get(f"/v1/traces/{id}").text


def test_an_approval_and_a_key_hold_for_the_exact_number(world):
    publish_echo(world, permission_level="write")
    other, key = TEXT.replace(ONE, "1.000000000000000002"), {"Idempotency-Key": "a"}
    approval = f"/v1/approvals/{ok(invoke(world), 202)['approval_id']}"
    assert exact(world.approver.get(approval).text)["arguments"] == VALUE
    ok(world.approver.post(approval, json={"decision": "approve"}))
    assert refusal(invoke(world, other)) == (202, "approval_required")

    first = invoke(world, **key)
    assert exact(first.text)["data"] == VALUE
    assert invoke(world, **key).text == first.text
    assert refusal(invoke(world, other, **key)) == (422, "idempotency_key_reused")


def test_the_schema_judges_every_digit(world):
    limited = {"type": "object", "properties": {"n": {"type": "number", "maximum": 1}}}
    publish_echo(world, parameters=limited, output=None)
    assert f"must be at most 1; got {ONE}" in ok(invoke(world, f'{{"n":{ONE}}}'), 422)["message"]
    assert '"data":{"n":0.99999999999999999999}' in invoke(world, '{"n":"0.99999999999999999999"}').text
    assert "exponent" in ok(invoke(world, '{"n":1e-99999}'), 422)["message"]


@pytest.mark.parametrize("through_the_sdk", [False, True])
def test_mcp(world, monkeypatch, through_the_sdk):
    publish_echo(world)
    if through_the_sdk:
        monkeypatch.setattr(Transport, "_is_regular", lambda *_: False)
    prefix = "io.modelcontextprotocol/"
    for version in ("2025-11-25", "2026-07-28"):
        meta = json.dumps({f"{prefix}protocolVersion": version, f"{prefix}clientCapabilities": {}})
        params = f'{{"name":"echo","arguments":{TEXT},"_meta":{meta if version > "2026" else "{}"}}}'
        headers = {"MCP-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": "echo"}
        body = f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}'
        result = exact(world.agent.post("/mcp", content=body, headers=JSON | headers).text)["result"]
        assert (result["structuredContent"], result["content"][0]["text"]) == (VALUE, TEXT)


def test_the_client_and_the_command_line(world):
    publish_echo(world)
    with Client(world.url, world.agent.token) as client:
        answer = client.invoke("echo", VALUE)
        assert answer.data == {"n": [*VALUE["n"][:-1], 0.1]}
        assert client.verify(answer)
        call = {"id": "1", "function": {"name": "echo", "arguments": TEXT}}
        assert client.run_tool_call(call)["content"] == TEXT
        gemini = client.run_tool_call({"name": "echo", "args": VALUE})
        assert gemini["functionResponse"]["response"]["output"]["n"][0] == ONE
    with structlog.testing.capture_logs():
        assert exact(Shell(world)(f"invoke echo '{TEXT}'", by=world.agent).stdout) == VALUE


def test_trying_a_version_by_rest_and_in_the_console(world):
    world.executor.on("/echo", lambda request: Reply(request.body, headers=JSON))
    record = world.approve(world.register("echo", parameters=NUMBERS, context=CONTEXT))
    tried = world.author.post(f"{version_path(record)}/try", content=f'{{"arguments":{TEXT}}}')
    assert exact(tried.text)["data"] == VALUE

    with Console(world.url) as console:
        console.send_form("/sign-in", token=world.author.token)
        fields = {"arguments/n": f"[{ONE}]", "context": f"c: [{ONE}]"}
        assert ONE in text_of(console.send_form("/skills/echo/versions/1.0.0/try", **fields))
    sent = world.executor.requests[-1]
    assert (sent.body.decode(), sent.headers["Skill-Context"]) == (f'{{"n":[{ONE}]}}', f'{{"c":[{ONE}]}}')


def test_an_attribute(world, start):
    publish_echo(world, context=CONTEXT)
    hook = {"url": world.executor.on("/hook", {}), "events": ["principal.updated"]}
    ok(world.admin.post("/v1/webhooks", json=hook), 201)
    token, attributes = world.agent.token, f'{{"c":[{ONE}]}}'
    changed = world.admin.patch("/v1/principals/agent", content=f'{{"attributes":{attributes}}}')
    assert exact(changed.text)["attributes"] == exact(attributes)
    ok(start().client(token=token).invoke("echo"))
    assert world.executor.got("/echo")[0].headers["Skill-Context"] == attributes
    assert attributes in world.admin.get("/v1/events").text
    assert attributes in eventually(lambda: world.executor.got("/hook"))[0].body.decode()

    # A replica of 0.1.0 could not load this row.
    too_large = world.admin.patch("/v1/principals/agent", content='{"attributes":{"c":1e400}}')
    assert refusal(too_large) == (422, "invalid_request")


@pytest.mark.parametrize("path", ["/v1/search", "/v1/search?format=mcp"])
def test_the_context_of_a_search(world, path):
    world.publish(requires=[{"check": "limit > `1`"}])
    found = world.agent.post(path, content=f'{{"query":"order","context":{{"limit":{ONE}}}}}')
    assert [hit["id"] for hit in ok(found)["results"]] == ["order_status"]


def test_a_golden_case(world, tmp_path):
    publish_echo(world, description="Use when a customer asks about a parcel or an order.")
    arguments, file = f'{{"n":[{ONE}]}}', tmp_path / "cases.jsonl"
    file.write_text(f'{{"query":"where is my parcel","expected":"echo","arguments":{arguments}}}')
    with structlog.testing.capture_logs():
        Shell(world)(f"cases import {file}", by=world.author)
    assert arguments in world.author.get("/v1/cases").text

    rival = world.approve(world.register("parcel", description="Use when asked: where is my parcel?"))
    blocked = world.author.post(f"{version_path(rival)}/publish")
    assert refusal(blocked) == (409, "routing_regression") and arguments in blocked.text


def test_a_composite(world):
    publish_echo(world)
    step = {"id": "echo", "skill": "echo", "arguments": {"n": "input.n"}, "when": "input.n[0] > `1`"}
    executor = {"type": "composite", "steps": [step], "result": "{n: [sum(steps.echo.n[:2])]}"}
    world.publish("flow", parameters=NUMBERS, executor=executor)
    data = exact(invoke(world, skill="flow").text)["data"]
    assert data == {"n": [Decimal("12345678901234568.890000000000000001")]}


def test_a_prompt_and_a_route(start, executor):
    world = start(chat_url=executor.url, chat_model="small")
    world.publish(
        "echo", parameters=NUMBERS, output=NUMBERS, executor={"type": "prompt", "template": "{{ n }}"}
    )
    executor.on("/chat/completions", {"choices": [{"message": {"content": TEXT}}]})
    assert exact(invoke(world).text)["data"] == VALUE
    assert exact(executor.requests[0].json["messages"][1]["content"]) == VALUE["n"]

    executor.on("/chat/completions", tool_call("echo", TEXT))
    assert (
        exact(world.agent.post("/v1/route", json={"query": "how far along is the order"}).text)["arguments"]
        == VALUE
    )


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("n > `0.1`", True),
        ("n == `0.1`", False),
        ("n == `0.100000000000000000001`", True),
        ("contains(`[0.100000000000000000001]`, n)", True),
        ("to_number(n) == n && to_number(to_string(n)) == n", True),
        ("to_string([n])", "[0.100000000000000000001]"),
        ("type(n)", "number"),
        ("abs(`-1.0000000000000000000000000000000001`)", Decimal("1.0000000000000000000000000000000001")),
        ("[floor(n), ceil(n)]", [0, 1]),
        ("max([n, `0.1`]) == n && min([n, `0.1`]) == `0.1`", True),
        ("sort([n, `0.1`, `0`])[1]", 0.1),
        ("max_by([{a: n}, {a: `0.1`}], &a).a == n", True),
        ("sort_by([{a: n}, {a: `0.1`}], &a)[0].a", 0.1),
        ("sum([n, `0.2`])", Decimal("0.300000000000000000001")),
        ("avg([n, `0.1`])", Decimal("0.1000000000000000000005")),
    ],
)
def test_expressions(expression, expected):
    assert evaluate(expression, {"n": Decimal("0.100000000000000000001")}) == expected
