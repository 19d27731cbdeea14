"""What traffic says the library should gain or lose: mined proposals, missing skills and dormant ones."""

from starlette.responses import Response

from skill_registry_server.console.context import PageContext
from skill_registry_server.console.rendering import count, url
from skill_registry_server.console.routing import Pages
from skill_registry_server.db.paging import Paging
from skill_registry_server.insight.idle import idle_skills
from skill_registry_server.insight.mining.mine import MineRequest, mine
from skill_registry_server.insight.mining.proposals import list_proposals
from skill_registry_server.insight.missing import MissingQuery, missing_skills

pages = Pages("insight")


@pages.get("/proposals")
async def proposals(visit: PageContext) -> Response:
    registry, actor = visit.registry, visit.actor
    return await visit.page(
        "insight/proposals",
        found=await list_proposals(registry.db, registry.catalog, actor, visit.query.parse(Paging, limit=20)),
        missing=(await missing_skills(registry.search, actor, MissingQuery())).items,
    )


@pages.post("/proposals", back=proposals)
async def mine_now(visit: PageContext) -> Response:
    mined = await mine(visit.registry, visit.actor, MineRequest())
    said = f"{count(mined.traces, 'successful trace')} gave {count(len(mined.proposals), 'proposal')}."
    passed_over = "".join(
        f" Passed over {', '.join(each.steps)}: {each.reason}" for each in mined.passed_over
    )
    return visit.done(url("proposals"), said + passed_over, "good" if mined.proposals else "info")


@pages.get("/dormant")
async def dormant(visit: PageContext) -> Response:
    found = await idle_skills(visit.registry.db, visit.actor, visit.query.parse(Paging))
    return await visit.page("insight/dormant", found=found)
