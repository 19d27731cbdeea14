"""Compares each canary with its stable version, and rolls a bad one back."""

import asyncio

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.ext.asyncio import AsyncSession

from app.access.principal import Principal
from app.background import logged
from app.calls.usage import REAL_TRAFFIC
from app.catalog.entries import Canary, Release
from app.db.database import SYSTEM
from app.db.leases import run_if_due
from app.db.tables.calls import CallRow, UsageRow
from app.db.tables.skills import LIVE
from app.ids import first_id_at
from app.lifecycle.canaries.canary import canary_of, store_abort
from app.lifecycle.canaries.verdict import COUNTED, Call, Tally, Verdict, judge
from app.lifecycle.store import find_skill, owned_version, require_status
from app.manifest.fields import Model
from app.registry import Registry

WATCH_SECONDS = 1
RECENT_CALLS = 5000


class CanaryReport(Model):
    id: str
    version: str
    stable_version: str | None = Field(description="Null if there is none, and so no automatic rollback.")
    percent: float
    agents: list[str] = Field(description="Who gets the canary now.")
    canary: Tally
    stable: Tally


async def canary_report(registry: Registry, actor: Principal, skill_id: str, version: str) -> CanaryReport:
    """The figures are over the skill's recent calls, as the automatic rollback sees them."""
    async with registry.db.read() as session:
        row = await owned_version(session, actor, skill_id, version)
        require_status(row, "compare it", LIVE)
        canary = canary_of(row)
        await registry.follower.catch_up()
        release = next(
            each for each in registry.catalog.skills[row.key].releases if each.version == row.version
        )
        stable = _stable_beside(release)
        calls = await _recent_calls(session, release, stable, CallRow.id >= _first_id(canary))
    return CanaryReport(
        id=row.skill.id,
        version=row.version,
        stable_version=stable.version if stable else None,
        percent=canary.percent,
        agents=[
            name for name, access in registry.catalog.users(row.key).items() if access.release is release
        ],
        canary=Tally.of(calls, canary=True),
        stable=Tally.of(calls, canary=False),
    )


class CanaryWatch:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._judged: dict[Release, tuple[int, bool]] = {}
        """What each canary was last judged on, so that an idle one costs nothing."""

    async def run(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if self._registry.catalog.skills.canaries:
                with logged("canaries"):
                    await run_if_due(self._registry.db, "canaries", WATCH_SECONDS / 2, self.look)

    async def look(self) -> None:
        db, canaries = self._registry.db, dict(self._registry.catalog.skills.canaries)
        totals = sa.select(UsageRow.key, sa.func.sum(UsageRow.calls)).where(UsageRow.key.in_(canaries))
        async with db.read() as session:
            called = dict((await session.execute(totals.group_by(UsageRow.key))).all())
        judged = {}
        for release in (release for key in called for release in canaries[key]):
            canary, stable = release.canary, _stable_beside(release)
            breaker_open = release.circuit is not None and not release.circuit.held
            judged[release] = (called[release.skill.key], breaker_open)
            if canary and stable and judged[release] != self._judged.get(release):
                async with db.read() as session:
                    verdict = await _verdict(session, release, canary, stable, breaker_open)
                if verdict:
                    await self._roll_back(release, canary, stable, verdict)
        self._judged = judged

    async def _roll_back(self, release: Release, canary: Canary, stable: Release, verdict: Verdict) -> None:
        async with self._registry.db.change(SYSTEM) as change:
            skill = await find_skill(change.session, release.skill.key)
            for row in skill.live if skill else ():
                # Someone may have promoted it, or aborted and published it again, while it was judged.
                if row.version == release.version and row.canary and canary_of(row).since == canary.since:
                    figures = verdict.model_dump(exclude={"reason"})
                    store_abort(change, row, verdict.reason, stable_version=stable.version, **figures)


def _stable_beside(canary: Release) -> Release | None:
    """The version that its cohort would get without it."""
    lower = (each for each in canary.skill.stable if each.semver.is_release and each.semver < canary.semver)
    return next(lower, canary.skill.current)


async def _verdict(
    session: AsyncSession, release: Release, canary: Canary, stable: Release, breaker_open: bool
) -> Verdict | None:
    calls = await _recent_calls(session, release, stable, CallRow.id >= _first_id(canary))
    verdict = judge(calls, breaker_open=breaker_open)
    if verdict is None or verdict.cause != "rejections":
        return verdict
    earlier = await _recent_calls(session, release, stable, CallRow.id < _first_id(canary))
    return judge(calls, breaker_open=breaker_open, earlier=[call for call in earlier if not call.to_canary])


def _first_id(canary: Canary) -> str:
    return first_id_at(canary.since.timestamp())


async def _recent_calls(
    session: AsyncSession, release: Release, stable: Release | None, period: sa.ColumnElement[bool]
) -> list[Call]:
    newest_first = await (await session.connection()).execute(
        sa.select(CallRow.version, CallRow.code, CallRow.source, CallRow.caller)
        .where(CallRow.key == release.skill.key, period)
        .order_by(CallRow.id.desc())
        .limit(RECENT_CALLS)
    )
    sides = {release.version: True} | ({stable.version: False} if stable else {})
    return [
        Call(sides[version], code, caller)
        for version, code, source, caller in reversed(newest_first.all())
        if version in sides and code in COUNTED and source in REAL_TRAFFIC
    ]
