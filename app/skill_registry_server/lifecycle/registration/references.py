"""What a composite or a prompt must meet to be registered."""

from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import Principal
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core.errors import FieldError, Invalid
from skill_registry_server.core.messages import bounded, summarise
from skill_registry_server.core.semver import satisfies
from skill_registry_server.db.tables.skills import LIVE, Status, VersionRow
from skill_registry_server.lifecycle.dependencies.step_teams import missing_permission
from skill_registry_server.manifest.executors.composite import CompositeExecutor, StepTarget
from skill_registry_server.manifest.executors.prompt import PromptExecutor
from skill_registry_server.manifest.fields import Level, highest, skill_key
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.references import (
    reference_errors,
    target_pointer,
    template_errors,
)
from skill_registry_server.skills.lookup import can_see, find_skill, load_skills


async def check_references(
    skills: Skills, session: AsyncSession, actor: Principal, manifest: Manifest, owner: str, draft: bool
) -> None:
    """A step may still be on its way to release; publishing needs it live. A draft may lack an owner's leave."""
    executor = manifest.executor
    if isinstance(executor, PromptExecutor):
        _refuse(bounded(template_errors(manifest, executor.template)))
    if not isinstance(executor, CompositeExecutor):
        return
    await load_skills(session, [skill_id for skill_id, _ in manifest.steps])
    errors, called, needed = [], {}, Level.READ
    for index, step in enumerate(executor.steps):
        for target in step.targets:
            place = target_pointer(index, step, target)
            if skill_key(target.skill) == manifest.key:
                errors.append(FieldError(f"{place}/skill", "a composite cannot call itself"))
            elif (row := await _resolve(session, actor, target)) is None:
                detail = f"no version of {target.skill} satisfies {target.version}; register that first"
                errors.append(FieldError(f"{place}/skill", detail))
            else:
                called[target.skill, target.version] = row.manifest
                release = skills.release(row.key, row.version)
                level = skills.policy(release).level if release else row.manifest.permission_level
                needed = highest(needed, level)
                if step.on_failure == "retry" and level is not Level.READ:
                    errors.append(
                        FieldError(f"{place}/on_failure", f"only a read is retried, and this is {level}")
                    )
                if target is not step and row.key == skill_key(step.skill) and level is not Level.READ:
                    errors.append(
                        FieldError(f"{place}/skill", "this would send the write twice; name another skill")
                    )
                if not draft and (missing := missing_permission(row.skill, owner)):
                    errors.append(FieldError(f"{place}/skill", missing))
    if manifest.permission_level.rank < needed.rank:
        detail = f"its steps need the level {needed}; write `permission_level: {needed}`"
        errors.insert(0, FieldError("/permission_level", detail))
    _refuse(bounded([*errors, *reference_errors(manifest, executor, called)]))


def _refuse(errors: list[FieldError]) -> None:
    if errors:
        raise Invalid(summarise("The manifest was refused", errors), code="invalid_manifest", errors=errors)


async def _resolve(session: AsyncSession, actor: Principal, target: StepTarget) -> VersionRow | None:
    skill = await find_skill(session, target.skill)
    fitting = [
        row
        for row in (skill.highest_first() if skill else ())
        if row.status != Status.RETIRED and can_see(actor, row) and satisfies(row.semver, target.version)
    ]
    return max(fitting, key=lambda row: row.status in LIVE and not row.canary, default=None)
