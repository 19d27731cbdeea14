"""An MCP session's own stream, on which many servers send their pings and requests for input."""

import asyncio
import dataclasses
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from skill_registry_server.invoke.channel import Channel
from skill_registry_server.invoke.errors import CallError
from skill_registry_server.invoke.executors.mcp.client import McpClient
from skill_registry_server.invoke.executors.mcp.wire import EventReader

IDLE_SECONDS = 300
MAX_IDLE_STREAMS = 64
_OPENING_SECONDS = 0.25
_REOPEN_SECONDS = 1
_PASSING_STATUSES = (409, 429, 502, 503, 504)

IdleStreams = dict["SessionStream", asyncio.TimerHandle]
"""A worker's open streams that have no call, oldest first, each with the timer that closes it."""


class SessionStream:
    """Open during the session's calls, and for a while after, so that the next call need not wait for it."""

    def __init__(self, idle: IdleStreams) -> None:
        self._idle = idle
        self._calls: list[McpClient] = []
        self._is_offered = True
        self._listener: asyncio.Task[None] | None = None
        self._opened = asyncio.Event()

    async def join(self, client: McpClient) -> None:
        """Waits for the stream to open: a server drops what it sends while nobody listens. Always `leave` after."""
        self._calls.append(client)
        if timer := self._idle.pop(self, None):
            timer.cancel()
        if not (self._is_offered and client.session.id):
            return
        if self._listener is None or self._listener.done():
            self._opened.clear()
            self._listener = client.tasks.spawn_daemon(self._listen(_without_caller(client)))
        if not self._opened.is_set():
            # Some servers send no headers before their first event.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._opened.wait(), _OPENING_SECONDS)
            self._opened.set()

    def leave(self, client: McpClient) -> None:
        self._calls.remove(client)
        if self._listener and not self._listener.done() and not self._calls:
            self._idle[self] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._close)
            if len(self._idle) > MAX_IDLE_STREAMS:
                next(iter(self._idle))._close()

    def _close(self) -> None:
        self._idle.pop(self).cancel()
        if self._listener:
            self._listener.cancel()
        self._listener = None

    async def _listen(self, nobody: McpClient) -> None:
        events = EventReader(nobody.max_depth)

        async def on_chunk(chunk: bytes) -> bool:
            self._opened.set()
            for message in await events.feed_in_turn(chunk):
                for client in self._recipients(message, nobody):
                    client.receive(message)
            return False

        while self._calls and self._is_offered:
            with suppress(CallError):
                reply = await nobody.open_stream(on_chunk)
                self._is_offered = reply.is_event_stream or reply.status in _PASSING_STATUSES
            self._opened.set()
            events.restart()
            await asyncio.sleep(_REOPEN_SECONDS)

    def _recipients(self, message: dict[str, Any], nobody: McpClient) -> list[McpClient]:
        """A request here names no call. It goes to a client only if every call under way is that client's."""
        if "id" not in message:
            return self._calls or [nobody]
        channels = [client.ctx.call.channel for client in self._calls]
        is_one_client = len({channel.session or id(channel) for channel in channels}) == 1
        return [self._calls[-1] if is_one_client and message.get("method") != "ping" else nobody]


def _without_caller(client: McpClient) -> McpClient:
    """A client that answers pings, refuses input, and keeps no call's arguments alive."""
    call = dataclasses.replace(client.ctx.call, arguments=None, channel=Channel(), on_progress=None)
    ctx = replace(client.ctx, call=call, arguments={})
    return McpClient(
        client.send, client.tasks, ctx, client.to, client.max_depth, client.session, client.on_list_changed
    )
