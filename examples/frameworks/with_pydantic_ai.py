"""A Pydantic AI agent whose tools are its skills in the registry.

    pip install 'pydantic-ai-slim[openai]'
    python with_pydantic_ai.py openai:MODEL 'Where is order A1001?'

Set SKILL_REGISTRY_TOKEN to the agent's token, and SKILL_REGISTRY_URL unless the registry is local.
"""

import asyncio
import sys
from typing import Any

from pydantic_ai import Agent, FunctionToolset, Tool
from pydantic_ai.models import Model

from skill_registry import AsyncClient


def as_tool(registry: AsyncClient, function: dict[str, Any]) -> Tool[None]:
    async def call(**arguments: Any) -> str:
        return (await registry.invoke(function["name"], arguments)).text

    return Tool.from_schema(
        call, function["name"], function["description"], function["parameters"], strict=False
    )


async def ask(registry: AsyncClient, model: Model | str, question: str) -> str:
    tools = [as_tool(registry, each["function"]) for each in await registry.tools("openai")]
    return (await Agent(model, toolsets=[FunctionToolset(tools)]).run(question)).output


async def main(model: str, question: str) -> None:
    async with AsyncClient() as registry:
        print(await ask(registry, model, question))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
