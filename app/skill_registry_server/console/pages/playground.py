"""Trying requests on search, and the golden cases and collisions that guard it."""

from starlette.responses import Response

from skill_registry_server.console.context import PageContext
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.search.golden.cases import (
    CaseFilter,
    GoldenCase,
    add_cases,
    delete_case,
    list_cases,
)
from skill_registry_server.search.golden.collisions import CollisionFilter, all_collisions
from skill_registry_server.search.search import SearchRequest, SearchResults, run_search_as, search_visible

pages = Pages("insight")
RESULTS = 8


async def _playground(visit: PageContext, found: SearchResults | None = None) -> Response:
    return await visit.page("insight/playground", found=found)


@pages.get("/playground", back=_playground)
async def playground(visit: PageContext) -> Response:
    if not visit.form.filled("query"):
        return await _playground(visit)
    registry, actor = visit.registry, visit.actor
    asked = visit.form.parse(SearchRequest, k=RESULTS, explain=True)
    if agent := visit.form.get("agent").strip():
        return await _playground(visit, await run_search_as(registry.search, actor, agent, asked))
    return await _playground(visit, await search_visible(registry.search, actor, asked))


@pages.post("/playground", back=playground)
async def save_case(visit: PageContext) -> Response:
    case = visit.form.parse(GoldenCase)
    added = await add_cases(visit.registry.search, visit.registry.tasks, visit.actor, [case])
    said = "It is saved as a golden case." if added.added else "That golden case was there already."
    return visit.done(url("playground", **visit.form.filled("query", "agent")), said)


@pages.get("/cases")
async def cases(visit: PageContext, case_id: str = "") -> Response:
    found = await list_cases(visit.registry.db, visit.actor, visit.query.parse(CaseFilter))
    return await visit.page("insight/cases", found=found, filters=visit.query.filled("skill", "owner"))


@pages.post("/cases/{case_id}/delete", back=cases)
async def remove_case(visit: PageContext, case_id: str) -> Response:
    await delete_case(visit.registry.db, visit.actor, case_id)
    return visit.done(url("cases"), "The case is deleted.")


@pages.get("/collisions")
async def collisions(visit: PageContext) -> Response:
    found = await all_collisions(
        visit.registry.search, visit.actor, visit.query.parse(CollisionFilter, limit=100)
    )
    return await visit.page("insight/collisions", found=found)
