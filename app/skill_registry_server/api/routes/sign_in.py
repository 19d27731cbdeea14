from fastapi import Request

from skill_registry_server.access import identities
from skill_registry_server.access.identities import Identity, IdentityRecord
from skill_registry_server.access.sessions import SignInLink, issue_link
from skill_registry_server.api.routing import make_router
from skill_registry_server.db.paging import Page
from skill_registry_server.web.requests import Actor, Params, Reg
from skill_registry_server.web.site import site_url

router = make_router("Access")
IDENTITIES = "/principals/{name}/identities"


@router.post("/me/sign-in-links", status_code=201)
async def issue_sign_in_link(registry: Reg, actor: Actor, request: Request) -> SignInLink:
    """Issues a link that signs you in to the console, once. The session ends with your token."""
    return await issue_link(registry.db, actor, site_url(request))


@router.get(IDENTITIES)
async def list_identities(registry: Reg, actor: Actor, name: str) -> Page[IdentityRecord]:
    """Lists a principal's company identities."""
    return await identities.list_identities(registry.db, actor, name)


@router.post(IDENTITIES)
async def link_identity(registry: Reg, actor: Actor, name: str, body: Identity) -> IdentityRecord:
    """Links a company identity to a principal. One that its first sign-in created is merged and revoked."""
    return await identities.link_identity(registry.db, registry.settings, actor, name, body)


@router.delete(IDENTITIES)
async def unlink_identity(
    registry: Reg, actor: Actor, name: str, identity: Params[Identity]
) -> IdentityRecord:
    """Unlinks a company identity, and ends the sessions that began with a company sign-in."""
    return await identities.unlink_identity(registry.db, registry.settings, actor, name, identity)
