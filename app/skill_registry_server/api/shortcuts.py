"""The busiest requests go round FastAPI's routing and middleware, which would cost more than their own work.

Each has an ordinary route too, with the same handler. That one documents it, and serves it when there is a query
string to read or a span to make.
"""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from skill_registry_server.api.routes.invoke import invoke
from skill_registry_server.api.routes.lists import plain_list
from skill_registry_server.api.routes.search import plain_search
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.web.problems import problem_of, problem_response


def _served(handle: Callable[[Request], Awaitable[Response]]) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await handle(Request(scope, receive))
        except RegistryError as error:
            response = problem_response(problem_of(error))
        await response(scope, receive, send)

    return serve


SHORTCUTS = {
    ("POST", "/v1/invoke"): _served(invoke),
    ("POST", "/v1/search"): _served(plain_search),
    ("GET", "/v1/me/skills"): _served(plain_list),
}
