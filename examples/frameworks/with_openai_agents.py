"""An OpenAI Agents agent whose tools are its skills in the registry.

    pip install openai-agents
    python with_openai_agents.py MODEL 'Where is order A1001?'

Set SKILL_REGISTRY_TOKEN to the agent's token, and SKILL_REGISTRY_URL unless the registry is local.
"""

import asyncio
import sys
from typing import Any

from agents import Agent, FunctionTool, Model, Runner
from agents.tool_context import ToolContext

from skill_registry import AsyncClient


def as_tool(registry: AsyncClient, function: dict[str, Any]) -> FunctionTool:
    async def call(context: ToolContext[Any], _arguments: str) -> str:
        return (await registry.run_tool_call(context.tool_call))["output"]

    name, description, parameters = function["name"], function["description"], function["parameters"]
    return FunctionTool(name, description, parameters, call, strict_json_schema=False)


async def ask(registry: AsyncClient, model: Model | str, question: str) -> str:
    tools = [as_tool(registry, each) for each in await registry.tools("openai-responses")]
    return (await Runner.run(Agent(name="assistant", model=model, tools=tools), question)).final_output


async def main(model: str, question: str) -> None:
    async with AsyncClient() as registry:
        print(await ask(registry, model, question))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
