from skill_registry_server.api.routing import Actor, Reg, make_router
from skill_registry_server.db.paging import Page
from skill_registry_server.drift import report
from skill_registry_server.drift.report import DriftRecord, DriftReport

router = make_router("Operations")


@router.get("/drift")
async def list_drift(registry: Reg, actor: Actor) -> Page[DriftRecord]:
    """Lists the live versions whose MCP tools have changed since review: a team's own, or all for ops."""
    return await report.list_drift(registry.db, registry.catalog.skills, actor)


@router.post("/drift")
async def check_drift(registry: Reg, actor: Actor) -> DriftReport:
    """Compares those skills with their MCP servers now. It stops versions and proposes drafts, as the schedule does."""
    return await report.check_now(registry, actor)
