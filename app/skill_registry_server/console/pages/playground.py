"""Trying requests on search, and the golden cases and collisions that guard it."""

from starlette.responses import Response

from skill_registry_server.console.context import PageContext
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.search.golden import cases
from skill_registry_server.search.golden.collisions import CollisionFilter, all_collisions
from skill_registry_server.search.search import SearchRequest, SearchResults, run_search_as, search_visible

pages = Pages("insight")
RESULTS = 8


async def _playground(ctx: PageContext, result: SearchResults | None = None) -> Response:
    return await ctx.page("insight/playground", result=result)


@pages.get("/playground", on_error=_playground)
async def playground(ctx: PageContext) -> Response:
    if not ctx.form.filled("query"):
        return await _playground(ctx)
    registry, actor = ctx.registry, ctx.actor
    request = ctx.form.parse(SearchRequest, k=RESULTS, explain=True)
    if agent := ctx.form.get("agent").strip():
        return await _playground(ctx, await run_search_as(registry.search, actor, agent, request))
    return await _playground(ctx, await search_visible(registry.search, actor, request))


@pages.post("/playground", on_error=playground)
async def save_case(ctx: PageContext) -> Response:
    case = ctx.form.parse(cases.GoldenCase)
    added = await cases.add_cases(ctx.registry.search, ctx.registry.tasks, ctx.actor, [case])
    message = "It is saved as a golden case." if added.added else "That golden case was there already."
    return ctx.done(url("playground", **ctx.form.filled("query", "agent")), message)


@pages.get("/cases")
async def case_list(ctx: PageContext, case_id: str = "") -> Response:
    result = await cases.list_cases(ctx.db, ctx.actor, ctx.query.parse(cases.CaseFilter))
    return await ctx.page("insight/cases", result=result, filters=ctx.query.filled("skill", "owner"))


@pages.post("/cases/{case_id}/delete", on_error=case_list)
async def remove_case(ctx: PageContext, case_id: str) -> Response:
    await cases.delete_case(ctx.db, ctx.actor, case_id)
    return ctx.done(url("cases"), "The case is deleted.")


@pages.get("/collisions")
async def collisions(ctx: PageContext) -> Response:
    result = await all_collisions(ctx.registry.search, ctx.actor, ctx.query.parse(CollisionFilter, limit=100))
    return await ctx.page("insight/collisions", result=result)
