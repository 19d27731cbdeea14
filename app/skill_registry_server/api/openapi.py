"""The OpenAPI document, with the errors and the authentication that routes really have."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from skill_registry_server.api.routing import DOCUMENTED_MODELS
from skill_registry_server.web.problems import PROBLEM_CONTENT, Problem

_REF = "#/components/schemas/{model}"
_FASTAPI_ERROR = _REF.format(model="HTTPValidationError")


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title,
        version=app.version,
        summary=app.summary,
        routes=app.routes,
        separate_input_output_schemas=False,
    )
    schemas = document["components"]["schemas"]
    models = sorted(DOCUMENTED_MODELS | {Problem}, key=lambda model: model.__name__)
    _, extra = models_json_schema([(model, "validation") for model in models], ref_template=_REF)
    for name, schema in extra["$defs"].items():
        schemas.setdefault(name, schema)
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]

    for path in document["paths"].values():
        for operation in path.values():
            responses = operation["responses"]
            if _FASTAPI_ERROR in str(responses.get("422")):
                del responses["422"]
            responses.setdefault(
                "4XX", {"description": "Refused; `code` says why.", "content": PROBLEM_CONTENT}
            )
            responses.setdefault(
                "5XX", {"description": "The registry cannot answer now.", "content": PROBLEM_CONTENT}
            )
    return document
