"""The emergency stop. No gate stands in its way."""

from app.access.principal import Principal
from app.catalog.permission import Access, decide
from app.lifecycle.dependents import HIDDEN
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
    skills = registry.catalog.skills
    keys, waiting = {key}, [key]
    dependents: set[str] = set()
    for needed in waiting:
        for release in skills.dependents(needed):
            dependents.add(release.skill.id if can_see_release(actor, release) else HIDDEN)
            if release.skill.key not in keys:
                keys.add(release.skill.key)
                waiting.append(release.skill.key)
    # Many agents share their grants, and a skill may have thousands above it.
    named: dict[str, set[str]] = {}
    agents = []
    for name, principal in sorted(registry.catalog.directory.principals.items()):
        grants = principal.grants
        if grants.signature not in named:
            named[grants.signature] = keys.intersection(grants.named_among(keys))
        answers = (decide(skills, principal, each, None, None) for each in named[grants.signature])
        if any(isinstance(answer, Access) for answer in answers):
            agents.append(name)
    return Affected(agents=agents, dependents=sorted(dependents))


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
