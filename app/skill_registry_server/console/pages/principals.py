"""People and agents, with their tokens and company identities."""

from dataclasses import replace

from starlette.responses import Response

from skill_registry_server.access import identities, principals, tokens
from skill_registry_server.access.identities import Identity
from skill_registry_server.access.principal import Role
from skill_registry_server.access.principals import NewPrincipal, PrincipalUpdate
from skill_registry_server.access.tokens import NewToken, RotateTokenRequest
from skill_registry_server.catalog.grant_preview import preview_grants
from skill_registry_server.console.context import PageContext, if_allowed
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.db.paging import Paging

pages = Pages("access")
PRINCIPAL = "/principals/{name}"


@pages.get("/principals")
async def listing(visit: PageContext) -> Response:
    if name := visit.query.get("open").strip():
        return visit.redirect(url("principals", name))
    found = await principals.list_principals(visit.registry.db, visit.actor, visit.query.parse(Paging))
    return await visit.page("access/principals", found=found, roles=list(Role))


@pages.post("/principals", back=listing)
async def create(visit: PageContext) -> Response:
    asked = visit.form.parse(NewPrincipal, teams=visit.form.names("teams"), roles=visit.form.all("roles"))
    created = await principals.create_principal(visit.registry.db, visit.actor, asked)
    await visit.registry.follower.wait_for_workers()
    return await visit.page("access/token", name=created.name, token=created.token)


@pages.get(PRINCIPAL)
async def principal(visit: PageContext, name: str, token_id: str = "") -> Response:
    registry, actor = visit.registry, visit.actor
    record = await principals.get_principal(registry.db, actor, name)
    is_current = record.revoked_at is None
    return await visit.page(
        "access/principal",
        record=record,
        roles=list(Role),
        tokens=await if_allowed(tokens.list_tokens(registry.db, actor, name)) if is_current else None,
        preview=await if_allowed(preview_grants(registry.db, registry.catalog, actor, "principal", name))
        if is_current
        else None,
        identities=(await identities.list_identities(registry.db, actor, name)).items,
        has_provider=bool(registry.settings.oidc_issuer),
    )


@pages.post(PRINCIPAL, back=principal)
async def update(visit: PageContext, name: str) -> Response:
    form = visit.form
    membership = {"teams": form.names("teams"), "roles": form.all("roles")} if "teams" in form else {}
    attributes = form.mapping("attributes", visit.registry.settings.max_depth) or {}
    asked = form.parse(PrincipalUpdate, attributes=attributes, **membership)
    await principals.update_principal(visit.registry.db, visit.actor, name, asked)
    return await visit.applied(url("principals", name), "It is saved.")


@pages.post(PRINCIPAL + "/revoke", back=principal)
async def revoke(visit: PageContext, name: str) -> Response:
    await principals.revoke_principal(visit.registry.db, visit.actor, name)
    return await visit.applied(url("principals"), f"{name} is revoked. Its tokens and sessions have ended.")


@pages.post(PRINCIPAL + "/tokens", back=principal)
async def issue_token(visit: PageContext, name: str) -> Response:
    issued = await tokens.issue_token(visit.registry.db, visit.actor, name, visit.form.parse(NewToken))
    await visit.registry.follower.wait_for_workers()
    return await visit.page("access/token", name=name, token=issued.token)


@pages.post(PRINCIPAL + "/tokens/{token_id}/rotate", back=principal)
async def rotate_token(visit: PageContext, name: str, token_id: str) -> Response:
    # A session may have begun with a link, so it does not show that its holder has the token.
    actor = replace(visit.actor, token_hash=None)
    issued = await tokens.rotate_token(
        visit.registry.db, actor, name, token_id, visit.form.parse(RotateTokenRequest)
    )
    await visit.registry.follower.wait_for_workers()
    return await visit.page("access/token", name=name, token=issued.token)


@pages.post(PRINCIPAL + "/tokens/{token_id}/revoke", back=principal)
async def revoke_token(visit: PageContext, name: str, token_id: str) -> Response:
    await tokens.revoke_token(visit.registry.db, visit.actor, name, token_id)
    return await visit.applied(url("principals", name), "The token is revoked.")


@pages.post(PRINCIPAL + "/identities", back=principal)
async def link_identity(visit: PageContext, name: str) -> Response:
    await identities.link_identity(
        visit.registry.db, visit.registry.settings, visit.actor, name, visit.form.parse(Identity)
    )
    return await visit.applied(url("principals", name), f"That identity now signs in as {name}.")


@pages.post(PRINCIPAL + "/identities/unlink", back=principal)
async def unlink_identity(visit: PageContext, name: str) -> Response:
    await identities.unlink_identity(
        visit.registry.db, visit.registry.settings, visit.actor, name, visit.form.parse(Identity)
    )
    return await visit.applied(url("principals", name), "The identity is unlinked.")
