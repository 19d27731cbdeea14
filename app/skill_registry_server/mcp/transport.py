"""Streamable HTTP, through the SDK's session manager in its stateless mode.

The two requests that carry the load take a shortcut once the SDK's own checks have passed them: its
transport would copy each result five times over. Anything irregular is checked by the SDK, so the errors are its
own, and a test holds both ways to the same responses.
"""

import asyncio
from functools import partial
from typing import Any, Self

import mcp_types as types
from mcp.server.streamable_http import check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import InboundModernRoute, classify_inbound_request
from mcp_types.methods import validate_client_request
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skill_registry_server.catalog.list_body import GAP
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.core.offload import offload
from skill_registry_server.invoke.executors.mcp.input import read_capabilities
from skill_registry_server.invoke.mailbox import Mailbox
from skill_registry_server.mcp import changes, tasks, tools
from skill_registry_server.mcp.context import McpRequestContext, current_context
from skill_registry_server.mcp.response_stream import STREAM_HEADERS, ResponseStream, rpc_response
from skill_registry_server.mcp.rounds import FirstRound, LaterRound
from skill_registry_server.mcp.server import NOT_CACHEABLE, build_server, complete
from skill_registry_server.mcp.tool_call import HandshakeCall, ToolCall, forward_to_call
from skill_registry_server.registry import Registry
from skill_registry_server.web.connections import ON_DISCONNECT
from skill_registry_server.web.lists import list_response

_JSON = "application/json"
_USUAL_ACCEPT = f"{_JSON}, text/event-stream"


