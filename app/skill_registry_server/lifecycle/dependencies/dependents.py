"""The live skills that depend on a skill, and what a change to it would do to them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from itertools import chain

from pydantic import Field

from skill_registry_server.access.principal import Principal
from skill_registry_server.access.visibility import HIDDEN
from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.follower import Follower
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core.errors import Conflict
from skill_registry_server.core.messages import comma_list
from skill_registry_server.core.model import Model
from skill_registry_server.core.semver import Version, satisfies
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.skills import SkillRow, VersionRow
from skill_registry_server.manifest.fields import skill_key
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.skills.lookup import can_see_release, skill_for


class Dependent(Model):
    id: str
    version: str
    owner: str
    range: str
    resolves_to: str | None = Field(description="Null if no live version is in the range.")


class Dependents(Model):
    items: list[Dependent]
    hidden: int = Field(description="How many more there are, which you may not see.")
    warnings: list[Finding]


async def list_dependents(db: Database, skills: Skills, actor: Principal, skill_id: str) -> Dependents:
    async with db.read() as session:
        key = (await skill_for(session, actor, skill_id)).key
    needs = skills.needing(key)
    items = [
        Dependent(
            id=release.skill.id,
            version=release.version,
            owner=release.skill.owner,
            range=versions,
            resolves_to=target.version if (target := skills.resolve(key, versions)) else None,
        )
        for release, versions in needs
        if can_see_release(actor, release)
    ]
    return Dependents(items=items, hidden=len(needs) - len(items), warnings=find_split(skills, actor, key))


async def check_none_stranded(
    follower: Follower, actor: Principal, skill: SkillRow, withdrawn: Collection[VersionRow]
) -> None:
    """Raise if withdrawing these versions would break a live skill. Only exact under the lock."""
    catalog = await follower.catch_up()
    stable = skill.stable
    stranded = []
    for release, versions in catalog.skills.needing(skill.key):
        matching = [row for row in stable if satisfies(row.semver, versions)]
        if matching and all(row in withdrawn for row in matching):
            stranded.append(shown_name(actor, release))
    if stranded:
        raise Conflict(
            f"These live skills need it: {comma_list(stranded, 10)}. With `force`, they become unavailable.",
            code="has_dependents",
            dependents=stranded,
        )


def split_warnings(skills: Skills, actor: Principal, row: VersionRow) -> list[Finding]:
    """Warn if, once this version is live, its skill or a dependency resolves to several versions."""
    warnings = find_split(skills, actor, row.key, extra_versions=[] if row.canary else [row.semver])
    for skill_id, versions in row.manifest.needs:
        warnings += find_split(skills, actor, skill_key(skill_id), extra_users=[(row, versions)])
    return warnings


def find_split(
    skills: Skills,
    actor: Principal,
    key: str,
    extra_versions: Iterable[Version] = (),
    extra_users: Iterable[tuple[Release | VersionRow, str]] = (),
) -> list[Finding]:
    """Warn if live skills resolve this one to different versions, counting any `extra_` ones as live."""
    releases = skills[key].stable if key in skills else []
    stable = {release.semver for release in releases if can_see_release(actor, release)}
    available = sorted(stable.union(extra_versions), reverse=True)
    if len(available) < 2:
        return []
    resolve = cache(lambda versions: next((each for each in available if satisfies(each, versions)), None))
    users: dict[Version, list[Release | VersionRow]] = defaultdict(list)
    for user, versions in chain(extra_users, skills.needing(key)):
        if version := resolve(versions):
            users[version].append(user)
    if len(users) < 2:
        return []
    groups = "; ".join(f"{version} for {_list_names(actor, users[version])}" for version in sorted(users))
    message = f"Live skills resolve {skills[key].id} to different versions: {groups}."
    return [Finding(code="dependency_split", message=message)]


def _list_names(actor: Principal, users: list[Release | VersionRow]) -> str:
    names = ", ".join(dict.fromkeys(shown_name(actor, user) for user in users[:5]))
    return f"{names} and {len(users) - 5} more" if len(users) > 5 else names


def shown_name(actor: Principal, user: Release | VersionRow) -> str:
    """`id@version`, or a placeholder if it is hidden. A row never is: the actor is reading that version."""
    is_hidden = isinstance(user, Release) and not can_see_release(actor, user)
    return HIDDEN if is_hidden else f"{user.skill.id}@{user.version}"
