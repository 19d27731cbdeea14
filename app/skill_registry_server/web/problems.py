"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import Response
from fastapi.encoders import jsonable_encoder
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from skill_registry.exact_json import unmark_decimals
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import ErrorCode, FieldError, RegistryError, pointer
from skill_registry_server.core.model_errors import invalid_request

MEDIA_TYPE = "application/problem+json"
PROBLEM_CONTENT = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}


class Problem(BaseModel, extra="allow"):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    code: ErrorCode = Field(description="Stable: programs may rely on it.", examples=["invalid_manifest"])
    detail: str = Field(examples=["The manifest has 1 error."])
    errors: list[FieldError] = Field(
        examples=[[{"pointer": "/description", "detail": "is required; add it"}]]
    )


def problem(status: int, code: str, detail: str) -> dict[str, Any]:
    standard = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return {**standard, "code": code, "errors": []}


def problem_of(error: RegistryError) -> dict[str, Any]:
    extra = jsonable_encoder(error.extra)
    return {**extra, **problem(error.status, error.code, error.detail), "errors": error.errors}


def status_headers(status: int) -> dict[str, str]:
    return {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status, {})


def error_response(error: Exception) -> Response:
    """The problem document for any exception. An unexpected one is logged, and its text is not sent."""
    headers: Mapping[str, str] = {}
    if isinstance(error, RegistryError):
        body = problem_of(error)
    elif isinstance(error, RequestValidationError):
        errors = [
            FieldError(pointer(each["loc"][1:]), each["msg"].removeprefix("Value error, "))
            for each in error.errors()
        ]
        body = problem_of(invalid_request(errors))
    elif isinstance(error, HTTPException):
        body = problem(error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail)
        headers = error.headers or {}
    else:
        structlog.get_logger().error("a request failed unexpectedly", exc_info=error)
        detail = "The registry failed. Its log has the cause, under this request's X-Request-Id."
        body = problem_of(RegistryError(detail))
    # Its frames refer back to it, and would keep the request's body until the next garbage collection.
    error.__traceback__ = None
    content = unmark_decimals(jsontext.encode(body))
    return Response(content, body["status"], {**status_headers(body["status"]), **headers}, MEDIA_TYPE)
