"""Sends a list, so that a crowd of slow readers holds little memory."""

from typing import Any

from starlette.responses import Response, StreamingResponse

from skill_registry_server.catalog.list_body import GAP, ListBody
from skill_registry_server.core import jsontext

_JSON = "application/json"


async def list_response(
    body: ListBody, headers: dict[str, str] | None = None, inside: Any = None
) -> Response:
    """Respond with a list, or with the document `inside` that has a `GAP` for it."""
    if body.is_short:
        text = await body.text()
        content = text if inside is None else jsontext.encode(inside).replace(GAP, text)
        return Response(content, headers=headers, media_type=_JSON)
    body = body if inside is None else body.inside(inside)
    headers = {**(headers or {}), "Content-Length": str(body.size)}
    return StreamingResponse(body.chunks(), headers=headers, media_type=_JSON)