class Transport:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        server = build_server()
        self._mailbox = Mailbox(registry.db, registry.keys)
        # The adapter has applied the real limit; encoding again may have added a little.
        limit = 8 * registry.settings.max_upload_bytes
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=limit
        )

    @classmethod
    async def start(cls, registry: Registry) -> Self:
        transport, started = cls(registry), asyncio.Event()

        async def run() -> None:
            async with transport._manager.run():
                started.set()
                await asyncio.Future()

        registry.tasks.spawn_daemon(run())
        registry.tasks.spawn_daemon(transport._mailbox.run())
        await started.wait()
        return transport

    async def respond(self, ctx: McpRequestContext, request: Request, body: bytes) -> ASGIApp:
        version = ctx.headers.get("mcp-protocol-version", LATEST_HANDSHAKE_VERSION)
        if request.method != "POST":
            wants_events = request.method == "GET" and "text/event-stream" in ctx.headers.get("accept", "")
            if wants_events and version in HANDSHAKE_PROTOCOL_VERSIONS:
                await self._registry.catalog.turns.take()
                return StreamingResponse(
                    changes.events(ctx), headers=STREAM_HEADERS, media_type="text/event-stream"
                )
            return self._through_sdk(ctx, None, version)
        try:
            # Arguments lie one level deeper here than in a REST call.
            message = await offload(len(body), jsontext.parse, body, self._registry.settings.max_depth + 1)
        except ValueError as error:
            failure = {"code": types.PARSE_ERROR, "message": f"The body is not JSON: {error}."}
            return rpc_response(None, 400, error=failure)
        if self._is_regular(ctx, request, message, version):
            try:
                return await self._shortcut(ctx, message, version)
            except RegistryError as error:
                failure = tools.protocol_error(error).error.model_dump(exclude_none=True)
                return rpc_response(message["id"], error=failure)
        match message:
            case {"jsonrpc": "2.0", "id": int() | str() as id, "method": str(method), "params": dict()}:
                if version == LATEST_HANDSHAKE_VERSION and method in tasks.HANDSHAKE_METHODS:
                    return partial(self._call_tool, ctx, message, version)
                if version not in HANDSHAKE_PROTOCOL_VERSIONS and method in tasks.EXTENSION_METHODS:
                    status, outcome = await tasks.serve_extension(ctx, message)
                    return rpc_response(id, status, **outcome)
        if version in HANDSHAKE_PROTOCOL_VERSIONS and await forward_to_call(ctx, self._mailbox, message):
            return Response(status_code=202)
        return self._through_sdk(ctx, message, version)

    def _is_regular(self, ctx: McpRequestContext, request: Request, message: Any, version: str) -> bool:
        headers = ctx.headers
        takes_json = headers.get("accept") == _USUAL_ACCEPT or check_accept_headers(request)[0]
        if not (
            isinstance(message, dict)
            and message.get("method") in ("tools/call", "tools/list")
            and message.get("jsonrpc") == "2.0"
            and type(message.get("id")) in (int, str)
            and isinstance(params := message.get("params", {}), dict)
            and takes_json
            and headers.get("content-type", "").partition(";")[0] == _JSON
            and len(headers) == len(request.scope["headers"])
        ):
            return False
        if version not in HANDSHAKE_PROTOCOL_VERSIONS and not (
            isinstance(classify_inbound_request(message, headers=headers), InboundModernRoute)
            and tools.schema_with_headers(ctx, params.get("name")) is None
        ):
            return False
        try:
            validate_client_request(message["method"], version, params)
        except ValidationError:
            return False
        return True

    async def _shortcut(self, ctx: McpRequestContext, message: dict[str, Any], version: str) -> ASGIApp:
        if message["method"] == "tools/call":
            return partial(self._call_tool, ctx, message, version)
        meta = message.get("params", {}).get("_meta")
        view = await ctx.with_meta(meta).view_in_turn()
        listed = await tools.tool_list(ctx, view)
        result: dict[str, Any] = {"tools": GAP, **tools.list_warning(ctx, view)}
        if version not in HANDSHAKE_PROTOCOL_VERSIONS:
            result = complete(result | NOT_CACHEABLE)
        return await list_response(listed, inside={"jsonrpc": "2.0", "id": message["id"], "result": result})

    async def _call_tool(
        self,
        ctx: McpRequestContext,
        message: dict[str, Any],
        version: str,
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        params = message["params"]
        token = meta.get("progressToken") if isinstance(meta := params.get("_meta"), dict) else None
        stream = ResponseStream(
            send, message["id"], token, "text/event-stream" in ctx.headers.get("accept", "")
        )
        kind: type[ToolCall] = FirstRound
        if version in HANDSHAKE_PROTOCOL_VERSIONS:
            is_task = message["method"] != "tools/call" or isinstance(params.get("task"), dict)
            kind = tasks.HandshakeTask if is_task and version == LATEST_HANDSHAKE_VERSION else HandshakeCall
        elif params.get("requestState"):
            kind = LaterRound
        elif tasks.has_extension(params):
            kind = tasks.ExtensionCall
        elif tasks.needs_task(ctx, params["name"]):
            await rpc_response(message["id"], 400, error=tasks.NEEDS_EXTENSION)(scope, receive, send)
            return
        call = kind(ctx, self._mailbox, message, stream)
        scope[ON_DISCONNECT] = call.cancel
        try:
            await call.serve()
        finally:
            # The call refers back to the scope, and such a cycle would wait for the garbage collector.
            del scope[ON_DISCONNECT]

    def _through_sdk(self, ctx: McpRequestContext, message: Any, version: str) -> ASGIApp:
        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            session_id = None
            match message:
                case {"method": "initialize", "params": {"capabilities": declared}}:
                    session_id = await changes.session_id(ctx, read_capabilities(declared))
            if not (isinstance(message, dict) and message.get("method") == "tools/call"):
                # Agents connect in crowds, as after a restart.
                await self._registry.catalog.turns.take()
            body = jsontext.encode(message) if scope["method"] == "POST" else b""
            unread: list[Message] = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            async def send_adjusted(part: Message) -> None:
                if session_id and part.get("status") == 200:
                    part["headers"] = [*part["headers"], (b"mcp-session-id", session_id.encode())]
                if "call_is_valid" not in scope:
                    await send(part)

            scope["mcp_context"] = ctx
            current_context.set(ctx)
            await self._manager.handle_request(scope, replay, send_adjusted)
            if "call_is_valid" in scope:
                await self._call_tool(ctx, message, version, scope, receive, send)

        return serve
