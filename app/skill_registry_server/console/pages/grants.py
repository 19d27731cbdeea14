"""Adding and removing a grant, with the resulting list shown before it is saved."""

from starlette.responses import Response

from skill_registry_server.access import grants
from skill_registry_server.access.grant import Grant
from skill_registry_server.access.grants import Holder
from skill_registry_server.catalog.grant_preview import preview_grants
from skill_registry_server.console.context import PageContext
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.core.errors import NotFound

pages = Pages("access")
GRANTS = "/grants/{holder}/{name}"
_HOLDERS: dict[str, Holder] = {"principal": "principal", "team": "team"}


def _holder(text: str) -> Holder:
    if text not in _HOLDERS:
        raise NotFound("There is no such page.")
    return _HOLDERS[text]


def _grant(visit: PageContext) -> Grant:
    calls = visit.form.get("calls_a_minute").strip()
    return visit.form.parse(Grant, rate_limit={"calls": calls} if calls else None)


async def _page(
    visit: PageContext, holder: str, name: str, add: Grant | None = None, remove: str | None = None
) -> Response:
    kind = _holder(holder)
    return await visit.page(
        "access/grants",
        holder=holder,
        name=name,
        preview=await preview_grants(
            visit.registry.db, visit.registry.catalog, visit.actor, kind, name, add, remove
        ),
        grants=(await grants.get_grants(visit.registry.db, visit.actor, kind, name)).grants,
        add=add,
        remove=remove,
    )


@pages.get(GRANTS, back=_page)
async def preview(visit: PageContext, holder: str, name: str) -> Response:
    add = _grant(visit) if "skills" in visit.query else None
    return await _page(visit, holder, name, add, visit.query.get("remove", None))


@pages.post(GRANTS, back=_page)
async def save(visit: PageContext, holder: str, name: str) -> Response:
    asked = (visit.registry.db, visit.actor, _holder(holder), name)
    if removed := visit.form.get("remove"):
        await grants.remove_grant(*asked, removed)
    else:
        await grants.add_grant(*asked, _grant(visit))
    return await visit.applied(
        url("grants", holder, name), f"The grant is {'removed' if removed else 'added'}."
    )
