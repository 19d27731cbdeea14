"""The response to one request: plain JSON, unless there is something to send before the result."""

import asyncio
import math
from typing import Any

from starlette.responses import Response
from starlette.types import Send

from skill_registry_server.core import jsontext

KEEP_ALIVE_SECONDS = 5
STREAM_HEADERS = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
_SMALL_STEP = 1e-6


def event(message: dict[str, Any]) -> bytes:
    return b"event: message\ndata: " + jsontext.encode({"jsonrpc": "2.0", **message}) + b"\n\n"


def rpc_response(request_id: int | str | None, status: int = 200, **outcome: Any) -> Response:
    body = jsontext.encode({"jsonrpc": "2.0", "id": request_id, **outcome})
    return Response(body, status, media_type="application/json")


class ResponseStream:
    def __init__(self, send: Send, request_id: int | str, progress_token: Any, can_stream: bool) -> None:
        self.can_stream = can_stream
        self.wants_progress = can_stream and progress_token is not None
        self._send = send
        self._request_id = request_id
        self._token = progress_token
        self._last: tuple[float, float | None, str | None] | None = None
        self._unsent: list[bytes] = []
        self._writer: asyncio.Task[None] | None = None
        self._has_started = self._has_ended = False

    def send(self, message: dict[str, Any]) -> None:
        self._write(event(message))

    def progress(self, done: float, total: float | None, message: str | None) -> None:
        """Sends progress. It must increase, even where the work stands still or starts again."""
        if not self.wants_progress:
            return
        if self._last and done <= (last := self._last[0]):
            done = max(last + _SMALL_STEP, math.nextafter(last, math.inf))
        self._last = done, total, message
        known = {"total": total and max(total, done), "message": message}
        params = {"progressToken": self._token, "progress": done} | {k: v for k, v in known.items() if v}
        self.send({"method": "notifications/progress", "params": params})

    async def keep_alive(self) -> None:
        """Fills silences. A comment keeps the connection open, but only progress resets a client's timeout."""
        while self.can_stream and not self._has_ended:
            before = self._last
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            if not self.wants_progress:
                self._write(b": ping\n\n")
            elif self._last is before:
                self.progress(*before or (0, None, None))

    def end(self, outcome: dict[str, Any]) -> None:
        """Ends the response from outside the request's own task."""
        if self._writer:
            self.send({"id": self._request_id, **outcome})
        else:
            self._writer = asyncio.create_task(self._send_json(outcome))
        self._has_ended = True

    async def finish(self, outcome: dict[str, Any] | None) -> None:
        """Sends the `result` or `error` unless `end` has, and waits until all is sent."""
        if outcome and not self._writer:
            await self._send_json(outcome)
        elif outcome:
            self.end(outcome)
        if self._writer:
            await self._writer

    async def _send_json(self, outcome: dict[str, Any]) -> None:
        self._has_ended = True
        body = jsontext.encode({"jsonrpc": "2.0", "id": self._request_id, **outcome})
        headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    def _write(self, data: bytes) -> None:
        if not self._has_ended:
            self._unsent.append(data)
            if self._writer is None or self._writer.done():
                self._writer = asyncio.create_task(self._flush())

    async def _flush(self) -> None:
        if not self._has_started:
            self._has_started = True
            fields = {"Content-Type": "text/event-stream", **STREAM_HEADERS}
            headers = [(name.lower().encode(), value.encode()) for name, value in fields.items()]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        while self._unsent:
            body, self._unsent = b"".join(self._unsent), []
            await self._send({"type": "http.response.body", "body": body, "more_body": not self._has_ended})
