"""Each example runs on its real framework. The scripted model gets an argument wrong, then mends it."""

import asyncio
import json
import runpy
from pathlib import Path

import pytest

from skill_registry import AsyncClient
from tests.support.agents import publish_folder

EXAMPLES = Path(__file__).parents[2] / "examples" / "frameworks"
ATTEMPTS = [{"order": "A1"}, {"order_id": "A1"}]


@pytest.fixture
def ask(world):
    world.publish(when_not_to_use=["refunds"])
    world.executor.on("/order_status", {"status": "shipped"})

    def ask(example, model, *more):
        async def run():
            async with AsyncClient(world.url, world.agent.token) as registry:
                return await runpy.run_path(EXAMPLES / example)["ask"](registry, model, "Where is A1?", *more)

        return asyncio.run(run())

    return ask


def check(world, tools, results):
    assert "Do not use when" in str(tools) and "order_id" in str(tools)
    assert "invalid_arguments" in results[0] and '{"status":"shipped"}' in results[1]
    assert [request.json for request in world.executor.requests] == [{"order_id": "A1"}]


def test_pydantic_ai(world, ask):
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    steps, seen = iter([*(ToolCallPart("order_status", each) for each in ATTEMPTS), TextPart("Shipped.")]), []

    def model(messages, info):
        seen.append((info.function_tools, messages[-1].parts[0].content))
        return ModelResponse(parts=[next(steps)])

    assert ask("with_pydantic_ai.py", FunctionModel(model)) == "Shipped."
    check(world, seen[0][0], [content for _, content in seen[1:]])


def test_openai_agents(world, ask):
    from agents import set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    set_tracing_disabled(True)
    calls = [[function_call("order_status", each, call_id=str(each))] for each in ATTEMPTS]
    model = ScriptedModel([*calls, [assistant_message("Shipped.")]])
    assert ask("with_openai_agents.py", model) == "Shipped."
    check(world, model.calls[0].tools, [call.input[-1]["output"] for call in model.calls[1:]])


def test_agentscope(world, ask, tmp_path):
    from agentscope.credential import OpenAICredential
    from agentscope.formatter import OpenAIChatFormatter
    from agentscope.message import TextBlock, ToolCallBlock
    from agentscope.model import ChatModelBase, ChatResponse

    publish_folder(world)
    calls = [*(("order_status", each) for each in ATTEMPTS), ("Skill", {"skill": "returns"})]
    blocks = [ToolCallBlock(id=str(each), name=name, input=json.dumps(each)) for name, each in calls]
    steps, seen = iter([*blocks, TextBlock(text="Shipped.")]), []

    class Scripted(ChatModelBase):
        formatter = OpenAIChatFormatter()

        async def _call_api(self, model_name, messages, tools=None, **_):
            seen.append((tools, [each.model_copy(deep=True) for each in messages]))
            return ChatResponse(content=[next(steps)], is_last=True)

    model = Scripted(OpenAICredential(api_key="unused"), "scripted", Scripted.Parameters(), stream=False)
    assert ask("with_agentscope.py", model, tmp_path / "skills") == "Shipped."
    tools, messages = seen[-1]
    results = [str(block.output) for each in messages for block in each.get_content_blocks("tool_result")]
    check(world, tools, results)
    assert "<name>returns</name>" in messages[0].get_text_content() and "Check the date" in results[2]
