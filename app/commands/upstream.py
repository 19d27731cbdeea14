"""Reads what `import` converts: a document, or the tools of a live MCP server."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from skill_registry.errors import RegistryError

MAX_DOCUMENT_BYTES = 64 << 20
MAX_TOOLS = 10_000
SECONDS = 60


def read_document(source: str, headers: dict[str, str]) -> tuple[Any, str | None]:
    """The document, and the address that its relative servers start from."""
    from app.manifest.documents import load_document

    if source.startswith(("http://", "https://")):
        content, url = _download(source, headers)
    else:
        with Path(source).open("rb") as file:
            content, url = file.read(MAX_DOCUMENT_BYTES + 1), None
    if len(content) > MAX_DOCUMENT_BYTES:
        raise RegistryError(f"{source} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB.")
    return load_document(content, max_depth=128), url


def _download(url: str, headers: dict[str, str]) -> tuple[bytes, str]:
    import httpx

    content = bytearray()
    try:
        # A redirect would hand the headers to whichever host it names.
        with httpx.stream(
            "GET", url, headers=headers, follow_redirects=not headers, timeout=SECONDS
        ) as reply:
            if not reply.is_success:
                moved = f" It points to {reply.headers.get('location')}." if reply.is_redirect else ""
                raise RegistryError(f"{url} answered {reply.status_code} {reply.reason_phrase}.{moved}")
            for chunk in reply.iter_bytes():
                content += chunk
                if len(content) > MAX_DOCUMENT_BYTES:
                    break
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise RegistryError(f"Cannot fetch {url}: {error}") from None
    return bytes(content), str(reply.url.copy_with(userinfo=b""))


def list_tools(url: str, headers: dict[str, str]) -> tuple[str, str, list[dict[str, Any]]]:
    """The server's name, the address at which it answered, and its tools."""
    import asyncio

    if not url.startswith(("http://", "https://")):
        raise RegistryError("Give the http:// or https:// address of a streamable HTTP server.")
    answers: list[tuple[int, str]] = []
    try:
        name, tools = asyncio.run(asyncio.wait_for(_list_tools(url, headers, answers), SECONDS))
    except Exception as error:  # The SDK raises many kinds, in groups.
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        status = answers[-1][0] if answers else 200
        reason = str(cause) or type(cause).__name__ if status < 300 else f"it answered {status}"
        hint = " Give credentials with --header." if status in (401, 403) else ""
        raise RegistryError(f"Cannot list the tools of {url}: {reason.rstrip('.')}.{hint}") from None
    # Calls follow no redirect, such as the common one from /mcp to /mcp/.
    url = next((at for status, at in answers if status == 200), url)
    return name or urlsplit(url).hostname or "", url, tools


async def _list_tools(
    url: str, headers: dict[str, str], answers: list[tuple[int, str]]
) -> tuple[str, list[dict[str, Any]]]:
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            answers.append((response.status_code, str(response.url)))

    http = httpx2.AsyncClient(headers=headers, timeout=SECONDS, event_hooks={"response": [note]})
    transport = streamable_http_client(url, http_client=http, max_sse_event_size=MAX_DOCUMENT_BYTES)
    async with http, Client(transport) as client:
        tools: list[dict[str, Any]] = []
        cursor = None
        while len(tools) <= MAX_TOOLS:
            page = await client.list_tools(cursor=cursor)
            tools += [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in page.tools]
            if not (cursor := page.next_cursor):
                return client.server_info.name if client.server_info else "", tools
        raise RegistryError(f"it lists more than {MAX_TOOLS:,} tools")
