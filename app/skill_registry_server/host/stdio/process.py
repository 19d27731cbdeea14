"""One caller's MCP session with a server's process, which all the registry's sessions for that caller share."""

import asyncio
import math
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import IO, Any

import msgspec
from cachetools import TTLCache

from skill_registry import terminal
from skill_registry_server.core import jsontext
from skill_registry_server.core.settings import MIB
from skill_registry_server.host.stdio import pipes
from skill_registry_server.host.stdio.config import StdioServer
from skill_registry_server.invoke.executors.mcp.input import CAPABILITIES, declare_capabilities
from skill_registry_server.invoke.executors.mcp.wire import CLIENT, HANDSHAKE_REVISION
from skill_registry_server.outbound.signing import REGISTRY_CALLER

START_SECONDS = 300
PING_SECONDS = 120
METHOD_NOT_FOUND = -32601
_UNREADABLE_REPLY = 1
_LISTING_SECONDS = 30
_MAX_QUEUED = 256
_LAST_OUTPUT_SECONDS = 0.25
# Without roots: server-filesystem, for one, would replace its configured folders with those that a caller names.
_CAPABILITIES = declare_capabilities(frozenset(CAPABILITIES) - {"roots"})


class Message(msgspec.Struct, omit_defaults=True):
    """A JSON-RPC message. A result is passed on undecoded."""

    jsonrpc: str
    id: int | str | None = None
    method: str | None = None
    params: dict[str, Any] | None = None
    result: msgspec.Raw = msgspec.Raw()
    error: dict[str, Any] | None = None

    def failed(self, code: int, reason: str) -> "Message":
        """The error response to this request."""
        return Message("2.0", self.id, error={"code": code, "message": reason})

    def answered(self, result: dict[str, Any]) -> "Message":
        return Message("2.0", self.id, result=msgspec.Raw(jsontext.encode(result)))


decode_message = jsontext.decoder(Message)
Outbox = asyncio.Queue[Message | None]
"""What is to be sent on one HTTP response. None says that the process has ended."""
Listeners = dict[Outbox, str]
"""A server's open streams that belong to no request, each with its session. They outlast its processes."""


class ProcessEnded(Exception):
    """Says why."""


@dataclass
class _Request:
    id: int | str | None
    progress_token: object
    session: str
    """Empty for the host's own requests."""
    outbox: Outbox = field(default_factory=Outbox)
    is_awaited: bool = True


