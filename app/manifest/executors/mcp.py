from typing import Literal

from app.manifest.executors.base import RemoteExecutor


class McpExecutor(RemoteExecutor):
    type: Literal["mcp"] = "mcp"
    tool: str
