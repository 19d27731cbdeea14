"""The health of skills, and of the services behind them."""

from collections import defaultdict
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from skill_registry_server.access.principal import PEOPLE, Principal
from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core.model import Model
from skill_registry_server.db.database import Database
from skill_registry_server.db.paging import Page
from skill_registry_server.db.tables.health import ProbeRow
from skill_registry_server.skills.lookup import can_see_release


class ProbeRecord(Model):
    id: str
    version: str
    owner: str
    healthy: bool
    failures: int
    detail: str | None
    checked_at: datetime


class ServiceHealth(Model):
    name: str
    status: Literal["healthy", "degraded", "down"]
    """A version is failing while its probe fails or one of its breakers is not closed."""
    skills: list[str]
    failing: list[str]


async def list_probes(db: Database, skills: Skills, actor: Principal) -> Page[ProbeRecord]:
    """The last probe of each live version that has one, failing ones first."""
    actor.require(*PEOPLE)
    rows = {(row.key, row.version): row for row in await db.scalars(sa.select(ProbeRow))}
    records = [
        ProbeRecord.from_row(row, id=release.skill.id, owner=release.skill.owner)
        for key, releases in skills.probed.items()
        for release in releases
        if can_see_release(actor, release) and (row := rows.get((key, release.version)))
    ]
    return Page(items=sorted(records, key=lambda record: (record.healthy, record.id)))


def service_health(skills: Skills, actor: Principal) -> Page[ServiceHealth]:
    """The health of each service that a live version names in `dependencies.services` or in its executor."""
    actor.require(*PEOPLE)
    users: dict[str, list[Release]] = defaultdict(list)
    for release in skills.live():
        if can_see_release(actor, release):
            executor_service = getattr(release.manifest.executor, "service", None)
            for service in filter(None, {*release.manifest.dependencies.services, executor_service}):
                users[service].append(release)
    return Page(items=[_summarise(skills, name, releases) for name, releases in sorted(users.items())])


def _summarise(skills: Skills, name: str, releases: list[Release]) -> ServiceHealth:
    down = [release for release in releases if release.circuit or not release.healthy]
    failing = {*down, *filter(skills.has_caller_circuit, releases)}
    return ServiceHealth(
        name=name,
        status="down" if len(down) == len(releases) else "degraded" if failing else "healthy",
        skills=sorted(f"{release.skill.id}@{release.version}" for release in releases),
        failing=sorted(f"{release.skill.id}@{release.version}" for release in failing),
    )
