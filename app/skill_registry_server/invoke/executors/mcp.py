"""The `mcp` executor: one request for each call, on a session that is kept."""

import asyncio
from dataclasses import dataclass, field
from functools import lru_cache, partial

from msgspec.structs import replace

from skill_registry_server.calls.record import abridged
from skill_registry_server.core import jsontext
from skill_registry_server.invoke.call import CallContext, ExecutorResult
from skill_registry_server.invoke.errors import AttemptError, CallError, rejection
from skill_registry_server.invoke.executors import mcp_wire as wire
from skill_registry_server.invoke.executors.destination import Destination
from skill_registry_server.invoke.executors.http_request import HttpRequest
from skill_registry_server.invoke.executors.mcp_result import read_result
from skill_registry_server.invoke.executors.remote import RemoteBackend, note_failure
from skill_registry_server.manifest.executors.mcp import McpExecutor
from skill_registry_server.outbound.client import ConnectionPool, Progress, Reply

MAX_SESSIONS = 4096
_PROTOCOL_ERRORS = range(-32768, -31999)
# Invalid parameters, a resource not found, a client capability that is missing, and a URL elicitation.
_REJECTIONS = (-32602, -32002, -32021, -32042)


@dataclass(slots=True)
class _SessionSlot:
    session: wire.Session | None = None
    opening: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass
class McpBackend(RemoteBackend):
    def __post_init__(self) -> None:
        # A session for each caller, since a server may keep state in one, such as an open browser.
        self._slot = lru_cache(MAX_SESSIONS)(lambda destination, caller: _SessionSlot())

    async def execute(self, ctx: CallContext) -> ExecutorResult:
        executor = ctx.release.manifest.executor
        assert isinstance(executor, McpExecutor)
        to = self.destination(ctx, executor)
        slot = self._slot(to, ctx.call.caller.name)
        request, reply = await self._call(ctx, to, slot, executor.tool)
        if _session_is_unknown(request, reply):
            # The server rejected the request before any tool saw it, so even a write may go again.
            ctx.progress.connected = False
            request, reply = await self._call(ctx, to, slot, executor.tool)

        response = wire.find_response(reply, request, self.max_depth)
        if reply.status not in (400, 404) or not response:
            self.raise_for_status(ctx, reply, to)
        if isinstance(error := to.redact(response.get("error")), dict):
            code = error.get("code")
            if code not in _REJECTIONS and code in _PROTOCOL_ERRORS:
                note_failure(ctx, jsontext.dumps(error))
                raise AttemptError(f"it answered with the JSON-RPC error {code}")
            raise rejection(str(error.get("message")), abridged(error.get("data")))
        if not response:
            raise AttemptError("its reply holds no readable MCP result", in_doubt=True)
        if response["result"].get("resultType", "complete") != "complete":
            raise rejection("the tool asks its client for more input, which the registry cannot give")
        return read_result(ctx, response["result"], to, self.max_depth)

    async def _call(
        self, ctx: CallContext, to: Destination, slot: _SessionSlot, tool: str
    ) -> tuple[wire.Message, Reply]:
        if (session := slot.session) is None:
            async with slot.opening:
                session = slot.session = slot.session or await self._open_session(ctx, to)
        request = session.message("tools/call", {"name": tool, "arguments": ctx.arguments})
        if session.revision == wire.STATELESS_REVISION:
            request.headers.update(wire.mirrored_headers(ctx.release.manifest.parameters, ctx.arguments))
        reply = await self._send(ctx, to, request)
        if reply.status in (400, 404) and slot.session is session:
            slot.session = None  # The server may have restarted, or now speak another revision.
        return request, reply

    async def _send(self, ctx: CallContext, to: Destination, request: wire.Message) -> Reply:
        return await self.send(ctx, to, HttpRequest("POST", to.url, request.headers, request.body))

    async def _open_session(self, ctx: CallContext, to: Destination) -> wire.Session:
        """Negotiates a session. However this fails, the call itself has not been sent."""
        handshake = replace(ctx, progress=Progress(), pool=ConnectionPool.FRESH, key_digest=None)
        try:
            try:
                session, _ = await wire.negotiate(partial(self._send, handshake, to), self.max_depth)
            except wire.HandshakeRefused as error:
                if error.status in (403, 429, 502, 503, 504):
                    self.raise_for_status(ctx, error.reply, to)
                raise AttemptError(str(error)) from None
        except CallError as failure:
            failure.sent = False
            if isinstance(failure, AttemptError):
                failure.in_doubt = failure.dropped = False
            raise
        return session


def _session_is_unknown(request: wire.Message, reply: Reply) -> bool:
    """Whether the server has lost the session. The protocol says 404, but many say 400 and name the session."""
    names_session = reply.status == 400 and b"session" in reply.body.lower()
    return "Mcp-Session-Id" in request.headers and (reply.status == 404 or names_session)
