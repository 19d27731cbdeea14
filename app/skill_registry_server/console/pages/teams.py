"""Teams, their secrets, and the audit log."""

from starlette.responses import Response

from skill_registry_server.access import secrets, teams
from skill_registry_server.console.context import PageContext
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.core.model import Model
from skill_registry_server.events.audit import EventFilter, list_events
from skill_registry_server.manifest.fields import Name

pages = Pages("access")


class SecretName(Model):
    team: Name
    name: Name


@pages.get("/teams")
async def team_list(visit: PageContext) -> Response:
    return await visit.page(
        "access/teams", teams=(await teams.list_teams(visit.registry.db, visit.actor)).items
    )


@pages.get("/secrets")
async def secret_list(visit: PageContext) -> Response:
    return await visit.page(
        "access/secrets", secrets=(await secrets.list_secrets(visit.registry.db, visit.actor)).items
    )


@pages.post("/secrets", back=secret_list)
async def store_secret(visit: PageContext) -> Response:
    registry, named = visit.registry, visit.form.parse(SecretName)
    asked = visit.form.parse(secrets.NewSecret, hosts=visit.form.names("hosts") or None)
    await secrets.put_secret(registry.db, registry.keys, visit.actor, named.team, named.name, asked)
    return await visit.applied(url("secrets"), f"{named.name} is stored.")


@pages.post("/secrets/delete", back=secret_list)
async def delete_secret(visit: PageContext) -> Response:
    named = visit.form.parse(SecretName)
    await secrets.delete_secret(visit.registry.db, visit.actor, named.team, named.name)
    return await visit.applied(url("secrets"), f"{named.name} is deleted.")


@pages.get("/audit")
async def audit_log(visit: PageContext) -> Response:
    found = await list_events(
        visit.registry.db, visit.actor, visit.query.parse(EventFilter, order="newest", limit=50)
    )
    return await visit.page(
        "access/audit", found=found, filters=visit.query.filled("type", "subject", "actor")
    )
