"""For load balancers, which send no token."""

from typing import Literal

from fastapi import APIRouter

from skill_registry_server.core.model import Model
from skill_registry_server.web.requests import Reg

router = APIRouter(tags=["Health"])
_OPEN: dict[str, list[object]] = {"security": []}


class Healthy(Model):
    status: Literal["ok"] = "ok"


@router.get("/healthz", openapi_extra=_OPEN)
async def alive() -> Healthy:
    """The process runs."""
    return Healthy()


@router.get("/readyz", openapi_extra=_OPEN)
async def ready(registry: Reg) -> Healthy:
    """This worker should get traffic. It stays ready through a short outage of the database, but not a full disk."""
    registry.require_ready()
    return Healthy()
