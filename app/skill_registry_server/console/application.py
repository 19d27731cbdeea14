"""Builds the console's ASGI app from its pages, and adds the security headers."""

import importlib
import pkgutil
from functools import cache
from typing import NoReturn

from starlette.datastructures import MutableHeaders
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skill_registry_server.console import pages
from skill_registry_server.console.context import PageContext
from skill_registry_server.console.rendering import STATIC
from skill_registry_server.console.routing import Pages
from skill_registry_server.core.errors import NotFound

# No page has a script, so none is allowed.
_POLICY = (
    "default-src 'none'; style-src 'self'; img-src 'self' data:; media-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
_fallback = Pages()


@_fallback.get("/{rest:path}")
async def _not_found(ctx: PageContext, rest: str) -> NoReturn:
    raise NotFound("There is no such page.")


def routes() -> list[Route]:
    modules = pkgutil.iter_modules(pages.__path__, f"{pages.__name__}.")
    groups: list[Pages] = [importlib.import_module(module.name).pages for module in modules]
    return [route for group in (*groups, _fallback) for route in group.routes]


@cache
def console() -> ASGIApp:
    """The console's ASGI app. It is stateless: each request's scope carries the registry."""
    router = Router([Mount("/console/static", StaticFiles(directory=STATIC)), *routes()])
    app = ExceptionMiddleware(router)

    async def with_headers(scope: Scope, receive: Receive, send: Send) -> None:
        is_static = scope["path"].startswith("/console/static/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["Cache-Control"] = "max-age=86400" if is_static else "no-store"
            await send(message)

        await app(scope, receive, send_with_headers)

    return with_headers
