from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response

from skill_registry_server.api.routing import json_response, make_router
from skill_registry_server.db.paging import Page, Paging
from skill_registry_server.downloads import folders
from skill_registry_server.downloads import links as download_links
from skill_registry_server.downloads.links import IssuedLink, LinkRecord, NewLink, linked_skills
from skill_registry_server.web.requests import Actor, Reg, read_context
from skill_registry_server.web.site import site_url

SITE = "/.well-known/agent-skills"
Context = Annotated[str | None, Query(description="A JSON object, for skills with `requires` rules.")]
_PRIVATE = {"Cache-Control": "private, no-store"}


class Zip(Response):
    media_type = "application/zip"


guarded = make_router("Agents", prefix="")
# A link's secret stands in for a token, on these two routes alone.
linked = APIRouter(prefix=download_links.PATH + "/{link}" + SITE, tags=["Agents"])


@guarded.get(SITE + "/index.json")
async def skills_index(registry: Reg, actor: Actor, request: Request, context: Context = None) -> Response:
    """Your instruction skills, as an Agent Skills discovery index."""
    skills = folders.instruction_skills(registry.catalog.view(actor, read_context(request, context)))
    query = "?" + urlencode({"context": context}) if context else ""
    return _private(json_response(await folders.index(registry.db, skills, query)))


@guarded.get(SITE + "/{name}.zip", response_class=Zip)
async def skill_archive(
    registry: Reg, actor: Actor, request: Request, name: str, context: Context = None
) -> Zip:
    """One of them, as the archive that the index names."""
    skills = folders.instruction_skills(registry.catalog.view(actor, read_context(request, context)))
    return Zip(await folders.archive(registry.db, folders.named(skills, name)), headers=_PRIVATE)


@linked.get("/index.json")
async def linked_index(registry: Reg, link: str) -> Response:
    """The index of a download link's skills."""
    registry.require_fresh()
    skills = await linked_skills(registry.db, registry.catalog, link)
    return _private(json_response(await folders.index(registry.db, skills)))


@linked.get("/{name}.zip", response_class=Zip)
async def linked_archive(registry: Reg, link: str, name: str) -> Zip:
    """One of a download link's skills."""
    registry.require_fresh()
    skills = await linked_skills(registry.db, registry.catalog, link)
    return Zip(await folders.archive(registry.db, folders.named(skills, name)), headers=_PRIVATE)


@guarded.post("/v1/download-links", status_code=201)
async def create_download_link(registry: Reg, actor: Actor, request: Request, body: NewLink) -> IssuedLink:
    """Makes a link that can download these instruction skills of yours, and do nothing else."""
    return await download_links.create_link(registry.db, registry.catalog, actor, body, site_url(request))


@guarded.get("/v1/download-links")
async def list_download_links(
    registry: Reg, actor: Actor, paging: Annotated[Paging, Query()]
) -> Page[LinkRecord]:
    """Your links that are not revoked. Ops see everyone's."""
    return await download_links.list_links(registry.db, actor, paging)


@guarded.delete("/v1/download-links/{link_id}")
async def revoke_download_link(registry: Reg, actor: Actor, link_id: str) -> LinkRecord:
    """For its maker, and ops."""
    return await download_links.revoke_link(registry.db, actor, link_id)


def _private(response: Response) -> Response:
    response.headers.update(_PRIVATE)
    return response


router = APIRouter()
router.include_router(guarded)
router.include_router(linked)
