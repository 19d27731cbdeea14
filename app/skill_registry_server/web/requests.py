"""Reading a request: who sent it, and its body, within the limits."""

import asyncio
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request

from skill_registry_server.access.principal import Principal
from skill_registry_server.core import jsontext
from skill_registry_server.core.documents import load_document
from skill_registry_server.core.errors import FieldError, Invalid, Malformed, RegistryError, TooLarge
from skill_registry_server.registry import Registry

STALL_SECONDS = 30
"""A body must arrive within this long, plus a second for each 64 KiB received."""
_READ_IN_A_THREAD_BYTES = 32 * 1024


def registry_of(request: Request) -> Registry:
    registry: Registry = request.scope["registry"]
    return registry


async def authenticate(request: Request, *, allow_stale: bool = False) -> Principal:
    actor = request.scope["actor"] = await registry_of(request).authenticate(
        request.headers.get("authorization"), allow_stale=allow_stale
    )
    return actor


# FastAPI would run a dependency that is not async in a thread.
async def _registry(request: Request) -> Registry:
    return registry_of(request)


async def _actor(request: Request) -> Principal:
    actor: Principal = request.scope["actor"]
    return actor


Reg = Annotated[Registry, Depends(_registry)]
Actor = Annotated[Principal, Depends(_actor)]
_QueryModel = TypeVar("_QueryModel")
Params = Annotated[_QueryModel, Query()]
"""`Params[SomeModel]` reads the model from the query string."""


async def read_body(request: Request, limit: int) -> bytes:
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    body: bytes = b""
    try:
        async with asyncio.timeout(STALL_SECONDS) as timeout:
            message = await request.receive()
            if message.get("more_body"):
                parts, size, started = [], 0, timeout.when() or 0
                while message.get("more_body") and size <= limit:
                    parts.append(message["body"])
                    size += len(parts[-1])
                    timeout.reschedule(started + size / 65536)
                    message = await request.receive()
                body = b"".join(parts)
    except TimeoutError:
        raise RegistryError("The request's body arrived too slowly.", code="request_timeout") from None
    if message["type"] != "http.request":
        raise Malformed("The connection ended before the whole body arrived.")
    last: bytes = message.get("body", b"")
    body += last
    if len(body) > limit:
        raise _too_large(limit)
    return body


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"The request's body may have {limit} bytes.")


async def read_document(
    request: Request, limit: int | None = None, code: str = "invalid_request", *, exact: bool = False
) -> Any:
    """The body as JSON or YAML, whatever its content type says."""
    settings = registry_of(request).settings
    body = await read_body(request, limit or settings.max_body_bytes)
    if len(body) > _READ_IN_A_THREAD_BYTES:
        return await asyncio.to_thread(load_document, body, settings.max_depth, code=code, exact=exact)
    return load_document(body, settings.max_depth, code=code, exact=exact)


async def read_json(request: Request, limit: int, extra_depth: int = 0) -> Any:
    """The body as JSON only. For calls and their responses, whose text may hold what a stored document may not."""
    body = await read_body(request, limit)
    try:
        return jsontext.parse(body, registry_of(request).settings.max_depth + extra_depth)
    except ValueError as error:
        raise Invalid(f"The body is not JSON: {error if body else 'it is empty'}.") from None


def read_context(request: Request, text: str | None) -> dict[str, Any] | None:
    """Parse the context that was sent in a query parameter or a header."""
    if not text:
        return None
    try:
        context = jsontext.parse(text.encode(), registry_of(request).settings.max_depth)
    except ValueError:
        context = None
    if not isinstance(context, dict):
        raise Invalid(
            "`context` must be a JSON object.", errors=[FieldError("/context", "must be a JSON object")]
        )
    return context
