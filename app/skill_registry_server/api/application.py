"""Builds the REST API from the modules in `routes`."""

import importlib
import pkgutil
from functools import cache, partial
from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from skill_registry_server.api import routes
from skill_registry_server.api.openapi import describe
from skill_registry_server.api.routing import fast_router


async def _reraise(_: Request, error: Exception) -> NoReturn:
    raise error


@cache
def rest_api() -> FastAPI:
    """The FastAPI application. It holds no state: each request's scope brings the registry."""
    app = FastAPI(
        title="Skill Registry",
        summary="Reviews, serves and invokes the skills of AI agents.",
        version=version("skill-registry"),
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # `main.Application` renders errors and makes spans, for every adapter.
        exception_handlers=dict.fromkeys((RequestValidationError, HTTPException, Exception), _reraise),
        telemetry={"logs": False, "metrics": False, "tracing": False},
    )
    for info in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
        if hasattr(module := importlib.import_module(info.name), "router"):
            app.include_router(module.router)
    app.include_router(fast_router)
    app.openapi = cache(partial(describe, app))  # type: ignore[method-assign]
    return app


def rest_adapter() -> ASGIApp:
    """Serve the routes of `fast_router` by one look-up, and all others through FastAPI."""
    app = rest_api()
    api_routes = [route for route in fast_router.routes if isinstance(route, APIRoute)]
    fast_routes = {(method, route.path): route for route in api_routes for method in route.methods or ()}

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if route := fast_routes.get((scope["method"], scope["path"])):
            scope["route"] = route
            response = await route.endpoint(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await app(scope, receive, send)

    return serve
