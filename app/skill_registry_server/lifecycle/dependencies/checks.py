"""Checks a version's dependencies before it is published: that they are live, permitted and acyclic."""

from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.visibility import HIDDEN
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core.errors import Conflict, FieldError, pointer
from skill_registry_server.core.semver import satisfies
from skill_registry_server.db.tables.skills import VersionRow
from skill_registry_server.lifecycle.dependencies.step_teams import missing_permission
from skill_registry_server.manifest.fields import skill_key
from skill_registry_server.skills.lookup import find_skill, is_team_only, load_skills

MAX_CHAIN = 32


async def check_dependencies(session: AsyncSession, skills: Skills, row: VersionRow) -> None:
    """Raise unless the dependencies are met. It reads rows, so it sees what the same batch has published."""
    if not row.manifest.needs:
        return
    below = await _longest_chain_below(session, row)
    team, errors = row.skill.owner, []
    for skill_id, versions in row.manifest.needs:
        matching = await _live_in_range(session, skill_id, versions)
        target = next((each for each in matching if not each.canary), None)
        if not (target and _team_sees(team, target)):
            declared = row.manifest.dependencies.skills.get(skill_id) == versions
            location = pointer(["dependencies", "skills", skill_id]) if declared else "/executor/steps"
            message = f"no live version of {skill_id} that {team} may see is in {versions}"
            errors.append(FieldError(location, message))
        elif (skill_id, versions) in row.manifest.steps and (
            detail := missing_permission(target.skill, team)
        ):
            errors.append(FieldError("/executor/steps", detail))
    if errors:
        summary = "; ".join(error.detail for error in errors[:5])
        detail = f"Its dependencies are not met: {summary}. Publish them first, and not as canaries."
        raise Conflict(detail, code="dependency_unmet", errors=errors)
    if _longest_chain_above(skills, row) + below > MAX_CHAIN:
        detail = f"It would be part of a chain of more than {MAX_CHAIN} dependencies. Shorten the chain."
        raise Conflict(detail, code="dependency_chain_too_long")


async def _live_in_range(session: AsyncSession, skill_id: str, versions: str) -> list[VersionRow]:
    skill = await find_skill(session, skill_id)
    return [row for row in skill.live if satisfies(row.semver, versions)] if skill else []


async def _longest_chain_below(session: AsyncSession, start: VersionRow) -> int:
    """Raises on a cycle. It follows every live version in a range, so no rollback or promotion can close one."""
    paths, length = {start: [start]}, -1
    while paths and length <= MAX_CHAIN:
        needs = [(path, *need) for row, path in paths.items() for need in row.manifest.needs]
        await load_skills(session, [skill_id for _, skill_id, _ in needs])
        paths, length = {}, length + 1
        for path, skill_id, versions in needs:
            if skill_key(skill_id) == start.key:
                names = [*(_name(row, start.skill.owner) for row in path), start.skill.id]
                detail = f"Its dependencies form a cycle: {' -> '.join(names)}."
                raise Conflict(detail, code="dependency_cycle", path=names)
            for needed in await _live_in_range(session, skill_id, versions):
                paths.setdefault(needed, [*path, needed])
    return length


def _longest_chain_above(skills: Skills, start: VersionRow) -> int:
    level, length = {(start.key, start.semver)}, -1
    while level and length <= MAX_CHAIN:
        needs = ((version, *need) for key, version in level for need in skills.needing(key))
        above = (release for version, release, versions in needs if satisfies(version, versions))
        level, length = {(release.skill.key, release.semver) for release in above}, length + 1
    return length


def _team_sees(team: str, row: VersionRow) -> bool:
    return row.skill.owner == team or not is_team_only(row)


def _name(row: VersionRow, team: str) -> str:
    return f"{row.skill.id}@{row.version}" if _team_sees(team, row) else HIDDEN
