"""An HTTP client that obeys the address policy, and knows whether a failed request may have arrived."""

import asyncio
import errno
import io
import socket
import time
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError, StreamWriter
from yarl import URL

from skill_registry_server.core import jsontext
from skill_registry_server.core.buffered_transport import buffered
from skill_registry_server.core.clock import in_utc
from skill_registry_server.core.descriptors import descriptor_limit
from skill_registry_server.core.errors import TooLarge
from skill_registry_server.core.offload import append
from skill_registry_server.outbound.policy import AddressPolicy

MAX_CONNECTION_SECONDS = 10
"""How long a connection, and a DNS answer, is reused, so that calls follow a name to its new address."""
_MESSAGE_KEYS = ("message", "detail", "error")
_MAX_ERROR_DEPTH = 64
_MAX_RETRY_AFTER_SECONDS = 24 * 3600
_OUT_OF_RESOURCES = frozenset({errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL})
_LINGER_SECONDS = 1

ChunkHandler = Callable[[bytes], Awaitable[bool]]
"""Gets an empty chunk when an event stream opens, and then each as it arrives. True stops the reading."""


class ConnectionPool(Enum):
    """Which idle connections a request may reuse."""

    READS = "reads"
    # Idle connections are dropped sooner than servers drop them, so that a write hardly ever meets a closed one.
    WRITES = "writes"
    FRESH = "fresh"


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_event_stream(self) -> bool:
        return self.status == 200 and self.headers.get("Content-Type", "").lower().startswith(
            "text/event-stream"
        )

    def error_message(self) -> str:
        """The message in an error's body, or else the body. It may echo a secret."""
        try:
            data = jsontext.parse(self.body, _MAX_ERROR_DEPTH)
        except (ValueError, TooLarge):
            data = self.body.decode(errors="replace")
        while isinstance(data, dict) and (key := next(filter(data.get, _MESSAGE_KEYS), None)):
            data = data[key]
        return data.strip() if isinstance(data, str) else jsontext.dumps(data)

    def retry_after(self, now: float) -> float | None:
        """The seconds that `Retry-After` asks for, as a number or a date, up to a day."""
        value = self.headers.get("Retry-After", "")
        try:
            is_number = value.replace(".", "", 1).isdigit()
            seconds = float(value) if is_number else in_utc(parsedate_to_datetime(value)).timestamp() - now
        except (ValueError, OverflowError):
            return None
        return min(max(seconds, 0), _MAX_RETRY_AFTER_SECONDS)


@dataclass(slots=True)
class Progress:
    """How far a request got. It is still there to read after a timeout has cancelled the request."""

    host: str = ""
    connected: bool = False
    blocked_reason: str | None = None


class OutboundError(Exception):
    """A request failed. The message names the cause, and never the URL or a header."""


class Unreachable(OutboundError):
    """The request certainly never left."""


class AddressRefused(Unreachable):
    """The address policy forbids the connection."""


class LocalError(OutboundError):
    """This machine ran out of file descriptors, ports or memory. The request never left."""


class ConnectionLost(OutboundError):
    """The request may have arrived."""


class ReplyTooLarge(OutboundError):
    pass


_progress: ContextVar[Progress] = ContextVar("progress")
_POOL_OPTIONS: dict[ConnectionPool, dict[str, Any]] = {
    ConnectionPool.READS: {"keepalive_timeout": 30},
    ConnectionPool.WRITES: {"keepalive_timeout": 1},
    ConnectionPool.FRESH: {"force_close": True},
}
_DEFAULT_HEADERS = {"User-Agent": "skill-registry", "Accept": "*/*", "Accept-Encoding": "gzip"}
_MAX_HEADER_BYTES = 64 * 1024
_NO_TIMEOUT = aiohttp.ClientTimeout()


@lru_cache(maxsize=4096)
def _split(url: str) -> tuple[URL, str]:
    """The origin, and the path and query as they are: normalising would undo the escaping of arguments."""
    parsed = URL(url, encoded=url.isascii())
    return parsed.origin(), parsed.raw_path_qs


