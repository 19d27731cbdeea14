from typing import Any, Literal

from pydantic import Field

from skill_registry_server.manifest.executors.base import RemoteExecutor
from skill_registry_server.manifest.executors.jobs import McpJobSettings


class McpExecutor(RemoteExecutor):
    type: Literal["mcp"] = "mcp"
    tool: str
    output_schema: dict[str, Any] | None = Field(
        default=None,
        description="The tool's `outputSchema` at import, to notice drift. No result is checked by it.",
    )
    job: McpJobSettings | None = Field(default=None, description="For a tool that runs as a task.")
