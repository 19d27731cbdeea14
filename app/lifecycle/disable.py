"""The emergency stop. No gate stands in its way."""

from app.access.principal import Principal
from app.lifecycle.records import SkillRecord, skill_record
from app.lifecycle.store import Reason, can_see_release, owned_skill
from app.manifest.fields import Model
from app.registry import Registry


class Enable(Model):
    reason: Reason | None = None


class Affected(Model):
    agents: list[str]
    dependents: list[str]


class Switched(SkillRecord):
    affected: Affected


def affected_by(registry: Registry, actor: Principal, key: str) -> Affected:
    """Who loses something if the skill stops: its own agents, the skills above it, and theirs."""
    catalog = registry.catalog
    keys = [key]
    dependents: set[str] = set()
    for needed in keys:
        for release in catalog.skills.dependents(needed):
            dependents.add(
                release.skill.id if can_see_release(actor, release) else "(a skill that you may not see)"
            )
            if release.skill.key not in keys:
                keys.append(release.skill.key)
    return Affected(
        agents=sorted({name for key in keys for name in catalog.users(key)}), dependents=sorted(dependents)
    )


async def set_disabled(
    registry: Registry, actor: Principal, skill_id: str, disabled: bool, reason: str | None
) -> Switched:
    async with registry.db.change(actor.name) as change:
        skill = await owned_skill(change.session, actor, skill_id)
        if disabled != (skill.disabled_reason is not None):
            skill.disabled_reason = (reason or "") if disabled else None
            event = "skill.disabled" if disabled else "skill.enabled"
            change.record(event, skill.key, skill.owner, skill=skill.id, reason=reason)
        record = skill_record(registry.settings, actor, skill)
    return Switched(**dict(record), affected=affected_by(registry, actor, skill.key))
