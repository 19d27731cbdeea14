"""Transferring a skill to another team."""

from pydantic import Field

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.access.teams import members_by_team
from skill_registry_server.catalog.directory import Directory
from skill_registry_server.core.errors import FieldError, Forbidden, Invalid
from skill_registry_server.core.model import Model, Reason
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.skills import SkillRow
from skill_registry_server.lifecycle.domains import check_domain
from skill_registry_server.lifecycle.records import SkillRecord, skill_record
from skill_registry_server.lifecycle.release.publish import require_destination
from skill_registry_server.manifest.executors.base import RemoteExecutor
from skill_registry_server.manifest.fields import Name
from skill_registry_server.skills.lookup import owned_skill


class TransferRequest(Model):
    owner: Name = Field(examples=["logistics"])
    reason: Reason | None = None


async def transfer(
    db: Database,
    settings: Settings,
    directory: Directory,
    actor: Principal,
    skill_id: str,
    request: TransferRequest,
) -> SkillRecord:
    async with db.change(actor.name) as change:
        skill = await owned_skill(change.session, actor, skill_id)
        if skill.owner != request.owner:
            if request.owner not in await members_by_team(change.session):
                errors = [FieldError("/owner", "name a team")]
                raise Invalid(f"Nobody is in a team {request.owner}.", errors=errors)
            _require_no_escalation(directory, actor, skill, request.owner)
            for row in skill.live:
                await check_domain(directory, change.session, row.manifest, request.owner)
                require_destination(directory, row.manifest, request.owner)
            details = {"skill": skill.id, "previous_owner": skill.owner, "reason": request.reason}
            change.record("skill.transferred", skill.key, request.owner, **details)
            skill.owner = request.owner
        return skill_record(settings, actor, skill)


def _require_no_escalation(directory: Directory, actor: Principal, skill: SkillRow, team: str) -> None:
    """Raise if an outsider's transfer would give the skill the new team's secrets, services or grants."""
    if actor.has(Role.OPS) or actor.owns(team):
        return
    manifests = [row.manifest for row in skill.versions]
    remote = [each.executor for each in manifests if isinstance(each.executor, RemoteExecutor)]
    principals = directory.principals.values()
    if (
        any(executor.auth or executor.service for executor in remote)
        or any(manifest.steps for manifest in manifests)
        or any(grant.owner == team for principal in principals for grant in principal.grants.grants)
    ):
        raise Forbidden(
            f"{skill.id} would gain the secrets, services, steps or grants of {team}. "
            "Ask ops, or an author in both teams, to transfer it."
        )
