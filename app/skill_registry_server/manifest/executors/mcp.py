from typing import Literal

from pydantic import Field

from skill_registry_server.manifest.executors.base import RemoteExecutor
from skill_registry_server.manifest.executors.jobs import JobSettings


class McpExecutor(RemoteExecutor):
    type: Literal["mcp"] = "mcp"
    tool: str
    job: JobSettings | None = Field(default=None, description="For a tool that runs as a task.")
