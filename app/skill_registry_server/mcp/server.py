"""The SDK's low-level server, with a handler for each method."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.extensions.skills import types as skill_types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from skill_registry.exact_json import mark_decimals
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.mcp import changes, instructions, tools
from skill_registry_server.mcp.context import McpRequestContext, asking

Context = ServerRequestContext[Any, Any]
Handler = Callable[[McpRequestContext, Any], Awaitable[dict[str, Any]]]

NOT_CACHEABLE = {"ttlMs": 0, "cacheScope": "private"}
"""A list differs from caller to caller, and a revocation holds at once."""


class _Server(Server[Any]):
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        """Promises clients of the older revisions the notifications that `changes.events` sends."""
        everything = NotificationOptions(prompts_changed=True, resources_changed=True, tools_changed=True)
        return super().create_initialization_options(everything)


def build_server() -> Server[Any]:
    server = _Server(
        "skill-registry",
        version=version("skill-registry"),
        get_tool_input_schema=lambda name: tools.schema_with_headers(asking.get(), name),
    )
    server.extensions[skill_types.EXTENSION_ID] = {"directoryRead": True}
    server.add_request_handler("tools/call", types.CallToolRequestParams, _call_tool)
    server.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, _listen)
    server.add_request_handler(
        "prompts/get", types.GetPromptRequestParams, _serving(instructions.get_prompt, {})
    )
    server.add_request_handler("resources/read", types.ReadResourceRequestParams, _serving(instructions.read))
    lists: list[tuple[str, Handler]] = [
        ("tools/list", _list_tools),
        ("prompts/list", instructions.list_prompts),
        ("resources/list", instructions.list_resources),
        ("resources/templates/list", instructions.list_templates),
    ]
    for method, handler in lists:
        server.add_request_handler(method, types.PaginatedRequestParams, _serving(handler))
    server.add_method(skill_types.LIST_SKILLS, _serving(instructions.list_skills))
    server.add_method(skill_types.GET_SKILL, _serving(instructions.get_skill))
    server.add_method(skill_types.READ_RESOURCE_DIRECTORY, _serving(instructions.read_directory))
    return server


def _asker(context: Context) -> McpRequestContext:
    assert context.request is not None
    asker: McpRequestContext = context.request.scope["asker"]
    return asker


def _meta(context: Context) -> dict[str, Any] | None:
    return (context.params or {}).get("_meta")


def _serving(
    handler: Handler, hints: dict[str, Any] = NOT_CACHEABLE
) -> Callable[[Context, Any], Awaitable[Any]]:
    async def serve(context: Context, params: Any) -> dict[str, Any]:
        try:
            result = await handler(_asker(context).with_meta(_meta(context)), params)
        except RegistryError as error:
            raise tools.protocol_error(error) from None
        return _for_revision(context, result, hints)

    return serve


def _for_revision(context: Context, result: dict[str, Any], hints: dict[str, Any]) -> dict[str, Any]:
    is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
    return result | hints | {"resultType": "complete"} if is_modern else result


async def _list_tools(asker: McpRequestContext, _: object) -> dict[str, Any]:
    return {"tools": jsontext.decode(tools.listed(asker).encoded)}


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> dict[str, Any]:
    """Takes the arguments as the transport read them, since the SDK rounds numbers."""
    assert context.request is not None
    sent = context.request.scope["message"]["params"]
    result = await tools.call(_asker(context), params.name, sent.get("arguments"), sent.get("_meta"))
    return _for_revision(context, mark_decimals(jsontext.decode(jsontext.encode(result))), {})


async def _listen(context: Context, params: types.SubscriptionsListenRequestParams) -> types.Result:
    try:
        asker = _asker(context).with_meta(_meta(context))
    except RegistryError as error:
        raise tools.protocol_error(error) from None
    return await changes.listen(asker, context, params)
