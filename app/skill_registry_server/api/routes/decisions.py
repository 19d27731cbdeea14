from skill_registry_server.api.routing import Actor, Params, Reg, make_router
from skill_registry_server.db.paging import Page
from skill_registry_server.search.decisions import records as decisions
from skill_registry_server.search.decisions.records import DecisionFilter, Feedback, SearchDecision
from skill_registry_server.search.golden.cases import AddCasesResponse
from skill_registry_server.search.route import RouteRequest, RouteResponse, route

router = make_router("Search")


@router.post("/route")
async def route_request(registry: Reg, actor: Actor, body: RouteRequest) -> RouteResponse:
    """Has the chat model pick a skill and fill in its arguments. Nothing is invoked."""
    return await route(registry.search, actor, body)


@router.get("/decisions")
async def list_decisions(registry: Reg, actor: Actor, query: Params[DecisionFilter]) -> Page[SearchDecision]:
    """Lists search decisions, newest first. Ops see everyone's, and others their own."""
    return await decisions.list_decisions(registry.search, actor, query)


@router.get("/decisions/{id}")
async def get_decision(registry: Reg, actor: Actor, id: str) -> decisions.DecisionWithCalls:
    """Returns a search decision and the calls that followed. For its caller, ops and the chosen skill's team."""
    return await decisions.read_decision(registry.search, registry.calls, actor, id)


@router.post("/decisions/{id}/feedback")
async def give_decision_feedback(registry: Reg, actor: Actor, id: str, body: Feedback) -> SearchDecision:
    """Marks a search decision right or wrong."""
    return await decisions.give_feedback(registry.search, actor, id, body)


@router.post("/decisions/{id}/case")
async def create_case_from_decision(
    registry: Reg, actor: Actor, id: str, body: decisions.CaseFromDecision
) -> AddCasesResponse:
    """Creates a golden case from a search decision."""
    return await decisions.case_from_decision(registry.search, registry.tasks, actor, id, body)
