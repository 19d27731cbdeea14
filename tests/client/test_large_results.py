"""A large result through the Python client and the command line."""

import json
import re

import pytest

from skill_registry import Client
from tests.invoke.test_content import publish_http, publish_mcp, text
from tests.invoke.test_large_results import ROWS, compact, stored
from tests.support.command_line import Shell
from tests.support.executor import Reply

# For each provider: a tool call, and the text in its result.
PROVIDERS = {
    "openai": (
        lambda name, given: {"id": "1", "function": {"name": name, "arguments": json.dumps(given)}},
        lambda result: result["content"],
    ),
    "openai-responses": (
        lambda name, given: {"type": "function_call", "call_id": "1", "name": name, "arguments": given},
        lambda result: result["output"],
    ),
    "anthropic": (
        lambda name, given: {"type": "tool_use", "id": "1", "name": name, "input": given},
        lambda result: result["content"],
    ),
    "gemini": (
        lambda name, given: {"functionCall": {"name": name, "args": given}},
        lambda result: result["functionResponse"]["response"]["output"],
    ),
}


@pytest.fixture
def client(world):
    publish_http(world, Reply(ROWS))
    with Client(world.url, world.agent.token) as client:
        yield client


def test_each_provider_lists_the_tool_and_gets_pages_that_add_up(client):
    for format, (call, said) in PROVIDERS.items():
        assert re.findall(r'"name": "(\w+)"', json.dumps(client.tools(format))) == ["fetch", "readResult"]
        turns = [said(client.run_tool_call(call("fetch", {})))]
        while found := re.search(r"call (\w+) with (\{.*?\})", turns[-1]):
            turns.append(said(client.run_tool_call(call(found[1], json.loads(found[2])))))
        assert len(turns) > 1 and "".join(turn.rpartition("\n")[2] for turn in turns) == compact(ROWS)


def test_only_a_program_with_a_model_gets_an_excerpt(world, client):
    assert client.invoke("fetch").text == compact(ROWS) and not stored(world)
    assert "## readResult" in client.prompt()
    answer = client.invoke("fetch")
    assert answer.text.startswith("Shape: ") and answer.data == ROWS and client.verify(answer)
    assert not client.invoke("fetch", for_model=False).excerpt


def test_data_that_repeats_the_text_in_other_words_counts_too(world):
    words = "订单已经发货了" * 70
    publish_mcp(
        world, {"content": [text(words)], "structuredContent": {"file": words}}, max_result_tokens=1000
    )
    with Client(world.url, world.agent.token) as client:
        assert client.invoke("fetch", for_model=True).text.count(words) == 1


def test_the_command_line_prints_the_excerpt_and_selects(world, client):
    shell = Shell(world)
    assert "Page 1 of " in shell("invoke fetch --for-model", by=world.agent).stderr
    id = shell.json("invoke fetch --for-model", by=world.agent)["invocation_id"]
    selected = shell(f"invoke readResult result_id={id} select=rows[?open].id", by=world.agent)
    assert selected.stdout == "[7,1007,2007,3007]\n"


def test_a_tool_call_has_no_field_that_an_older_replica_would_refuse(executor):
    executor.on("/v1/invoke", {"code": "ok"})
    with Client(executor.url, "token") as client:
        client.run_tool_call({"name": "fetch", "args": {}})
    assert executor.got("/v1/invoke")[0].json == {"skill": "fetch", "arguments": {}}
