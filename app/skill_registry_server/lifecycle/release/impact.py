"""Who a step would affect, worked out by asking the permission function about a changed copy of the skill."""

from collections.abc import Callable
from dataclasses import replace

from pydantic import Field

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.entries import Release, Skill
from skill_registry_server.catalog.follower import Follower
from skill_registry_server.catalog.permission import Access, decide
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core.errors import Conflict
from skill_registry_server.core.model import Model
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.skills import Status
from skill_registry_server.lifecycle.canaries.canary import WidenRequest
from skill_registry_server.lifecycle.dependencies.dependents import shown_name
from skill_registry_server.lifecycle.release.affected import Affected, affected_by
from skill_registry_server.skills.lookup import owned_version, skill_for

Edit = Callable[[Release], None]


class VersionMove(Model):
    agent: str
    before: str | None
    after: str | None


class Impact(Model):
    moves: list[VersionMove] = Field(
        description="The agents whose version would change. Null is no version at all."
    )
    users: list[str] = Field(description="The agents that get this version now.")
    current_after: str | None
    stranded: list[str] = Field(description="The live skills that would become unavailable.")
    if_stopped: Affected


def unchanged(release: Release) -> None:
    """For a step that leaves everyone on their version."""


def withdrawn(release: Release) -> None:
    release.status = Status.ROLLED_BACK


def promoted(release: Release) -> None:
    release.canary = None


def widened(request: WidenRequest) -> Edit:
    def edit(release: Release) -> None:
        if canary := release.canary:
            percent, agents = max(canary.percent, request.percent or 0), (*canary.agents, *request.agents)
            release.canary = canary.model_copy(update={"percent": percent, "agents": agents})

    return edit


async def who_may_call(db: Database, catalog: Catalog, actor: Principal, skill_id: str) -> dict[str, Access]:
    """It names agents, so it is for the owner, reviewers and ops."""
    async with db.read() as session:
        skill = await skill_for(session, actor, skill_id)
    actor.require_owner(skill.owner, Role.REVIEWER, Role.OPS)
    return catalog.users(skill.key)


async def impact_of(
    db: Database, follower: Follower, actor: Principal, skill_id: str, version: str, edit: Edit
) -> Impact:
    async with db.read() as session:
        row = await owned_version(session, actor, skill_id, version)
    catalog = await follower.catch_up()
    key = row.key
    if not row.published_at:
        raise Conflict(f"{row.skill.id} {row.version} was never published.", code="wrong_status")
    changed = Skills()
    changed.update(catalog.skills)
    changed[key] = _edited(catalog.skills[key], row.version, edit)
    changed.touch([key])

    moves = [
        VersionMove(
            agent=name,
            before=_version(catalog.skills, principal, key),
            after=_version(changed, principal, key),
        )
        for name, principal in sorted(catalog.directory.principals.items())
    ]
    stranded = [
        shown_name(actor, release)
        for release, versions in catalog.skills.needing(key)
        if catalog.skills.resolve(key, versions) and not changed.resolve(key, versions)
    ]
    current = changed[key].current
    return Impact(
        moves=[move for move in moves if move.before != move.after],
        users=[move.agent for move in moves if move.before == row.version],
        current_after=current.version if current else None,
        stranded=stranded,
        if_stopped=affected_by(catalog, actor, key),
    )


def _edited(skill: Skill, version: str, edit: Edit) -> Skill:
    copy = replace(skill, releases=[])
    for original in skill.releases:
        release = Release(copy, original.manifest, original.source_hash)
        release.status, release.canary = original.status, original.canary
        if release.version == version:
            edit(release)
        copy.releases.append(release)
    return copy


def _version(skills: Skills, principal: Principal, key: str) -> str | None:
    access = decide(skills, principal, key, None, None)
    return access.release.version if isinstance(access, Access) else None