class HttpClient:
    """Follows no redirect, keeps no cookie, uses no proxy, and sends nothing twice. Callers set the timeout.

    It uses aiohttp's connection pool, writer and parser without its session. A session resends PUT and
    DELETE when a connection drops, hides whether a request left, and more than doubles the cost of a call.
    """

    def __init__(self, policy: AddressPolicy, max_reply_bytes: int) -> None:
        self.policy = policy
        self._max_reply_bytes = max_reply_bytes
        self._connectors: dict[ConnectionPool, aiohttp.TCPConnector] = {}
        self._expiry: WeakKeyDictionary[ResponseHandler, float] = WeakKeyDictionary()
        self._endpoint = lru_cache(maxsize=1024)(_endpoint)

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        *,
        pool: ConnectionPool = ConnectionPool.WRITES,
        progress: Progress | None = None,
        on_chunk: ChunkHandler | None = None,
    ) -> Reply:
        progress = progress or Progress()
        _progress.set(progress)
        try:
            origin, target = _split(url)
            endpoint, progress.host = self._endpoint(origin), origin.raw_host or ""
            connector = self._connectors.get(pool) or self._open_pool(pool)
            connection = await connector.connect(endpoint, [], _NO_TIMEOUT)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            if progress.blocked_reason:
                raise AddressRefused(progress.blocked_reason) from None
            if _is_local(error):
                raise LocalError("the registry is out of file descriptors, ports or memory") from None
            raise Unreachable(_why_unreachable(error)) from None

        fields = endpoint.headers.copy()
        fields.update(headers or {})
        if body is not None or method not in ("GET", "HEAD"):
            fields["Content-Length"] = str(len(body or b""))
        protocol, content = connection.protocol, None
        assert protocol is not None
        try:
            protocol.set_response_params(
                skip_payload=method == "HEAD", read_until_eof=True, max_field_size=_MAX_HEADER_BYTES
            )
            protocol.transport = protocol.transport and buffered(protocol.transport)
            writer = StreamWriter(protocol, endpoint.loop)
            await writer.write_headers(f"{method} {target} HTTP/1.1", fields)
            progress.connected = True
            # Not drained, since a server may answer before it has read everything.
            await writer.write(body or b"", drain=False)
            reply, content = await self._read(protocol, on_chunk)
            return reply
        except (aiohttp.ClientError, aiohttp.EofStream, HttpProcessingError, OSError):
            raise ConnectionLost("the connection ended before a whole reply arrived") from None
        finally:
            if content is None or not self._is_reusable(protocol):
                protocol.force_close()
                protocol.abort()
                connection.release()
            elif content.is_eof():
                connection.release()
            else:
                # A stream that was left early mostly ends a moment later, and its connection is worth keeping.
                content.on_eof(endpoint.loop.call_later(_LINGER_SECONDS, connection.close).cancel)
                content.on_eof(connection.release)

    def _is_reusable(self, protocol: ResponseHandler) -> bool:
        transport = protocol.transport
        if transport is None or transport.is_closing() or transport.get_write_buffer_size():
            return False
        now = time.monotonic()
        if (expiry := self._expiry.get(protocol)) is None:
            # Descriptors are numbered from the lowest free one, so a burst leaves at most a quarter of them idle.
            is_spare = transport.get_extra_info("socket").fileno() < descriptor_limit() // 4
            expiry = self._expiry[protocol] = now + MAX_CONNECTION_SECONDS if is_spare else now
        return now < expiry

    async def _read(
        self, protocol: ResponseHandler, on_chunk: ChunkHandler | None
    ) -> tuple[Reply, aiohttp.StreamReader]:
        """Read a reply. The size limit applies after decompression, so a small one cannot fill memory."""
        head, content = await protocol.read()
        while 100 <= head.code < 200 and head.code != 101:
            head, content = await protocol.read()
        if on_chunk and Reply(head.code, head.headers, b"").is_event_stream:
            await on_chunk(b"")
        else:
            on_chunk = None
        body = io.BytesIO()
        while chunk := await content.readany():
            if await append(body, chunk) > self._max_reply_bytes:
                raise ReplyTooLarge(f"the reply is larger than {self._max_reply_bytes} bytes")
            if on_chunk:
                if await on_chunk(chunk):
                    break
                await asyncio.sleep(0)  # A flood of events must not hold up other calls.
        return Reply(head.code, head.headers, body.getvalue()), content

    def _open_pool(self, pool: ConnectionPool) -> aiohttp.TCPConnector:
        connector = aiohttp.TCPConnector(
            limit=0,
            ttl_dns_cache=MAX_CONNECTION_SECONDS,
            socket_factory=self._open_socket,
            **_POOL_OPTIONS[pool],
        )
        self._connectors[pool] = connector
        return connector

    def _open_socket(self, address: Any) -> socket.socket:
        """Open a socket if the policy allows the resolved address, so that no DNS answer can bypass it."""
        family, kind, protocol, _, (ip, *_) = address
        progress = _progress.get()
        if error := self.policy.why_blocked(progress.host, ip):
            progress.blocked_reason = error
            raise PermissionError(error)
        return socket.socket(family, kind, protocol)

    async def close(self) -> None:
        for connector in self._connectors.values():
            await connector.close()


class SendResult(NamedTuple):
    error: str | None
    """What went wrong, if anything, in words that are safe to store."""
    reply: Reply | None = None
    is_local: bool = False
    """The failure was this machine's, and says nothing of the other end."""


async def try_sending(sending: Awaitable[Reply], timeout: float) -> SendResult:
    """Await a request, such as a probe or a webhook, and report any failure or non-2xx status as text."""
    try:
        async with asyncio.timeout(timeout):
            reply = await sending
    except OutboundError as error:
        return SendResult(str(error), is_local=isinstance(error, LocalError))
    except TimeoutError:
        return SendResult(f"no reply within {timeout} s")
    return SendResult(None if 200 <= reply.status < 300 else f"status {reply.status}", reply)


def _endpoint(origin: URL) -> aiohttp.ClientRequest:
    """A request that is never sent: it tells the pool where to connect, and holds the default headers."""
    return aiohttp.ClientRequest("GET", origin, headers=_DEFAULT_HEADERS, loop=asyncio.get_running_loop())


def _is_local(error: Exception) -> bool:
    try:
        # A resolver that cannot open a file reports only that the name is unknown.
        socket.socket().close()
    except OSError:
        return True
    return isinstance(error, OSError) and error.errno in _OUT_OF_RESOURCES


def _why_unreachable(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError | ValueError):
        return "the host name does not resolve"
    return "no connection could be made"
