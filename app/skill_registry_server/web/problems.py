"""Refusals as RFC 9457 problems."""

from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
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
    detail: str = Field(examples=["The manifest has 1 fault."])
    errors: list[FieldError] = Field(
        examples=[[{"pointer": "/description", "detail": "is required; add it"}]]
    )


def problem(
    status: int, code: str, detail: str, errors: list[FieldError], extra: dict[str, Any]
) -> dict[str, Any]:
    standard = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return {**jsonable_encoder(extra), **standard, "code": code, "errors": errors}


def problem_of(error: RegistryError) -> dict[str, Any]:
    return problem(error.status, error.code, error.detail, error.errors, error.extra)


def status_headers(status: int) -> dict[str, str]:
    return {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status, {})


def problem_response(body: dict[str, Any], headers: dict[str, str] | None = None) -> Response:
    status = body["status"]
    content = unmark_decimals(jsontext.encode(body))
    return Response(content, status, {**status_headers(status), **(headers or {})}, MEDIA_TYPE)


async def handle_error(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        errors = [
            FieldError(pointer(found["loc"][1:]), found["msg"].removeprefix("Value error, "))
            for found in error.errors()
        ]
        error = invalid_request(errors)
    if isinstance(error, RegistryError):
        return problem_response(problem_of(error))
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        return problem_response(
            problem(error.status_code, code, error.detail, [], {}), dict(error.headers or {})
        )
    detail = "The registry failed. Its log has the cause, under this request's X-Request-Id."
    return problem_response(problem(500, "internal_error", detail, [], {}))
