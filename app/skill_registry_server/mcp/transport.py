"""Streamable HTTP, through the SDK's session manager in its stateless mode.

The two requests that carry the load take a shortcut once the SDK's own checks have passed them: its
transport would copy each result five times over. Anything irregular goes through the SDK, so the errors are its
own, and a test holds both ways to the same responses.
"""

import asyncio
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

from skill_registry.exact_json import unmark_decimals
from skill_registry_server.catalog.list_body import GAP
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.mcp import changes, tools
from skill_registry_server.mcp.context import McpRequestContext, current_context
from skill_registry_server.mcp.server import NOT_CACHEABLE, build_server
from skill_registry_server.registry import Registry
from skill_registry_server.web.lists import list_response

_JSON = "application/json"


class Transport:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        server = build_server()
        self._server_info = {types.SERVER_INFO_META_KEY: server.server_info_stamp}
        # The adapter has applied the real limit; encoding again may have added a little.
        limit = 8 * registry.settings.max_body_bytes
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
        await started.wait()
        return transport

    async def respond(self, ctx: McpRequestContext, request: Request, body: bytes) -> ASGIApp:
        version = ctx.headers.get("mcp-protocol-version", LATEST_HANDSHAKE_VERSION)
        if request.method != "POST":
            wants_events = request.method == "GET" and "text/event-stream" in ctx.headers.get("accept", "")
            if wants_events and version in HANDSHAKE_PROTOCOL_VERSIONS:
                headers = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
                return StreamingResponse(changes.events(ctx), headers=headers, media_type="text/event-stream")
            return self._through_sdk(ctx, b"")
        try:
            # Arguments lie one level deeper here than in a REST call.
            message = jsontext.parse(body, self._registry.settings.max_depth + 1)
        except ValueError as error:
            failure = {"code": types.PARSE_ERROR, "message": f"The body is not JSON: {error}."}
            return _rpc_response(None, 400, error=failure)
        if self._is_regular(ctx, request, message, version):
            try:
                return await self._shortcut(ctx, message, version)
            except RegistryError as error:
                failure = tools.protocol_error(error).error.model_dump(exclude_none=True)
                return _rpc_response(message["id"], error=failure)
        request.scope["message"] = message
        method = message.get("method") if isinstance(message, dict) else None
        return self._through_sdk(ctx, jsontext.encode(message), method)

    def _is_regular(self, ctx: McpRequestContext, request: Request, message: Any, version: str) -> bool:
        headers = ctx.headers
        takes_json, _ = check_accept_headers(request)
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

    async def _shortcut(self, ctx: McpRequestContext, message: dict[str, Any], version: str) -> Response:
        params = message.get("params", {})
        meta = params.get("_meta")
        is_modern = version not in HANDSHAKE_PROTOCOL_VERSIONS
        if message["method"] == "tools/call":
            result = await tools.call(ctx, params["name"], params.get("arguments"), meta)
        else:
            listed = await tools.tool_list(ctx, await ctx.with_meta(meta).view_in_turn())
            result = {"tools": GAP, **(NOT_CACHEABLE if is_modern else {})}
        if is_modern:
            result |= {"resultType": "complete", "_meta": result.get("_meta", {}) | self._server_info}
        if message["method"] == "tools/list":
            return await list_response(
                listed, inside={"jsonrpc": "2.0", "id": message["id"], "result": result}
            )
        return _rpc_response(message["id"], result=result)

    def _through_sdk(self, ctx: McpRequestContext, body: bytes, method: object = None) -> ASGIApp:
        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            session_id = await changes.session_id(ctx) if method == "initialize" else None
            if method != "tools/call":
                # Agents connect in crowds, as after a restart.
                await self._registry.catalog.turns.take()
            unread: list[Message] = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            async def send_adjusted(message: Message) -> None:
                if session_id and message.get("status") == 200:
                    message["headers"] = [*message["headers"], (b"mcp-session-id", session_id.encode())]
                elif method == "tools/call" and message["type"] == "http.response.start":
                    # Restoring the decimals that the handler marked changes the length, so it is chunked.
                    message["headers"] = [each for each in message["headers"] if each[0] != b"content-length"]
                elif method == "tools/call":
                    message["body"] = unmark_decimals(message.get("body", b""))
                await send(message)

            scope["mcp_context"] = ctx
            current_context.set(ctx)
            await self._manager.handle_request(scope, replay, send_adjusted)

        return serve


def _rpc_response(request_id: int | str | None, status: int = 200, **outcome: Any) -> Response:
    body = jsontext.encode({"jsonrpc": "2.0", "id": request_id, **outcome})
    return Response(body, status, media_type=_JSON)
