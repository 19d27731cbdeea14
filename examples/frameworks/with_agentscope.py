"""An AgentScope 2 agent: callable skills are its tools, and instruction skills come through a skill loader.

    pip install agentscope
    python with_agentscope.py MODEL 'Where is order A1001?'

Set SKILL_REGISTRY_TOKEN to the agent's token, and SKILL_REGISTRY_URL unless the registry is local.
The model is reached with OPENAI_API_KEY, and OPENAI_BASE_URL if it is not OpenAI's own.
"""

import asyncio
import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from agentscope.agent import Agent
from agentscope.credential import OpenAICredential
from agentscope.message import TextBlock, ToolResultState, UserMsg
from agentscope.model import ChatModelBase, OpenAIChatModel
from agentscope.permission import PermissionBehavior, PermissionDecision
from agentscope.skill import LocalSkillLoader, Skill, SkillLoaderBase
from agentscope.tool import FunctionTool, ToolChunk, Toolkit

from skill_registry import AsyncClient, RegistryError

# Otherwise AgentScope would ask its user before every call, on top of the registry's own approvals.
GRANTED = PermissionDecision(behavior=PermissionBehavior.ALLOW, message="The registry checks each call.")


class RegistrySkillLoader(SkillLoaderBase):
    """Keeps a folder in step with the agent's instruction skills. Through an outage, the folder serves."""

    def __init__(self, registry: AsyncClient, folder: Path) -> None:
        self.registry = registry
        self.folder = folder
        self.pulled: dict[str, str] | None = None

    async def list_skills(self) -> list[Skill]:
        listed = {
            each.id: each.version for each in await self.registry.skills() if each.kind == "instructions"
        }
        if listed != self.pulled:
            try:
                await self.registry.pull(self.folder, prune=True)
                self.pulled = listed
            except RegistryError as error:
                logging.warning("Using the skills pulled earlier: %s", error)
        loaders = [LocalSkillLoader(str(self.folder / each.replace("_", "-"))) for each in listed]
        return [skill for loader in loaders for skill in await loader.list_skills()]


def as_tool(registry: AsyncClient, function: dict[str, Any], *, reads: bool) -> FunctionTool:
    async def call(**arguments: Any) -> ToolChunk:
        answer = await registry.invoke(function["name"], arguments)
        state = ToolResultState.SUCCESS if answer.ok else ToolResultState.ERROR
        return ToolChunk(content=[TextBlock(text=answer.text)], state=state)

    name, description, parameters = function["name"], function["description"], function["parameters"]
    return FunctionTool(
        call, name, description, parameters, is_concurrency_safe=reads, is_read_only=reads, permission=GRANTED
    )


async def ask(registry: AsyncClient, model: ChatModelBase, question: str, folder: Path) -> str:
    levels = {each.id: each.permission_level for each in await registry.skills() if each.kind == "tool"}
    functions = [each["function"] for each in await registry.tools("openai")]
    tools = [
        as_tool(registry, each, reads=levels[each["name"]] == "read")
        for each in functions
        if each["name"] in levels
    ]
    toolkit = Toolkit(tools=tools, skills_or_loaders=[RegistrySkillLoader(registry, folder)])
    agent = Agent(name="assistant", system_prompt="Help the user.", model=model, toolkit=toolkit)
    return (await agent.reply(UserMsg("user", question))).get_text_content() or ""


async def main(model_name: str, question: str) -> None:
    credential = OpenAICredential(
        api_key=os.environ["OPENAI_API_KEY"], base_url=os.environ.get("OPENAI_BASE_URL")
    )
    model = OpenAIChatModel(credential=credential, model=model_name, stream=False)
    with tempfile.TemporaryDirectory() as folder:
        async with AsyncClient() as registry:
            print(await ask(registry, model, question, Path(folder)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
