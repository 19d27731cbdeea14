"""Liveness and readiness checks for load balancers, which send no token."""

from typing import Literal

from fastapi import APIRouter

from skill_registry_server.api.openapi import NO_TOKEN
from skill_registry_server.api.routing import Reg
from skill_registry_server.core.model import Model

router = APIRouter(tags=["Health"])


class HealthResponse(Model):
    status: Literal["ok"] = "ok"


@router.get("/healthz", openapi_extra=NO_TOKEN)
async def check_liveness() -> HealthResponse:
    """Succeeds while the process runs."""
    return HealthResponse()


@router.get("/readyz", openapi_extra=NO_TOKEN)
async def check_readiness(registry: Reg) -> HealthResponse:
    """Succeeds while this worker should get traffic: through a short database outage, but not on a full disk."""
    registry.require_ready()
    return HealthResponse()
