from typing import Literal

from skill_registry_server.manifest.executors.base import RemoteExecutor


class McpExecutor(RemoteExecutor):
    type: Literal["mcp"] = "mcp"
    tool: str
