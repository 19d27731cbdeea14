from typing import Annotated

from fastapi import Query

from app.api.requests import Actor, Reg
from app.api.routing import make_router
from app.db.paging import Page
from app.lifecycle.golden.cases import Added
from app.ops import decisions
from app.ops.decisions import CaseFromDecision, Decision, DecisionFilter, DecisionWithCalls, Feedback
from app.routing.route import Route, Routed, route

router = make_router("Search")


@router.post("/route")
async def route_request(registry: Reg, actor: Actor, body: Route) -> Routed:
    """Has the chat model pick a skill and fill in its arguments. Nothing is invoked."""
    return await route(registry.routing, actor, body)


@router.get("/decisions")
async def list_decisions(
    registry: Reg, actor: Actor, wanted: Annotated[DecisionFilter, Query()]
) -> Page[Decision]:
    """Newest first. Ops see everyone's; others their own."""
    return await decisions.list_decisions(registry, actor, wanted)


@router.get("/decisions/{id}")
async def get_decision(registry: Reg, actor: Actor, id: str) -> DecisionWithCalls:
    """For its caller, ops, and the team that owns the skill chosen."""
    return await decisions.read_decision(registry, actor, id)


@router.post("/decisions/{id}/feedback")
async def give_feedback(registry: Reg, actor: Actor, id: str, body: Feedback) -> Decision:
    """Marks a decision right or wrong."""
    return await decisions.give_feedback(registry, actor, id, body)


@router.post("/decisions/{id}/case")
async def case_from_decision(registry: Reg, actor: Actor, id: str, body: CaseFromDecision) -> Added:
    """Makes a golden case of it."""
    return await decisions.case_from_decision(registry, actor, id, body)
