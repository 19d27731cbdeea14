import asyncio
from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse

from skill_registry_server.api.routing import SKILL, json_response, make_router
from skill_registry_server.lifecycle.dependencies.dependents import Dependents, list_dependents
from skill_registry_server.lifecycle.dependencies.mermaid import as_mermaid
from skill_registry_server.lifecycle.dependencies.skill_map import MapFilter, SkillMap, skill_map
from skill_registry_server.web.requests import Actor, Reg

router = make_router("Dependencies")


class MapQuery(MapFilter):
    format: Literal["json", "mermaid"] = "json"


@router.get(SKILL + "/dependents")
async def skill_dependents(registry: Reg, actor: Actor, id: str) -> Dependents:
    """The live versions that name this skill as a dependency or a step."""
    return await list_dependents(registry.db, registry.catalog.skills, actor, id)


@router.get("/map", response_model=SkillMap, responses={200: {"content": {"text/plain": {}}}})
async def get_skill_map(registry: Reg, actor: Actor, query: Annotated[MapQuery, Query()]) -> Response:
    """The live skills with their inputs, outputs and dependencies."""
    found = await skill_map(registry.catalog.skills, actor, query)
    if query.format == "mermaid":
        return PlainTextResponse(await asyncio.to_thread(as_mermaid, found))
    return json_response(found)
