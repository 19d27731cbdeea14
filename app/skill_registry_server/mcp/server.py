"""The SDK's low-level server, with a handler for each method."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.extensions.skills import types as skill_types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.invoke.executors.mcp.wire import TASKS_EXTENSION
from skill_registry_server.mcp import changes, instructions, resources, tools
from skill_registry_server.mcp.context import McpRequestContext, current_context

Context = ServerRequestContext[Any, Any]
Handler = Callable[[McpRequestContext, Any], Awaitable[dict[str, Any]]]

NOT_CACHEABLE = {"ttlMs": 0, "cacheScope": "private"}
"""A list differs from caller to caller, and a revocation holds at once."""
_NAME, _VERSION = "skill-registry", version("skill-registry")
_SERVER_INFO = {types.SERVER_INFO_META_KEY: {"name": _NAME, "version": _VERSION}}
_HANDSHAKE_TASKS: dict[str, Any] = {"cancel": {}, "requests": {"tools": {"call": {}}}}


class _Server(Server[Any]):
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        """Promise clients of the older revisions the notifications that `changes.events` sends."""
        everything = NotificationOptions(prompts_changed=True, resources_changed=True, tools_changed=True)
        options = super().create_initialization_options(everything)
        options.capabilities.tasks = types.ServerTasksCapability.model_validate(_HANDSHAKE_TASKS)
        return options


def build_server() -> Server[Any]:
    server = _Server(
        _NAME,
        version=_VERSION,
        get_tool_input_schema=lambda name: tools.schema_with_headers(current_context.get(), name),
    )
    server.extensions[skill_types.EXTENSION_ID] = {"directoryRead": True}
    server.extensions[TASKS_EXTENSION] = {}
    add, page = server.add_request_handler, types.PaginatedRequestParams
    add("tools/list", page, _sdk_handler(_list_tools))
    add("tools/call", types.CallToolRequestParams, _accept_call)
    add("prompts/list", page, _sdk_handler(instructions.list_prompts))
    add("prompts/get", types.GetPromptRequestParams, _sdk_handler(instructions.get_prompt, {}))
    add("resources/list", page, _sdk_handler(instructions.list_resources))
    add("resources/templates/list", page, _sdk_handler(instructions.list_templates))
    add("resources/read", types.ReadResourceRequestParams, _sdk_handler(resources.read_resource))
    add("subscriptions/listen", types.SubscriptionsListenRequestParams, _listen)
    server.add_method(skill_types.LIST_SKILLS, _sdk_handler(instructions.list_skills))
    server.add_method(skill_types.GET_SKILL, _sdk_handler(instructions.get_skill))
    server.add_method(skill_types.READ_RESOURCE_DIRECTORY, _sdk_handler(instructions.read_directory))
    return server


def _request_context(context: Context) -> McpRequestContext:
    assert context.request is not None
    ctx: McpRequestContext = context.request.scope["mcp_context"]
    return ctx


@contextmanager
def _handling(context: Context) -> Iterator[McpRequestContext]:
    """Yield the request's context with its `_meta`, and turn errors into the protocol's."""
    try:
        yield _request_context(context).with_meta((context.params or {}).get("_meta"))
    except RegistryError as error:
        raise tools.protocol_error(error) from None


def _sdk_handler(
    handler: Handler, hints: dict[str, Any] = NOT_CACHEABLE
) -> Callable[[Context, Any], Awaitable[Any]]:
    async def serve(context: Context, params: Any) -> dict[str, Any]:
        with _handling(context) as ctx:
            return _for_revision(context, await handler(ctx, params), hints)

    return serve


def _for_revision(context: Context, result: dict[str, Any], hints: dict[str, Any]) -> dict[str, Any]:
    is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
    return result | hints | {"resultType": "complete"} if is_modern else result


async def _list_tools(ctx: McpRequestContext, _: object) -> dict[str, Any]:
    view = await ctx.view_in_turn()
    listed = await tools.tool_list(ctx, view)
    return {"tools": jsontext.decode(await listed.text()), **tools.list_warning(ctx, view)}


async def _accept_call(context: Context, _: object) -> dict[str, Any]:
    """Note that the SDK has accepted a call. The transport serves it: the SDK would round numbers, and not stream."""
    assert context.request is not None
    context.request.scope["call_is_valid"] = True
    return _for_revision(context, {"content": []}, {})


def complete(result: dict[str, Any]) -> dict[str, Any]:
    """A final result as 2026-07-28 has it, for those that the SDK does not send."""
    return {"resultType": "complete"} | result | {"_meta": result.get("_meta", {}) | _SERVER_INFO}


async def _listen(context: Context, params: types.SubscriptionsListenRequestParams) -> types.Result:
    with _handling(context) as ctx:
        return await changes.listen(ctx, context, params)
