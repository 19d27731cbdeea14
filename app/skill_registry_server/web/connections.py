"""Limits on a client's connection. Uvicorn has none on headers, on pipelining or on a response left unread."""

import asyncio
from typing import Any, cast

from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from skill_registry_server.core import jsontext
from skill_registry_server.core.buffered_transport import buffered
from skill_registry_server.web.problems import MEDIA_TYPE, problem

MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 100
STALL_SECONDS = 30
ON_DISCONNECT = "on_disconnect"
"""A key of the scope, for a function to call if the client leaves before its response. ASGI's way takes a task."""


class GuardedConnection(HttpToolsProtocol):
    """Enforces the limits. One slow timer finds stalls, so that a request pays for no timer of its own."""

    _head_bytes = 0
    _stalled_at: tuple[Any, int] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(buffered(transport))
        self._check_stall()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stall_timer.cancel()
        scope: Any = self.cycle.scope if self.cycle and not self.cycle.response_complete else {}
        if on_disconnect := scope.get(ON_DISCONNECT):
            on_disconnect()
        super().connection_lost(exc)

    def eof_received(self) -> None:
        # The event loop is about to close the socket, and knows nothing of what the buffer holds.
        self.transport.close()

    def data_received(self, data: bytes) -> None:
        cycle = self.cycle
        self._head_bytes += len(data)
        super().data_received(data)
        if len(self.pipeline) > MAX_PIPELINED:
            self.transport.abort()
        elif self.cycle is not cycle:
            self._head_bytes = 0
        elif self._head_bytes > MAX_HEAD_BYTES:
            self._reject(
                431, "too_large", f"The request's address and headers may have {MAX_HEAD_BYTES} bytes."
            )

    def on_body(self, body: bytes) -> None:
        # What is counted from here on is trailers, or the next request's headers.
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        # Tells `read_body` that it needs no timer.
        cast(Scope, self.scope)["body_has_arrived"] = True
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self._reject(400, "malformed_request", "The request is not valid HTTP/1.1.")

    def _reject(self, status: int, code: str, detail: str) -> None:
        body = jsontext.encode(problem(status, code, detail))
        headers = f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
        if not self.transport.is_closing():
            self.transport.write(STATUS_LINE[status] + headers.encode() + body)
            self.transport.close()

    def _check_stall(self) -> None:
        """Abort a connection that was already waiting on its client at the last check, and has not moved."""
        unsent = self.transport.get_write_buffer_size()
        is_idle = self.timeout_keep_alive_task is not None
        is_responding = self.cycle is not None and not self.cycle.response_complete
        stalled_at = (self.cycle, unsent) if unsent or not (is_idle or is_responding) else None
        if stalled_at and stalled_at == self._stalled_at:
            self.transport.abort()
        self._stalled_at = stalled_at
        self._stall_timer = self.loop.call_later(STALL_SECONDS, self._check_stall)
