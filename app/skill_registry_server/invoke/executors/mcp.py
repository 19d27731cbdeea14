"""The `mcp` executor: one request for each call, on a session that is kept."""

import asyncio
import copy
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import TooLarge
from skill_registry_server.invoke.call import CallContext, ExecutorResult
from skill_registry_server.invoke.executors.destination import Destination
from skill_registry_server.invoke.executors.mcp_wire import (
    STATELESS_REVISION,
    HandshakeRefused,
    Message,
    Session,
    find_answer,
    mirrored_headers,
    negotiate,
)
from skill_registry_server.invoke.executors.remote import Remote, rejection
from skill_registry_server.invoke.failures import AttemptFailure, Failure
from skill_registry_server.manifest.executors.mcp import McpExecutor
from skill_registry_server.outbound.client import ConnectionPool, Progress, Reply

MAX_SESSIONS = 4096
_PROTOCOL_ERRORS = range(-32768, -31999)
# Invalid parameters, a resource not found, a client capability that is missing, and a URL elicitation.
_REJECTIONS = (-32602, -32002, -32021, -32042)


@dataclass(slots=True)
class _Slot:
    session: Session | None = None
    opening: asyncio.Lock = field(default_factory=asyncio.Lock)


class McpCaller:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._slots: OrderedDict[tuple[Destination, str], _Slot] = OrderedDict()

    async def __call__(self, run: CallContext) -> ExecutorResult:
        executor = run.release.manifest.executor
        assert isinstance(executor, McpExecutor)
        to = self._remote.destination(run, executor)
        slot = self._slot(to, run.call.caller.name)
        request, reply = await self._call(run, to, slot, executor.tool)
        if _session_is_unknown(request, reply):
            # The server turned the request away before any tool saw it, so even a write may go again.
            run.progress = Progress()
            request, reply = await self._call(run, to, slot, executor.tool)

        answer = to.redact(find_answer(reply, request, self._remote.max_depth))
        if reply.status not in (400, 404) or not answer:
            self._remote.refuse_unless_successful(reply, to)
        if isinstance(error := answer.get("error"), dict):
            code = error.get("code")
            if code not in _REJECTIONS and code in _PROTOCOL_ERRORS:
                raise AttemptFailure(f"it answered with the JSON-RPC error {code}")
            raise rejection(str(error.get("message")))
        if not answer:
            raise AttemptFailure("its reply holds no readable MCP result", in_doubt=True)
        return _read_result(answer["result"], self._remote.max_depth)

    def _slot(self, to: Destination, caller: str) -> _Slot:
        """A session for each caller, since a server may keep state in one, such as an open browser."""
        key = (to, caller)
        if (slot := self._slots.get(key)) is None:
            slot = self._slots[key] = _Slot()
            if len(self._slots) > MAX_SESSIONS:
                self._slots.popitem(last=False)
        self._slots.move_to_end(key)
        return slot

    async def _call(self, run: CallContext, to: Destination, slot: _Slot, tool: str) -> tuple[Message, Reply]:
        if (session := slot.session) is None:
            async with slot.opening:
                session = slot.session = slot.session or await self._open(run, to)
        request = session.message("tools/call", {"name": tool, "arguments": run.arguments})
        if session.revision == STATELESS_REVISION:
            request.headers.update(mirrored_headers(run.release.manifest.parameters, run.arguments))
        reply = await self._send(run, to, request)
        if reply.status in (400, 404) and slot.session is session:
            slot.session = None  # The server may have restarted, or now speak another revision.
        return request, reply

    async def _send(self, run: CallContext, to: Destination, request: Message) -> Reply:
        return await self._remote.send(run, to, "POST", to.url, request.headers, request.body)

    async def _open(self, run: CallContext, to: Destination) -> Session:
        """However this fails, the call itself has not been sent."""
        aside = copy.copy(run)
        aside.progress, aside.pool, aside.idempotency_digest = Progress(), ConnectionPool.FRESH, None
        try:
            try:
                session, _ = await negotiate(partial(self._send, aside, to), self._remote.max_depth)
            except HandshakeRefused as error:
                if error.status in (403, 429, 502, 503, 504):
                    self._remote.refuse_unless_successful(error.reply, to)
                raise AttemptFailure(str(error)) from None
        except Failure as failure:
            failure.sent = False
            if isinstance(failure, AttemptFailure):
                failure.in_doubt = failure.dropped = False
            raise
        return session


def _session_is_unknown(request: Message, reply: Reply) -> bool:
    """The protocol says 404. Many servers say 400, and name the session."""
    names_session = reply.status == 400 and b"session" in reply.body.lower()
    return "Mcp-Session-Id" in request.headers and (reply.status == 404 or names_session)


def _read_result(result: dict[str, Any], max_depth: int) -> ExecutorResult:
    content = result.get("content")
    blocks = content if isinstance(content, list) else []
    texts = [str(b.get("text")) for b in blocks if isinstance(b, dict) and b.get("type") == "text"]
    text = "\n".join(texts)
    if result.get("isError"):
        raise rejection(text or "the tool failed, and did not say why")
    if result.get("resultType", "complete") != "complete":
        raise rejection("the tool asks its client for more input, which the registry cannot give")
    if result.get("structuredContent") is not None:
        return ExecutorResult(result["structuredContent"])
    if len(texts) < len(blocks):
        return ExecutorResult({"content": blocks})
    if text.lstrip().startswith(("{", "[")):
        try:
            return ExecutorResult(jsontext.parse(text.encode(), max_depth))
        except (ValueError, TooLarge):
            pass
    return ExecutorResult(text) if blocks else ExecutorResult(None, has_data=False)
