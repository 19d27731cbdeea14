"""What every page goes through: the session, the check on forms, and refusals shown where they happened."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus

import structlog
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from skill_registry_server.console.context import PageContext
from skill_registry_server.console.rendering import url
from skill_registry_server.core.errors import Malformed, RegistryError, Unauthenticated
from skill_registry_server.core.settings import Settings

log = structlog.get_logger()
Handler = Callable[..., Awaitable[Response]]
"""Takes the visit, and the path's parameters by name."""
Limit = Callable[[Settings], int]


def _form_limit(settings: Settings) -> int:
    # A form writes one byte as up to three.
    return 3 * settings.max_body_bytes


class Pages:
    def __init__(self, section: str = "", *, public: bool = False) -> None:
        self.routes: list[Route] = []
        self._section = section
        self._public = public

    def get(self, path: str, back: Handler | None = None) -> Callable[[Handler], Handler]:
        return lambda handler: self._add("GET", path, handler, back)

    def post(
        self, path: str, back: Handler | None = None, limit: Limit = _form_limit
    ) -> Callable[[Handler], Handler]:
        """If it is refused, the page `back` is shown again, with the reason and what was typed."""
        return lambda handler: self._add("POST", path, handler, back, limit)

    def _add(
        self,
        method: str,
        path: str,
        handler: Handler,
        back: Handler | None = None,
        limit: Limit = _form_limit,
    ) -> Handler:
        async def endpoint(request: Request) -> Response:
            visit = PageContext(request, self._section)
            try:
                await self._admit(visit, limit)
                return await _attempt(visit, handler, back)
            except Unauthenticated:
                query = f"?{request.url.query}" if request.url.query else ""
                wanted = request.scope["raw_path"].decode("latin-1") + query if method == "GET" else None
                return visit.redirect(url("sign-in", next=None if wanted == url() else wanted))
            except RegistryError as error:
                return await _refusal_page(visit, error.status, error.detail)
            except Exception:
                log.exception("a console page failed")
                return await _refusal_page(visit, 500, "The registry failed. Its log has the cause.")

        self.routes.append(Route(f"/console{path}", endpoint, methods=[method]))
        return handler

    async def _admit(self, visit: PageContext, limit: Limit) -> None:
        scope = visit.request.scope
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise Malformed("The address holds a NUL character.")
        if not self._public:
            await visit.resume_session()
        if scope["method"] == "POST":
            await visit.read_form(limit(visit.registry.settings))


async def _attempt(visit: PageContext, handler: Handler, back: Handler | None) -> Response:
    try:
        return await handler(visit, **visit.request.path_params)
    except RegistryError as error:
        if back is None:
            raise
        visit.refusal = error
        return await back(visit, **visit.request.path_params)


async def _refusal_page(visit: PageContext, status: int, detail: str) -> Response:
    visit.refusal = None
    return await visit.page("refused", status=status, phrase=HTTPStatus(status).phrase, detail=detail)
