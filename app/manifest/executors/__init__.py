"""How a skill is run: one model for each type of executor."""

from typing import Annotated

from pydantic import Field

from app.manifest.executors.composite import CompositeExecutor
from app.manifest.executors.http import HttpExecutor
from app.manifest.executors.mcp import McpExecutor
from app.manifest.executors.prompt import PromptExecutor

Executor = Annotated[
    HttpExecutor | McpExecutor | PromptExecutor | CompositeExecutor, Field(discriminator="type")
]
