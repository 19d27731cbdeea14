"""MCP's streamable HTTP on the wire.

The SDK's client is not used: it knows no address policy, cannot tell whether a failed write was sent, and
rejects a whole list of tools if one is invalid.
"""

import base64
import re
from collections.abc import Awaitable, Callable, Iterator
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import TooLarge
from skill_registry_server.outbound.client import Reply

STATELESS_REVISION = "2026-07-28"
HANDSHAKE_REVISION = "2025-11-25"
CLIENT = {"name": "skill-registry", "version": "1"}

_META = {
    "io.modelcontextprotocol/protocolVersion": STATELESS_REVISION,
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_SAFE_IN_HEADER = re.compile(r"(?!=\?base64\?)(?:[!-~](?:[ -~]*[!-~])?)?").fullmatch
_LAST_EVENTS = 1000
_ids = count(1)


class Message(NamedTuple):
    id: int | None
    headers: dict[str, str]
    body: bytes


class Session(NamedTuple):
    """What was agreed with a server. There is no revision before the handshake."""

    revision: str | None = None
    id: str | None = None

    def message(self, method: str, params: dict[str, Any]) -> Message:
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        if self.revision:
            headers["MCP-Protocol-Version"] = self.revision
        if self.id:
            headers["Mcp-Session-Id"] = self.id
        if self.revision == STATELESS_REVISION:
            params = {**params, "_meta": _META}
            headers["Mcp-Method"] = method
            if "name" in params:
                headers["Mcp-Name"] = _header_value(params["name"])
        body: dict[str, Any] = {"jsonrpc": "2.0", "method": method, "params": params}
        if not method.startswith("notifications/"):
            body["id"] = next(_ids)
        return Message(body.get("id"), headers, jsontext.encode(body))


class HandshakeRefused(Exception):
    def __init__(self, reply: Reply) -> None:
        super().__init__(f"it did not accept the MCP handshake (status {reply.status})")
        self.reply = reply
        self.status = reply.status


async def negotiate(send: Callable[[Message], Awaitable[Reply]], max_depth: int) -> tuple[Session, Any]:
    """Agrees on a protocol revision, and returns the session and the server's info."""

    async def call(session: Session, method: str, params: dict[str, Any]) -> tuple[Reply, dict[str, Any]]:
        request = session.message(method, params)
        reply = await send(request)
        result = find_response(reply, request, max_depth).get("result")
        return reply, result if isinstance(result, dict) else {}

    stateless = Session(STATELESS_REVISION)
    reply, discovered = await call(stateless, "server/discover", {})
    if reply.status in (429, 503):
        raise HandshakeRefused(reply)
    if isinstance(revisions := discovered.get("supportedVersions"), list) and STATELESS_REVISION in revisions:
        meta = discovered["_meta"] if isinstance(discovered.get("_meta"), dict) else {}
        return stateless, meta.get("io.modelcontextprotocol/serverInfo") or discovered.get("serverInfo")

    hello = {"protocolVersion": HANDSHAKE_REVISION, "capabilities": {}, "clientInfo": CLIENT}
    reply, agreed = await call(Session(), "initialize", hello)
    revision = str(agreed.get("protocolVersion"))
    if not re.fullmatch(r"[0-9-]{10}", revision):
        raise HandshakeRefused(reply)
    session = Session(revision, reply.headers.get("Mcp-Session-Id"))
    await call(session, "notifications/initialized", {})
    return session, agreed.get("serverInfo")


def mirrored_headers(schema: Any, arguments: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The headers for arguments that the tool marks `x-mcp-header`."""
    properties = schema.get("properties", {}) if isinstance(schema, dict) else {}
    for name, value in arguments.items():
        field = properties.get(name)
        if isinstance(value, dict):
            yield from mirrored_headers(field, value)
        elif isinstance(field, dict) and isinstance(value, str | int | float | Decimal):
            header = field.get("x-mcp-header")
            if isinstance(header, str) and re.fullmatch(r"[A-Za-z0-9_.-]+", header):
                text = value if isinstance(value, str) else jsontext.dumps(value)
                yield f"Mcp-Param-{header}", _header_value(text)


def _header_value(text: str) -> str:
    return text if _SAFE_IN_HEADER(text) else f"=?base64?{base64.b64encode(text.encode()).decode()}?="


def find_response(reply: Reply, request: Message, max_depth: int) -> dict[str, Any]:
    """The response to `request`, from JSON or from among a stream's events. Empty if there is none."""
    is_stream = reply.headers.get("Content-Type", "").lower().startswith("text/event-stream")
    for text in _events(reply.body) if is_stream else [reply.body]:
        try:
            # The envelope around the data takes two levels of its own.
            response = jsontext.parse(text, max_depth + 2)
        except (ValueError, TooLarge):
            continue
        is_ours = isinstance(response, dict) and response.get("id") == request.id
        if is_ours and any(isinstance(response.get(part), dict) for part in ("result", "error")):
            return dict(response)
    return {}


def _events(stream: bytes) -> Iterator[bytes]:
    """Yields each event's data, last first, since the response comes last."""
    stream = stream.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    for event in reversed(stream.rsplit(b"\n\n", _LAST_EVENTS)[-_LAST_EVENTS:]):
        if lines := re.findall(rb"\ndata:(.*)", b"\n" + event):
            yield b"\n".join(lines)
