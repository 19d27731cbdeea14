"""Puts the routes together."""

import importlib
import pkgutil
from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from skill_registry_server.api import routes
from skill_registry_server.api.openapi import describe
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.web.problems import handle_error


@cache
def rest_api() -> FastAPI:
    """It holds no state: each request's scope brings the registry."""
    app = FastAPI(
        title="Skill Registry",
        summary="Reviews, serves and invokes the skills of AI agents.",
        version=version("skill-registry"),
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(
            (RegistryError, RequestValidationError, HTTPException, Exception), handle_error
        ),
        # Its logs would carry the values of requests.
        telemetry={"logs": False, "metrics": False, "operation_spans": False},
    )
    for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
        app.include_router(importlib.import_module(module.name).router)
    app.openapi = cache(partial(describe, app))  # type: ignore[method-assign]
    return app
