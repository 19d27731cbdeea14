from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from skill_registry_server.api.openapi import NO_TOKEN
from skill_registry_server.api.routes.lists import Context
from skill_registry_server.api.routing import Actor, Params, Reg, make_router
from skill_registry_server.db.paging import Page, Paging
from skill_registry_server.downloads import folders, links
from skill_registry_server.downloads.folders import find_skill, instruction_skills
from skill_registry_server.downloads.links import IssuedLink, LinkRecord, NewLink, linked_skills
from skill_registry_server.web.requests import read_context
from skill_registry_server.web.site import site_url

WELL_KNOWN = "/.well-known/agent-skills"
_NO_STORE = {"Cache-Control": "private, no-store"}


class ZipResponse(Response):
    media_type = "application/zip"


router = make_router("Agents", prefix="")
# A link's secret stands in for a token, on these two routes alone.
linked = APIRouter(prefix=links.PATH + "/{link}" + WELL_KNOWN, tags=["Agents"])


@router.get(WELL_KNOWN + "/index.json")
async def get_skills_index(
    registry: Reg, actor: Actor, request: Request, context: Context = None
) -> Response:
    """Returns your instruction skills as an Agent Skills discovery index."""
    skills = instruction_skills(registry.catalog.view(actor, read_context(request, context)))
    query = "?" + urlencode({"context": context}) if context else ""
    return JSONResponse(await folders.discovery_index(registry.db, skills, query), headers=_NO_STORE)


@router.get(WELL_KNOWN + "/{name}.zip", response_class=ZipResponse)
async def download_skill(
    registry: Reg, actor: Actor, request: Request, name: str, context: Context = None
) -> Response:
    """Downloads one of your instruction skills, as the zip that the index names."""
    skills = instruction_skills(registry.catalog.view(actor, read_context(request, context)))
    return ZipResponse(await folders.build_archive(registry.db, find_skill(skills, name)), headers=_NO_STORE)


@linked.get("/index.json", openapi_extra=NO_TOKEN)
async def get_linked_skills_index(registry: Reg, link: str) -> Response:
    """Returns a download link's skills as an Agent Skills discovery index."""
    registry.require_fresh()
    skills = await linked_skills(registry.db, registry.catalog, link)
    return JSONResponse(await folders.discovery_index(registry.db, skills), headers=_NO_STORE)


@linked.get("/{name}.zip", response_class=ZipResponse, openapi_extra=NO_TOKEN)
async def download_linked_skill(registry: Reg, link: str, name: str) -> Response:
    """Downloads one of a download link's skills, as a zip."""
    registry.require_fresh()
    skills = await linked_skills(registry.db, registry.catalog, link)
    return ZipResponse(await folders.build_archive(registry.db, find_skill(skills, name)), headers=_NO_STORE)


@router.post("/v1/download-links", status_code=201)
async def create_download_link(registry: Reg, actor: Actor, request: Request, body: NewLink) -> IssuedLink:
    """Creates a link that can download these instruction skills of yours, and do nothing else."""
    return await links.create_link(registry.db, registry.catalog, actor, body, site_url(request))


@router.get("/v1/download-links")
async def list_download_links(registry: Reg, actor: Actor, paging: Params[Paging]) -> Page[LinkRecord]:
    """Lists your download links that are not revoked. Ops see everyone's."""
    return await links.list_links(registry.db, actor, paging)


@router.delete("/v1/download-links/{link_id}")
async def revoke_download_link(registry: Reg, actor: Actor, link_id: str) -> LinkRecord:
    """Revokes a download link. For its creator and ops."""
    return await links.revoke_link(registry.db, actor, link_id)


router.include_router(linked)