class ServerProcess:
    def __init__(self, server: StdioServer, caller: str, listeners: Listeners) -> None:
        self.server, self.caller = server, caller
        self.serves_agent = caller not in ("", REGISTRY_CALLER)
        """Otherwise it is for listings and probes."""
        self.id = secrets.token_hex(16)
        self.used_at = time.monotonic()
        self.has_state = False
        """Whether an agent has called a tool."""
        self.has_worked = False
        """Whether it has answered a request of the registry's."""
        self.failure: str | None = None
        self.stopping = asyncio.Event()
        self.sessions = TTLCache[str, bool](math.inf, _LISTING_SECONDS)
        """Those that were opened before any tool was called, and may yet need it."""
        self._listeners = listeners
        self._greeting: dict[str, Any] = {}
        self._settled = asyncio.Event()
        self._requests: dict[int, _Request] = {}
        # Long ids can be recognised in a reply that cannot be parsed.
        self._ids = count(10**9 + secrets.randbelow(10**8))
        self._log = pipes.ServerLog(server)
        self._stdin: asyncio.StreamWriter | None = None
        self._ping: asyncio.Task[None] | None = None

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self.used_at

    @property
    def is_awaited(self) -> bool:
        return any(request.is_awaited for request in self._requests.values())

    @property
    def is_busy(self) -> bool:
        """Whether it is starting or working, if only on a write that the registry has stopped waiting for."""
        return bool(self._requests) or not self._settled.is_set()

    async def greeting(self) -> dict[str, Any]:
        """Wait for the start, and return the server's answer to `initialize`."""
        await self._settled.wait()
        if self.stopping.is_set():
            raise ProcessEnded(self.failure or f"{self.server.label} was stopped.")
        self.used_at = time.monotonic()
        return self._greeting

    async def run(self, to_reaper: IO[bytes]) -> None:
        """Run the server until it ends or `stop` is called, and then until its processes are gone."""
        tasks: list[asyncio.Task[None]] = []
        try:
            async with pipes.running(self.server.for_caller(self.caller), to_reaper) as child:
                self._stdin = child.stdin
                tasks += map(asyncio.create_task, (self._initialize(), self._watch(child)))
                await self.stopping.wait()
        except (OSError, ValueError) as error:
            self.stop(f"could not be started: {error}")
        finally:
            for task in filter(None, [*tasks, self._ping]):
                task.cancel()

    def stop(self, failure: str | None = None) -> None:
        if self.stopping.is_set():
            return
        self.stopping.set()
        self._settled.set()
        self._log.flush()
        if failure:
            self.failure = f"{self.server.label} {failure}."
            terminal.warn(self.failure + (f" Its caller was {self.caller}." if self.caller else ""))
        for request in self._requests.values():
            request.outbox.put_nowait(None)

    @contextmanager
    def request(self, message: Message, session: str = "") -> Iterator[Outbox]:
        """Send a request, once, under an id of our own: two replicas may choose the same one."""
        id = next(self._ids)
        token = (message.params or {}).get("_meta", {}).get("progressToken")
        request = self._requests[id] = _Request(message.id, token, session)
        self.has_state |= self.serves_agent and message.method == "tools/call"
        self.send(msgspec.structs.replace(message, id=id))
        try:
            yield request.outbox
        finally:
            request.is_awaited = False
            self.used_at = time.monotonic()
            if id in self._requests and session and not (self._ping or self.stopping.is_set()):
                self._ping = asyncio.create_task(self._stop_if_stuck())

    def cancel(self, request_id: object, session: str) -> None:
        for id, request in list(self._requests.items()):
            if (request.id, request.session) == (request_id, session):
                del self._requests[id]
                request.outbox.put_nowait(None)
                self.send(Message("2.0", method="notifications/cancelled", params={"requestId": id}))

    def send(self, message: Message) -> None:
        if self._stdin and not self._stdin.is_closing():
            self._stdin.write(jsontext.encode(message) + b"\n")

    async def _ask(self, method: str, params: dict[str, Any], seconds: float) -> Message | None:
        """Send a request of the host's own. The server fails if it does not answer in time."""
        try:
            with self.request(Message("2.0", 0, method, params)) as outbox:
                return await asyncio.wait_for(outbox.get(), seconds)
        except TimeoutError:
            self.stop(f"did not answer `{method}` within {seconds:g} s")
            return None

    async def _initialize(self) -> None:
        hello = {"protocolVersion": HANDSHAKE_REVISION, "capabilities": _CAPABILITIES, "clientInfo": CLIENT}
        reply = await self._ask("initialize", hello, START_SECONDS)
        if reply and bytes(reply.result).startswith(b"{"):
            self._greeting = jsontext.decode(bytes(reply.result))
            self.send(Message("2.0", method="notifications/initialized"))
            self._settled.set()
        elif reply:
            self.stop(f"refused the MCP handshake: {self.server.redact(jsontext.dumps(reply.error))}")

    async def _stop_if_stuck(self) -> None:
        await self._ask("ping", {}, PING_SECONDS)
        self._ping = None

    async def _watch(self, child: asyncio.subprocess.Process) -> None:
        async def read_errors() -> None:
            assert child.stderr
            async for line, _ in pipes.lines(child.stderr, MIB):
                self._log.write(line)

        async def read_output() -> None:
            assert child.stdout
            async for line, is_whole in pipes.lines(child.stdout, pipes.MAX_LINE_BYTES):
                self._read(line, is_whole)

        async with asyncio.TaskGroup() as group:
            errors, output, exited = map(group.create_task, (read_errors(), read_output(), child.wait()))
            await asyncio.wait([output, exited], return_when=asyncio.FIRST_COMPLETED)
            # Its children may hold the pipes open.
            await asyncio.wait([errors, output, exited], timeout=_LAST_OUTPUT_SECONDS)
            status = child.returncode
            self.stop("closed its output" if status is None else f"exited with status {status}")

    def _read(self, line: bytes, is_whole: bool) -> None:
        # Noise with no line end of its own may come before a result.
        start = max(line.find(b'{"'), 0) if b'"result"' in line else 0
        message = None
        with suppress(ValueError, RecursionError):
            message = decode_message(line[start:].decode(errors="replace")) if is_whole else None
        if message:
            self._receive(message)
        elif b'"result"' in line and (id := self._id_in(line)):
            fault = "is not valid JSON" if is_whole else f"is over {pipes.MAX_LINE_BYTES // MIB} MiB"
            self._receive(
                Message("2.0", id).failed(_UNREADABLE_REPLY, f"The tool ran, but its reply {fault}.")
            )
        else:
            self._log.write(line)

    def _id_in(self, line: bytes) -> int | None:
        ids = map(int, re.findall(rb'"id":\s*(\d{10})\b', line))
        return next((id for id in ids if id in self._requests), None)

    def _receive(self, message: Message) -> None:
        calls = [each for each in self._requests.values() if each.is_awaited and each.session]
        match message:
            case Message(method=None, id=int(id)) if id in self._requests:
                request = self._requests.pop(id)
                self.has_worked |= bool(request.session)
                request.outbox.put_nowait(msgspec.structs.replace(message, id=request.id))
            case Message(method="ping", id=int() | str()):
                self.send(message.answered({}))
            case Message(method="elicitation/create" | "sampling/createMessage", id=int() | str()):
                self._ask_for_input(message, calls)
            case Message(method=str(), id=int() | str() as id) if id not in self._requests:
                self.send(message.failed(METHOD_NOT_FOUND, "Method not found"))
            case Message(method="notifications/progress", params={"progressToken": token}):
                _offer(message, [each.outbox for each in calls if each.progress_token == token])
            case Message(method="notifications/cancelled"):
                _offer(message, [each.outbox for each in calls])
            case Message(method="notifications/tools/list_changed") if self.has_state:
                # Many send one as they start. From a process that was started to list, it would start another.
                _offer(message, [*self._listeners, *(each.outbox for each in calls)])

    def _ask_for_input(self, message: Message, calls: list[_Request]) -> None:
        """Over stdio a request names no call. Among one session's calls, the registry decides whom to ask."""
        sessions = {each.session for each in calls}
        outboxes = [outbox for outbox, session in self._listeners.items() if sessions == {session}]
        if not _offer(message, [calls[0].outbox] if len(calls) == 1 else outboxes[-1:]):
            self.send(message.failed(METHOD_NOT_FOUND, "No input: it is not clear which client to ask."))


def _offer(message: Message, outboxes: list[Outbox]) -> bool:
    """Queue a message wherever the reader keeps up, and say whether there was such a place."""
    outboxes = [outbox for outbox in outboxes if outbox.qsize() < _MAX_QUEUED]
    for outbox in outboxes:
        outbox.put_nowait(message)
    return bool(outboxes)
