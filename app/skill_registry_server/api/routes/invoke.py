from datetime import UTC
from email.utils import format_datetime
from typing import Annotated, Any

from fastapi import Request, Response
from pydantic import Field

from skill_registry_server.api.openapi import documented_body, json_body
from skill_registry_server.api.routing import Actor, Reg, fast_router, make_router
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.core.model import Model
from skill_registry_server.core.model_errors import parse_model
from skill_registry_server.invoke.call import Call
from skill_registry_server.invoke.response import InvokeResponse, is_genuine
from skill_registry_server.invoke.results.stored_results import fetch_data
from skill_registry_server.manifest.fields import VersionRange
from skill_registry_server.registry import Registry
from skill_registry_server.telemetry.tracing import is_traceparent, trace_id_of
from skill_registry_server.web.connections import ON_DISCONNECT
from skill_registry_server.web.problems import PROBLEM_CONTENT, status_headers
from skill_registry_server.web.requests import authenticate, check_query, parse_json, read_json, registry_of
from skill_registry_server.web.uploads import read_call_body

router = make_router("Agents")
Reference = Annotated[str, Field(min_length=1, max_length=200)]


class InvokeRequest(Model):
    skill: str
    arguments: Any = Field(default=None, description="An object. Absent means `{}`.")
    version: VersionRange | None = Field(default=None, description="A version or a range.")
    context: dict[str, Any] | None = Field(
        default=None, description="From the calling program, never the model."
    )
    trace_id: Reference | None = None
    decision_id: Reference | None = None
    summary_only: bool = Field(default=False, description="Leave out `data`, to be fetched later.")
    for_model: bool = Field(
        default=False, description="Add an `excerpt` if the result is too long for a model."
    )


_EXAMPLE = {
    "code": "ok",
    "message": "Done.",
    "data": {"status": "shipped"},
    "retryable": False,
    "errors": [],
    "invocation_id": "0664117e191af3febf27eaf542e3731f",
    "skill": "order_status",
    "version": "1.0.0",
    "summary": "Order A-1001 has shipped.",
    "receipt": "f750e8fe…",
}
CALL_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {
        "model": InvokeResponse,
        "description": "The call succeeded.",
        "content": {"application/json": {"example": _EXAMPLE}},
    },
    202: {
        "model": InvokeResponse,
        "description": "The call waits for approval, or goes on in the background.",
    },
    "4XX": {
        "model": InvokeResponse,
        "description": "The registry or the executor rejected it; `code` says why.",
    },
    "5XX": {
        "model": InvokeResponse,
        "description": "The call failed; `retryable` says whether it is safe to repeat.",
        "content": PROBLEM_CONTENT,  # for an unexpected error outside the call
    },
}
KEY_HEADER = {
    "parameters": [
        {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "maxLength": 255}}
    ]
}
_PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "With `respond-async`, the call runs in the background. `for-model` is as `for_model`.",
    "schema": {"type": "string"},
}
_DOCUMENTED = {"parameters": [*KEY_HEADER["parameters"], _PREFER]} | documented_body(
    InvokeRequest, example={"skill": "order_status", "arguments": {"order_id": "A-1001"}}
)


@fast_router.post("/invoke", tags=["Agents"], responses=CALL_RESPONSES, openapi_extra=_DOCUMENTED)
async def invoke_skill(request: Request) -> Response:
    """Calls a skill: validates the arguments, runs its executor, and checks the result."""
    registry = registry_of(request)
    try:
        caller = await authenticate(request)
        check_query(request.scope, ())
        body = parse_model(InvokeRequest, await parse_json(request, await read_call_body(request)))
    except RegistryError as error:
        # Even a missing token gets the shape of a call's response, not a problem document.
        return http_response(registry, registry.invoker.reject(error))
    traceparent = request.headers.get("traceparent")
    preferences = _preferences(request) if "prefer" in request.headers else ()
    call = Call(
        caller,
        body.skill,
        body.arguments,
        body.version,
        body.context,
        body.trace_id or trace_id_of(traceparent),
        body.decision_id,
        idempotency_key=request.headers.get("idempotency-key"),
        summary_only=body.summary_only,
        for_model=body.for_model or "for-model" in preferences,
        traceparent=traceparent if traceparent and is_traceparent(traceparent) else None,
    )
    if "respond-async" in preferences:
        return http_response(registry, await registry.background.start(call))
    request.scope[ON_DISCONNECT] = call.channel.cancel
    return http_response(registry, await registry.invoker.invoke(call))


def _preferences(request: Request) -> set[str]:
    """Reads `Prefer` as RFC 7240 has it: a list, in which names have no case."""
    preferences = ",".join(request.headers.getlist("prefer")).lower().split(",")
    return {each.partition(";")[0].strip() for each in preferences}


def http_response(registry: Registry, response: InvokeResponse) -> Response:
    """Encode a call's response, with the status and headers that it implies."""
    status, headers = response.code.status, None
    if status != 200 or response.deprecation:
        headers = status_headers(status) | _deprecation_headers(registry, response)
        if response.code == "accepted":
            headers["Location"] = f"/v1/invocations/{response.invocation_id}"
            headers["Preference-Applied"] = "respond-async"
        if response.retry_after:
            headers["Retry-After"] = str(response.retry_after)
    return Response(response.encode(), status, headers, "application/json")


def _deprecation_headers(registry: Registry, response: InvokeResponse) -> dict[str, str]:
    release = registry.catalog.skills.release(response.skill or "", response.version or "")
    if not (release and (deprecation := release.deprecation)):
        return {}
    headers = {"Deprecation": f"@{int(deprecation.since.timestamp())}"}
    if deprecation.sunset:
        sunset = max(deprecation.sunset, deprecation.since)  # RFC 9745 allows no earlier one.
        headers["Sunset"] = format_datetime(sunset.astimezone(UTC), usegmt=True)
    return headers


class VerifyReceiptResponse(Model):
    valid: bool


@router.post("/receipts/verify", openapi_extra=json_body(schema={"type": "object"}, example=_EXAMPLE))
async def verify_receipt(registry: Reg, request: Request) -> VerifyReceiptResponse:
    """Checks that the registry gave exactly this invoke response, by its `receipt`."""
    settings = registry.settings
    # Room for a client that escapes every character, and for the response's own level of nesting.
    response = await read_json(request, 3 * settings.max_reply_bytes + settings.max_body_bytes, extra_depth=1)
    return VerifyReceiptResponse(valid=isinstance(response, dict) and is_genuine(registry.keys, response))


@router.get("/invocations/{invocation_id}/data")
async def get_invocation_data(registry: Reg, actor: Actor, invocation_id: str) -> Response:
    """Returns the data of a call that you made with `summary_only`."""
    data = await fetch_data(registry.db, registry.keys, actor, invocation_id)
    return Response(data, media_type="application/json")
