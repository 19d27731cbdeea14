"""How a skill is run: one model for each type of executor."""

from typing import Annotated

from pydantic import Field

from skill_registry_server.manifest.executors.composite import CompositeExecutor
from skill_registry_server.manifest.executors.http import HttpExecutor
from skill_registry_server.manifest.executors.mcp import McpExecutor
from skill_registry_server.manifest.executors.prompt import PromptExecutor

Executor = Annotated[
    HttpExecutor | McpExecutor | PromptExecutor | CompositeExecutor, Field(discriminator="type")
]
