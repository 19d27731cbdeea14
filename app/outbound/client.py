"""An HTTP client that obeys the address policy, and knows whether a failed request may have arrived."""

import socket
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from app.outbound.policy import AddressPolicy


class Pool(Enum):
    READS = "reads"
    # Idle connections are dropped sooner than servers drop them, so that a write hardly ever meets a closed one.
    WRITES = "writes"
    FRESH = "fresh"


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


@dataclass(slots=True)
class Progress:
    """How far a request got. It is still there to read after a timeout has cancelled the request."""

    host: str = ""
    connected: bool = False
    refusal: str | None = None


class OutboundError(Exception):
    """The message names the cause, and never the URL or a header."""


class Unreachable(OutboundError):
    """The request certainly never left."""


class AddressRefused(Unreachable):
    pass


class ConnectionLost(OutboundError):
    """The request may have arrived."""


class ReplyTooLarge(OutboundError):
    pass


_progress: ContextVar[Progress] = ContextVar("progress")


@lru_cache(maxsize=4096)
def _parse(url: str) -> URL:
    # Path and query are sent as they are: normalising would undo the escaping of arguments.
    parsed = URL(url, encoded=url.isascii())
    return parsed.with_fragment(None) if parsed.raw_fragment else parsed


async def _mark_connected(_: aiohttp.ClientSession, trace: SimpleNamespace, __: object) -> None:
    _progress.get().connected = True


class Outbound:
    """Follows no redirect, keeps no cookie, uses no proxy, and sends nothing twice. Callers set the timeout."""

    def __init__(self, policy: AddressPolicy, max_reply_bytes: int) -> None:
        self.policy = policy
        self._max_reply_bytes = max_reply_bytes
        self._sessions: dict[Pool, aiohttp.ClientSession] = {}

    def _open_socket(self, address: Any) -> socket.socket:
        """Checks the address really connected to, so that no DNS answer can get around the policy."""
        family, kind, protocol, _, (ip, *_) = address
        progress = _progress.get()
        if refusal := self.policy.refusal(progress.host, ip):
            progress.refusal = refusal
            raise PermissionError(refusal)
        return socket.socket(family, kind, protocol)

    def _open_session(self, pool: Pool) -> aiohttp.ClientSession:
        options: dict[Pool, dict[str, Any]] = {
            Pool.READS: {"keepalive_timeout": 30},
            Pool.WRITES: {"keepalive_timeout": 1},
            Pool.FRESH: {"force_close": True},
        }
        trace = aiohttp.TraceConfig()
        trace.on_connection_create_end.append(_mark_connected)
        trace.on_connection_reuseconn.append(_mark_connected)
        session = self._sessions[pool] = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=self._open_socket, **options[pool]),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            headers={"User-Agent": "skill-registry"},
            trace_configs=None if pool is Pool.READS else [trace],
        )
        # Otherwise aiohttp resends PUT and DELETE when a connection drops. It has no public switch.
        session._retry_connection = False
        return session

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        *,
        pool: Pool = Pool.WRITES,
        progress: Progress | None = None,
    ) -> Reply:
        session = self._sessions.get(pool) or self._open_session(pool)
        progress = progress or Progress()
        _progress.set(progress)
        try:
            address = _parse(url)
            progress.host = address.raw_host or ""
            async with session.request(
                method, address, headers=headers, data=body, allow_redirects=False
            ) as response:
                return Reply(response.status, response.headers, await self._read(response))
        except (aiohttp.ClientConnectorError, aiohttp.InvalidURL) as error:
            if progress.refusal:
                raise AddressRefused(progress.refusal) from None
            raise Unreachable(_why_unreachable(error)) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
            raise ConnectionLost("the connection ended before a whole reply arrived") from None

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        """Counts bytes after decompression, so that a small compressed reply cannot fill memory."""
        chunks: list[bytes] = []
        size = 0
        while not response.content.at_eof():
            chunks.append(await response.content.readany())
            size += len(chunks[-1])
            if size > self._max_reply_bytes:
                response.close()
                raise ReplyTooLarge(f"the reply is larger than {self._max_reply_bytes} bytes")
        return b"".join(chunks)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()


def _why_unreachable(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError | aiohttp.InvalidURL):
        return "the host name does not resolve"
    return "no connection could be made"
