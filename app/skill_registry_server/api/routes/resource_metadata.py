"""Protected-resource metadata (RFC 9728). It needs no token once company sign-in is set up."""

from typing import Any

from fastapi import APIRouter, Request

from skill_registry_server.api.routing import Reg
from skill_registry_server.core.errors import NotFound
from skill_registry_server.web.requests import authenticate
from skill_registry_server.web.site import METADATA_PATH, site_url

router = APIRouter(include_in_schema=False)


@router.get(METADATA_PATH)
@router.get(METADATA_PATH + "/mcp")
async def resource_metadata(registry: Reg, request: Request) -> dict[str, Any]:
    if not registry.settings.oidc_issuer:
        await authenticate(request)
        raise NotFound("Company sign-in is not set up.")
    return {
        "resource": site_url(request) + request.scope["path"].removeprefix(METADATA_PATH),
        "resource_name": "Skill Registry",
        "authorization_servers": [registry.settings.oidc_issuer],
        "bearer_methods_supported": ["header"],
    }
