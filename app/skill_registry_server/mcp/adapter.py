"""The entry to /mcp. It checks a request's token, origin and size before the SDK sees it."""

import asyncio
import importlib
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from skill_registry_server.core.errors import Forbidden
from skill_registry_server.mcp.context import McpRequestContext
from skill_registry_server.outbound.policy import is_loopback
from skill_registry_server.registry import Registry
from skill_registry_server.web.requests import authenticate
from skill_registry_server.web.uploads import read_call_body

if TYPE_CHECKING:
    from skill_registry_server.mcp.transport import Transport


class McpAdapter:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._transport: Transport | None = None
        self._loading = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        ctx = McpRequestContext.of(request, await authenticate(request))
        if origin := ctx.headers.get("origin"):
            self._check_origin(origin)
        body = await read_call_body(request)
        response = await (self._transport or await self._load()).respond(ctx, request, body)
        await response(scope, receive, send)

    def _check_origin(self, origin: str) -> None:
        """Allow only the public URL and loopback. Host is not compared, since DNS rebinding forges both."""
        own = urlsplit(self._registry.settings.public_url or "")
        with suppress(ValueError):
            if origin == f"{own.scheme}://{own.netloc}" or is_loopback(urlsplit(origin).hostname or "-"):
                return
        raise Forbidden("Pages from this origin may not call the registry.", code="origin_not_allowed")

    async def _load(self) -> "Transport":
        async with self._loading:
            if self._transport is None:
                # The import takes most of a second, which calls under way must not wait for.
                module = await asyncio.to_thread(
                    importlib.import_module, "skill_registry_server.mcp.transport"
                )
                self._transport = await module.Transport.start(self._registry)
            return self._transport
