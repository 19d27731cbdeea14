from typing import Annotated

from fastapi import Query

from skill_registry_server.api.routing import make_router
from skill_registry_server.db.paging import Page
from skill_registry_server.search.decisions import records as decisions
from skill_registry_server.search.decisions.records import (
    CaseFromDecision,
    DecisionFilter,
    DecisionWithCalls,
    Feedback,
    SearchDecision,
)
from skill_registry_server.search.golden.cases import AddCasesResponse
from skill_registry_server.search.route import RouteRequest, RouteResponse, route
from skill_registry_server.web.requests import Actor, Reg

router = make_router("Search")


@router.post("/route")
async def route_request(registry: Reg, actor: Actor, body: RouteRequest) -> RouteResponse:
    """Has the chat model pick a skill and fill in its arguments. Nothing is invoked."""
    return await route(registry.search, actor, body)


@router.get("/decisions")
async def list_decisions(
    registry: Reg, actor: Actor, wanted: Annotated[DecisionFilter, Query()]
) -> Page[SearchDecision]:
    """Newest first. Ops see everyone's; others their own."""
    return await decisions.list_decisions(registry.search, actor, wanted)


@router.get("/decisions/{id}")
async def get_decision(registry: Reg, actor: Actor, id: str) -> DecisionWithCalls:
    """For its caller, ops, and the team that owns the skill chosen."""
    return await decisions.read_decision(registry.search, registry.calls, actor, id)


@router.post("/decisions/{id}/feedback")
async def give_feedback(registry: Reg, actor: Actor, id: str, body: Feedback) -> SearchDecision:
    """Marks a decision right or wrong."""
    return await decisions.give_feedback(registry.search, actor, id, body)


@router.post("/decisions/{id}/case")
async def case_from_decision(
    registry: Reg, actor: Actor, id: str, body: CaseFromDecision
) -> AddCasesResponse:
    """Makes a golden case of it."""
    return await decisions.case_from_decision(registry.search, registry.tasks, actor, id, body)
