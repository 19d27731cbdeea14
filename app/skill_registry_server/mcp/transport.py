"""Streamable HTTP, through the SDK's session manager in its stateless mode.

The two requests that carry the load take a shortcut once the SDK's own checks have passed them: its
transport would copy each result five times over. Anything irregular goes the long way, so refusals are the
SDK's, and a test holds both ways to the same answers.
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
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.mcp import changes, tools
from skill_registry_server.mcp.context import McpRequestContext, asking
from skill_registry_server.mcp.server import NOT_CACHEABLE, build_server
from skill_registry_server.registry import Registry

_JSON = "application/json"


class Transport:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        server = build_server()
        self._stamp = {types.SERVER_INFO_META_KEY: server.server_info_stamp}
        # The door has applied the real limit; encoding again may have added a little.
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

        registry.tasks.keep(run())
        await started.wait()
        return transport

    async def answer(self, asker: McpRequestContext, request: Request, body: bytes) -> ASGIApp:
        version = asker.headers.get("mcp-protocol-version", LATEST_HANDSHAKE_VERSION)
        if request.method != "POST":
            wants_events = request.method == "GET" and "text/event-stream" in asker.headers.get("accept", "")
            if wants_events and version in HANDSHAKE_PROTOCOL_VERSIONS:
                headers = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
                return StreamingResponse(
                    changes.events(asker), headers=headers, media_type="text/event-stream"
                )
            return self._long_way(asker, b"")
        try:
            # Arguments lie one level deeper here than in a REST call.
            message = jsontext.parse(body, self._registry.settings.max_depth + 1)
        except ValueError as error:
            failure = {"code": types.PARSE_ERROR, "message": f"The body is not JSON: {error}."}
            return _reply(None, 400, error=failure)
        if self._is_regular(asker, request, message, version):
            try:
                return await self._shortcut(asker, message, version)
            except RegistryError as refusal:
                return _reply(
                    message["id"], error=tools.protocol_error(refusal).error.model_dump(exclude_none=True)
                )
        request.scope["message"] = message
        method = message.get("method") if isinstance(message, dict) else None
        serve = self._long_way(
            asker, jsontext.encode(message), changes.session_id(asker) if method == "initialize" else None
        )
        return _with_decimals(serve) if method == "tools/call" else serve

    def _is_regular(self, asker: McpRequestContext, request: Request, message: Any, version: str) -> bool:
        headers = asker.headers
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
            and not self._registry.invoker.tracing
        ):
            return False
        if version not in HANDSHAKE_PROTOCOL_VERSIONS and not (
            isinstance(classify_inbound_request(message, headers=headers), InboundModernRoute)
            and tools.schema_with_headers(asker, params.get("name")) is None
        ):
            return False
        try:
            validate_client_request(message["method"], version, params)
        except ValidationError:
            return False
        return True

    async def _shortcut(self, asker: McpRequestContext, message: dict[str, Any], version: str) -> Response:
        params = message.get("params", {})
        meta = params.get("_meta")
        is_modern = version not in HANDSHAKE_PROTOCOL_VERSIONS
        if message["method"] == "tools/call":
            result = await tools.call(asker, params["name"], params.get("arguments"), meta)
        else:
            result = {
                "tools": tools.listed(asker.with_meta(meta)).encoded,
                **(NOT_CACHEABLE if is_modern else {}),
            }
        if is_modern:
            result |= {"resultType": "complete", "_meta": result.get("_meta", {}) | self._stamp}
        return _reply(message["id"], result=result)

    def _long_way(self, asker: McpRequestContext, body: bytes, session_id: str | None = None) -> ASGIApp:
        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            unread: list[Message] = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            async def send_with_session(message: Message) -> None:
                if session_id and message.get("status") == 200:
                    message["headers"] = [*message["headers"], (b"mcp-session-id", session_id.encode())]
                await send(message)

            scope["asker"] = asker
            asking.set(asker)
            await self._manager.handle_request(scope, replay, send_with_session)

        return serve


def _with_decimals(serve: ASGIApp) -> ASGIApp:
    """Restores the decimals that the tool handler marked. That changes the length, so the reply is chunked."""

    async def serve_unmarked(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unmarked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [each for each in message["headers"] if each[0] != b"content-length"]
            else:
                message["body"] = unmark_decimals(message.get("body", b""))
            await send(message)

        await serve(scope, receive, send_unmarked)

    return serve_unmarked


def _reply(request_id: int | str | None, status: int = 200, **outcome: Any) -> Response:
    return Response(
        jsontext.encode({"jsonrpc": "2.0", "id": request_id, **outcome}), status, media_type=_JSON
    )
