"""Statistics by skill, version and period. They read roll-ups, never the records."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from skill_registry_server.access.principal import PEOPLE, Principal, Role
from skill_registry_server.calls.rollup import roll_up_tallies
from skill_registry_server.calls.totals import ALL_TIME, DAY, HOUR, SPANS
from skill_registry_server.core.errors import Forbidden
from skill_registry_server.core.semver import parse_version
from skill_registry_server.db.paging import Page, Paging
from skill_registry_server.db.tables.insight import TotalRow
from skill_registry_server.db.tables.skills import SkillRow, VersionRow
from skill_registry_server.insight.figures import Figures, figures
from skill_registry_server.insight.period import Period
from skill_registry_server.manifest.fields import skill_key
from skill_registry_server.registry import Registry
from skill_registry_server.skills.lookup import skill_for

MAX_PERIODS = 1000


class StatsQuery(Period):
    version: str | None = None
    by: Literal["hour", "day"] | None = Field(default=None, description="Also give each such period.")


class LibraryQuery(Period, Paging):
    owner: str | None = None


class VersionStats(Figures):
    version: str


class PeriodStats(Figures):
    start: datetime


class Stats(Figures):
    id: str
    owner: str
    dormant: bool


class SkillStats(Stats):
    versions: list[VersionStats]
    periods: list[PeriodStats] = Field(description=f"The last {MAX_PERIODS} that had traffic, oldest first.")


async def skill_stats(registry: Registry, actor: Principal, skill_id: str, wanted: StatsQuery) -> SkillStats:
    async with registry.db.read() as session:
        skill = await skill_for(session, actor, skill_id)
    if not (actor.has(Role.OPS) or actor.is_in(skill.owner)):
        raise Forbidden(f"A skill's statistics are for its team, {skill.owner}, and for ops.")
    await _bring_up_to_date(registry)
    query = sa.select(TotalRow.version, TotalRow.start, TotalRow.counts).filter_by(key=skill.key)
    if wanted.version:
        query = query.filter_by(version=wanted.version)
    async with registry.db.read() as session:
        rows = (await session.execute(query.where(_covering(wanted, wanted.by == "hour")))).all()
        if wanted.by and not (wanted.since or wanted.until):
            span = HOUR if wanted.by == "hour" else DAY
            latest = query.filter_by(span=span).order_by(TotalRow.start.desc())
            detailed = (await session.execute(latest.limit(MAX_PERIODS * len(skill.versions)))).all()
        else:
            detailed = rows if wanted.by else []
    length = HOUR if wanted.by == "hour" else DAY
    versions = _summed((row.version, row.counts) for row in rows)
    periods = _summed((row.start // length * length, row.counts) for row in detailed)
    return SkillStats(
        **_named(skill),
        **figures(sum(versions.values(), Counter())),
        versions=[
            VersionStats(version=version, **figures(versions[version]))
            for version in sorted(versions, key=parse_version, reverse=True)
        ],
        periods=[
            PeriodStats(start=datetime.fromtimestamp(start, UTC), **figures(periods[start]))
            for start in sorted(periods)[-MAX_PERIODS:]
        ],
    )


async def all_stats(registry: Registry, actor: Principal, wanted: LibraryQuery) -> Page[Stats]:
    """Every skill that was ever published: for ops all, and for others their teams'."""
    actor.require(*PEOPLE)
    await _bring_up_to_date(registry)
    was_published = SkillRow.versions.any(VersionRow.published_at.is_not(None))
    query = sa.select(SkillRow.key, SkillRow.id, SkillRow.owner, SkillRow.dormant_since).where(
        SkillRow.key > skill_key(wanted.cursor or ""), was_published
    )
    if not actor.has(Role.OPS):
        query = query.where(SkillRow.owner.in_(actor.teams))
    if wanted.owner:
        query = query.where(SkillRow.owner == wanted.owner)
    async with registry.db.read() as session:
        skills = (await session.execute(query.order_by(SkillRow.key).limit(wanted.limit + 1))).all()
        totals = sa.select(TotalRow.key, TotalRow.counts).where(
            TotalRow.key.in_([skill.key for skill in skills]), _covering(wanted)
        )
        counts = _summed((key, counts) for key, counts in await session.execute(totals))
    items = [Stats(**_named(skill), **figures(counts[skill.key])) for skill in skills]
    return Page[Stats].cut(items, wanted, lambda stats: stats.id)


async def _bring_up_to_date(registry: Registry) -> None:
    await registry.flush_records()
    await roll_up_tallies(registry.db)


def _covering(period: Period, hours_only: bool = False) -> sa.ColumnElement[bool]:
    """The fewest rows that make up the period, widened to whole hours."""
    if not (period.since or period.until):
        return TotalRow.span == ALL_TIME
    start = int(period.since.timestamp() // HOUR * HOUR) if period.since else 0
    end = math.ceil(period.until.timestamp() / HOUR) * HOUR if period.until else DAY * 10**6
    return sa.or_(sa.false(), *_stretches(start, end, (HOUR,) if hours_only else SPANS))


def _stretches(start: int, end: int, spans: Sequence[int]) -> Iterator[sa.ColumnElement[bool]]:
    if start >= end:
        return
    span, *shorter = spans
    first, last = math.ceil(start / span) * span, end // span * span
    if first >= last:
        yield from _stretches(start, end, shorter)
    else:
        yield (TotalRow.span == span) & TotalRow.start.between(first, last - 1)
        yield from _stretches(start, first, shorter)
        yield from _stretches(last, end, shorter)


def _summed(rows: Iterable[tuple[Any, dict[str, int]]]) -> dict[Any, Counter[str]]:
    sums: dict[Any, Counter[str]] = defaultdict(Counter)
    for group, counts in rows:
        sums[group].update(counts)
    return sums


def _named(skill: Any) -> dict[str, Any]:
    return {"id": skill.id, "owner": skill.owner, "dormant": skill.dormant_since is not None}
