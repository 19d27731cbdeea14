"""Why an agent does or does not see a skill."""

from typing import Any

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.permission import Denial, unavailable
from skill_registry_server.catalog.views import View
from skill_registry_server.core.errors import NotFound
from skill_registry_server.core.model import Model
from skill_registry_server.db.database import Database
from skill_registry_server.skills.lookup import owned_skill


class VisibilityExplanation(Model):
    visible: bool
    version: str | None
    reason: str


def _principal(catalog: Catalog, name: str) -> Principal:
    if principal := catalog.directory.principals.get(name):
        return principal
    raise NotFound(f"There is no principal {name}, or it has been revoked.", code="principal_not_found")


async def explain(
    db: Database, catalog: Catalog, actor: Principal, name: str, skill_id: str, context: dict[str, Any] | None
) -> VisibilityExplanation:
    async with db.read() as session:
        await owned_skill(session, actor, skill_id)
    skills = catalog.skills
    access = catalog.access(_principal(catalog, name), skill_id, None, context)
    if isinstance(access, Denial):
        return VisibilityExplanation(visible=False, version=None, reason=access.reason)
    release = access.release
    unmet = skills.dependency_state(release).unmet_dependency
    if cause := unmet or unavailable(skills, release, db.clock.time()):
        reason = f"It is granted, but unavailable: {cause}."
        return VisibilityExplanation(visible=False, version=release.version, reason=reason)
    if release.user_only:
        reason = "It is granted, but `disable-model-invocation` keeps it from models. A person can pull it."
        return VisibilityExplanation(visible=False, version=release.version, reason=reason)
    granted = ", ".join(grant.skills for grant in access.grants)
    return VisibilityExplanation(
        visible=True, version=release.version, reason=f"It is granted through: {granted}."
    )


def view_of(catalog: Catalog, actor: Principal, name: str, context: dict[str, Any] | None = None) -> View:
    """The skills that a principal's list would show. Only ops may ask."""
    actor.require(Role.OPS)
    return catalog.view(_principal(catalog, name), context)
