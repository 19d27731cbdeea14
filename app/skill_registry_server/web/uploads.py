"""The body of a request that calls a skill. Only the files among its arguments may take it past the usual limit."""

from typing import Any

from starlette.requests import Request

from skill_registry.files import file_in
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import TooLarge
from skill_registry_server.core.offload import offload
from skill_registry_server.core.settings import Settings
from skill_registry_server.web.requests import read_body, registry_of


async def read_call_body(request: Request, is_trial: bool = False) -> bytes:
    registry = registry_of(request)
    settings = registry.settings
    limit = settings.max_body_bytes
    may_be_large = (
        not request.scope.get("body_has_arrived")
        and int(request.headers.get("content-length", limit + 1)) > limit
    )
    if may_be_large and not (is_trial or any(release.files for release in registry.catalog.skills.live())):
        return await read_body(request, limit)
    try:
        body = await read_body(request, settings.max_upload_bytes)
    except TooLarge:
        raise _too_large(settings) from None
    if len(body) > limit and not await offload(len(body), _fits_without_files, body, settings):
        raise _too_large(settings)
    return body


def _too_large(settings: Settings) -> TooLarge:
    return TooLarge(
        f"The request's body may have {settings.max_body_bytes} bytes, "
        f"besides files of {settings.max_file_bytes} in all."
    )


def _fits_without_files(body: bytes, settings: Settings) -> bool:
    # Counted first, so that parsing never builds more values than a body within the limit could hold.
    if len(jsontext.punctuation(body, b"[]{},:")) > settings.max_body_bytes:
        return False
    try:
        message = jsontext.parse(body, settings.max_depth + 1)
    except ValueError:
        return False
    match message:
        case {"method": "tools/call", "params": {"arguments": dict(arguments)}} | {
            "arguments": dict(arguments)
        }:
            # MCP's search mode nests the skill's arguments in its own.
            nested = arguments.get("arguments")
            values = (nested if isinstance(nested, dict) else arguments).values()
            if size := sum(map(_content_size, values)):
                return len(jsontext.encode(message)) - size <= settings.max_body_bytes
    return False


def _content_size(value: Any) -> int:
    """The bytes of JSON that the content takes, if the value looks like a file or an array of them."""
    files = (
        file_in(each) or each
        for each in (value if isinstance(value, list) else [value])
        if isinstance(each, dict)
    )
    contents = (file.get("base64") or file.get("text") for file in files)
    return sum(len(jsontext.encode(content)) for content in contents if isinstance(content, str))
