from fastapi import Request, Response

from skill_registry_server.api.routes.invoke import EXAMPLE_RESPONSE
from skill_registry_server.api.routing import make_router
from skill_registry_server.core.model import Model
from skill_registry_server.invoke.response import is_genuine
from skill_registry_server.invoke.stored_results import fetch_data
from skill_registry_server.web.requests import Actor, Reg, read_json

router = make_router("Agents")
_INVOKE_RESPONSE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"type": "object"}, "example": EXAMPLE_RESPONSE}},
    }
}


class VerifyReceiptResponse(Model):
    valid: bool


@router.post("/receipts/verify", openapi_extra=_INVOKE_RESPONSE_BODY)
async def verify_receipt(registry: Reg, request: Request) -> VerifyReceiptResponse:
    """Checks that the registry gave exactly this invoke response, by its `receipt`."""
    settings = registry.settings
    # Room for a client that escapes every character, and for the response's own level of nesting.
    response = await read_json(request, 3 * settings.max_reply_bytes + settings.max_body_bytes, extra_depth=1)
    return VerifyReceiptResponse(valid=isinstance(response, dict) and is_genuine(registry.keys, response))


@router.get("/invocations/{invocation_id}/data")
async def get_invocation_data(registry: Reg, actor: Actor, invocation_id: str) -> Response:
    """Returns the data of a call that you made with `summary_only`."""
    return Response(
        await fetch_data(registry.db, registry.keys, actor, invocation_id), media_type="application/json"
    )
