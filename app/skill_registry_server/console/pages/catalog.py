"""The skills that a person may see."""

from starlette.responses import Response

from skill_registry_server.console.context import PageContext
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.console.views.health import health_of
from skill_registry_server.db.tables.skills import Status
from skill_registry_server.lifecycle.reading.browse import SkillFilter, list_skills

pages = Pages("catalog")
PAGE_SIZE = 50


@pages.get("")
async def catalog(visit: PageContext) -> Response:
    wanted = visit.query.parse(SkillFilter, limit=PAGE_SIZE)
    found = await list_skills(visit.registry.db, visit.registry.settings, visit.actor, wanted)
    return await visit.page(
        "catalog",
        found=found,
        health={record.id: health_of(visit.registry.catalog.skills, record) for record in found.items},
        filters=visit.query.filled("q", "owner", "status", "domain", "tag"),
        statuses=list(Status),
    )


@pages.get("/")
async def catalog_with_a_slash(visit: PageContext) -> Response:
    return visit.redirect(url())
