"""`resources/read`: a file of an instruction skill, or a resource that a tool's result linked to."""

from typing import Any

from mcp_types import ReadResourceRequestParams

from skill_registry_server.mcp import instructions
from skill_registry_server.mcp.context import McpRequestContext


async def read_resource(ctx: McpRequestContext, params: ReadResourceRequestParams) -> dict[str, Any]:
    """`skill://` is the registry's own, so that no tool's link can pass for reviewed instructions."""
    if params.uri.startswith(instructions.SCHEME):
        return await instructions.read_resource(ctx, params)
    return {"contents": await ctx.registry.invoker.links.read(ctx.principal, params.uri, ctx.context)}
