"""Validates what a manifest refers to: its files, a composite's steps, and a prompt's variables."""

from collections.abc import Collection

from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import Principal
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core.errors import FieldError, Invalid
from skill_registry_server.core.messages import cap_errors
from skill_registry_server.core.semver import satisfies
from skill_registry_server.db.tables.skills import LIVE, SkillRow, Status, VersionRow
from skill_registry_server.lifecycle.dependencies.step_teams import missing_permission
from skill_registry_server.manifest.executors.composite import CompositeExecutor, StepTarget
from skill_registry_server.manifest.executors.prompt import PromptExecutor
from skill_registry_server.manifest.fields import Level, highest, skill_key
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.parser import invalid_manifest
from skill_registry_server.manifest.parsing.references import (
    reference_errors,
    target_pointer,
    template_errors,
)
from skill_registry_server.skills.lookup import can_see, find_skill, load_skills


def check_listed_files(manifest: Manifest, skill: SkillRow, uploaded: Collection[str]) -> None:
    """Require the files to be uploaded, or all in one version of this skill. A digest alone grants no file."""
    if all(digest in uploaded for digest in manifest.files.values()):
        return
    if not any(manifest.files.items() <= row.manifest.files.items() for row in skill.versions):
        detail = "lists files that no version of this skill has; register the skill's folder instead"
        raise Invalid(f"`files` {detail}.", code="invalid_manifest", errors=[FieldError("/files", detail)])


def entry_findings(manifest: Manifest) -> list[Finding]:
    if manifest.entry is None or manifest.entry.script in manifest.files:
        return []
    message = (
        f"{manifest.entry.script} is not stored with this version, so reviewers cannot read the code "
        "and `skill-registry host` will not run it. Register the skill's folder."
    )
    return [Finding(code="entry_not_stored", message=message, pointer="/entry/script")]


async def check_references(
    skills: Skills, session: AsyncSession, actor: Principal, manifest: Manifest, owner: str, draft: bool
) -> None:
    """Validate a prompt or a composite's steps, which need not be live yet. Drafts skip step permissions."""
    executor = manifest.executor
    if isinstance(executor, PromptExecutor):
        _raise_if_any(cap_errors(template_errors(manifest, executor.template)))
    if not isinstance(executor, CompositeExecutor):
        return
    await load_skills(session, [skill_id for skill_id, _ in manifest.steps])
    errors, called, needed = [], {}, Level.READ
    for index, step in enumerate(executor.steps):
        for target in step.targets:
            location = target_pointer(index, step, target)
            if skill_key(target.skill) == manifest.key:
                errors.append(FieldError(f"{location}/skill", "a composite cannot call itself"))
            elif (row := await _resolve(session, actor, target)) is None:
                detail = f"no version of {target.skill} satisfies {target.version}; register that first"
                errors.append(FieldError(f"{location}/skill", detail))
            else:
                called[target.skill, target.version] = row.manifest
                release = skills.release(row.key, row.version)
                level = skills.policy(release).level if release else row.manifest.permission_level
                needed = highest(needed, level)
                if step.on_failure == "retry" and level is not Level.READ:
                    detail = f"only a read is retried, and this is {level}"
                    errors.append(FieldError(f"{location}/on_failure", detail))
                if target is not step and row.key == skill_key(step.skill) and level is not Level.READ:
                    detail = "this would send the write twice; name another skill"
                    errors.append(FieldError(f"{location}/skill", detail))
                if not draft and (missing := missing_permission(row.skill, owner)):
                    errors.append(FieldError(f"{location}/skill", missing))
    if manifest.permission_level.rank < needed.rank:
        detail = f"its steps need the level {needed}; write `permission_level: {needed}`"
        errors.insert(0, FieldError("/permission_level", detail))
    _raise_if_any(cap_errors([*errors, *reference_errors(manifest, executor, called)]))


def _raise_if_any(errors: list[FieldError]) -> None:
    if errors:
        raise invalid_manifest(errors)


async def _resolve(session: AsyncSession, actor: Principal, target: StepTarget) -> VersionRow | None:
    skill = await find_skill(session, target.skill)
    candidates = [
        row
        for row in (skill.highest_first() if skill else ())
        if row.status != Status.RETIRED and can_see(actor, row) and satisfies(row.semver, target.version)
    ]
    return max(candidates, key=lambda row: row.status in LIVE and not row.canary, default=None)
