from typing import Annotated

from fastapi import Query

from skill_registry_server.api.routing import VERSION, make_router
from skill_registry_server.db.paging import Page, Paging
from skill_registry_server.events import audit
from skill_registry_server.invoke.approvals import decisions as approvals
from skill_registry_server.invoke.approvals.decisions import ApprovalDecision, ApprovalRecord
from skill_registry_server.invoke.breakers import operations as breakers
from skill_registry_server.invoke.breakers.operations import BreakerAction, BreakerRecord
from skill_registry_server.web.requests import Actor, Reg

router = make_router("Operations")


@router.get("/events")
async def list_events(
    registry: Reg, actor: Actor, wanted: Annotated[audit.EventFilter, Query()]
) -> Page[audit.Event]:
    """The audit log, in commit order."""
    return await audit.list_events(registry.db, actor, wanted)


@router.get("/approvals")
async def waiting_approvals(
    registry: Reg, actor: Actor, paging: Annotated[Paging, Query()]
) -> Page[ApprovalRecord]:
    """The calls that wait for approval, of your teams' skills."""
    return await approvals.waiting_approvals(registry.db, registry.catalog, registry.keys, actor, paging)


@router.get("/approvals/{approval_id}")
async def get_approval(registry: Reg, actor: Actor, approval_id: str) -> ApprovalRecord:
    return await approvals.get_approval(registry.db, registry.catalog, registry.keys, actor, approval_id)


@router.post("/approvals/{approval_id}")
async def decide_call(
    registry: Reg, actor: Actor, approval_id: str, body: ApprovalDecision
) -> ApprovalRecord:
    """Once approved, the agent repeats the same call, and it runs once."""
    return await approvals.decide_call(registry.db, registry.catalog, registry.keys, actor, approval_id, body)


@router.get("/breakers")
async def list_breakers(registry: Reg, actor: Actor) -> Page[BreakerRecord]:
    """The breakers that are not closed."""
    return breakers.list_breakers(registry.catalog, registry.clock, actor)


@router.post(VERSION + "/breaker/open")
async def open_breaker(
    registry: Reg, actor: Actor, id: str, version: str, body: BreakerAction
) -> BreakerRecord:
    """Holds it open until it is reset."""
    return await breakers.set_breaker(registry.db, registry.catalog, actor, id, version, True, body)


@router.post(VERSION + "/breaker/reset")
async def reset_breaker(
    registry: Reg, actor: Actor, id: str, version: str, body: BreakerAction
) -> BreakerRecord:
    return await breakers.set_breaker(registry.db, registry.catalog, actor, id, version, False, body)
