from skill_registry_server.api.routing import make_router
from skill_registry_server.lifecycle.dependencies.step_teams import (
    SetStepTeamsResponse,
    StepTeams,
    get_step_teams,
    put_step_teams,
)
from skill_registry_server.web.requests import Actor, Reg

router = make_router("Lifecycle")


@router.get("/skills/{id}/step-teams")
async def step_teams(registry: Reg, actor: Actor, id: str) -> StepTeams:
    """The other teams whose composites may use this skill as a step."""
    return await get_step_teams(registry.db, actor, id)


@router.put("/skills/{id}/step-teams")
async def set_step_teams(registry: Reg, actor: Actor, id: str, body: StepTeams) -> SetStepTeamsResponse:
    """Whoever may call one of their composites then reaches this skill, with no grant for it."""
    return await put_step_teams(registry.db, actor, id, body)
