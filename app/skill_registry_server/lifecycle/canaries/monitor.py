"""Compares each canary with its stable version, and rolls a bad one back."""

import asyncio
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import Principal
from skill_registry_server.calls.record import OMITTED, REAL_TRAFFIC
from skill_registry_server.catalog.entries import Canary, Release
from skill_registry_server.catalog.follower import Follower
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.core import jsontext
from skill_registry_server.core.background import log_failures
from skill_registry_server.core.ids import first_id_at
from skill_registry_server.core.model import Model
from skill_registry_server.db.database import SYSTEM, Database
from skill_registry_server.db.leases import run_if_due
from skill_registry_server.db.tables.calls import CallRow, UsageRow
from skill_registry_server.db.tables.skills import LIVE
from skill_registry_server.lifecycle.canaries.attribution import BAD, FAILED, ObservedCall
from skill_registry_server.lifecycle.canaries.canary import canary_of
from skill_registry_server.lifecycle.canaries.verdict import COUNTED, CallCounts, CanaryVerdict, judge
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.traits import Trait
from skill_registry_server.skills.lookup import find_skill, owned_version
from skill_registry_server.skills.status import mark_rolled_back, require_status

POLL_SECONDS = 1
RECENT_CALLS = 5000
IDLE_AFTER = timedelta(seconds=5)
"""A stable version with no call for this long cannot reveal an outage, so its history is used."""
MAX_REQUEST_LENGTH = 2000
_IMPLEMENTATION = Manifest.fields_with(Trait.IMPLEMENTATION)


class _Activity(NamedTuple):
    calls: int
    breaker_open: bool
    stable_is_idle: bool
    stable_called_at: datetime | None


class CanaryReport(Model):
    id: str
    version: str
    stable_version: str | None = Field(description="Null if there is none, and so no automatic rollback.")
    percent: float
    agents: list[str] = Field(description="Who gets the canary now.")
    canary: CallCounts
    stable: CallCounts


async def canary_report(
    db: Database, follower: Follower, actor: Principal, skill_id: str, version: str
) -> CanaryReport:
    """Compare a canary with its stable version, over the recent calls that the automatic rollback sees."""
    async with db.read() as session:
        row = await owned_version(session, actor, skill_id, version)
        require_status(row, "compare it", LIVE)
        canary = canary_of(row)
        catalog = await follower.catch_up()
        release = next(each for each in catalog.skills[row.key].releases if each.version == row.version)
        stable = _baseline(release)
        calls = await _recent_calls(session, release, stable, _since_start(canary))
    return CanaryReport(
        id=row.skill.id,
        version=row.version,
        stable_version=stable.version if stable else None,
        percent=canary.percent,
        agents=[name for name, access in catalog.users(row.key).items() if access.release is release],
        canary=CallCounts.of(calls, canary=True),
        stable=CallCounts.of(calls, canary=False),
    )


class CanaryMonitor:
    """The background job that rolls back canaries that do worse than their stable versions."""

    def __init__(self, db: Database, skills: Skills, follower: Follower) -> None:
        self._db, self._skills, self._follower = db, skills, follower
        self._judged: dict[Release, _Activity] = {}
        """What each canary was last judged on, so that an idle one costs nothing."""

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if self._skills.canaries:
                with log_failures("canaries"):
                    await run_if_due(self._db, "canaries", POLL_SECONDS / 2, self.check)

    async def check(self) -> None:
        db, canaries = self._db, dict(self._skills.canaries)
        totals = sa.select(
            UsageRow.key, UsageRow.version, sa.func.sum(UsageRow.calls), sa.func.max(UsageRow.last_called_at)
        ).where(UsageRow.key.in_(canaries))
        rows = await db.rows(totals.group_by(UsageRow.key, UsageRow.version))
        usage = {(key, version): (calls, called_at) for key, version, calls, called_at in rows}
        judged = {}
        for release in chain.from_iterable(canaries.values()):
            key, canary, stable = release.skill.key, release.canary, _baseline(release)
            if not (canary and stable and (key, release.version) in usage):
                continue
            stable_calls, called_at = usage.get((key, stable.version), (0, None))
            quiet_since = max(canary.since, db.clock.now() - IDLE_AFTER)
            judged[release] = activity = _Activity(
                calls=usage[key, release.version][0] + stable_calls,
                breaker_open=release.circuit is not None and not release.circuit.held,
                stable_is_idle=canary.percent == 100 or called_at is None or called_at < quiet_since,
                stable_called_at=called_at,
            )
            if activity != self._judged.get(release):
                async with db.read() as session:
                    verdict = await _verdict(session, release, canary, stable, activity)
                if verdict:
                    await self._roll_back(release, canary, stable, verdict)
        self._judged = judged

    async def _roll_back(
        self, release: Release, canary: Canary, stable: Release, verdict: CanaryVerdict
    ) -> None:
        async with self._db.change(SYSTEM) as change:
            skill = await find_skill(change.session, release.skill.key)
            for row in skill.live if skill else ():
                # Someone may have promoted it, or aborted and published it again, while it was judged.
                if row.version == release.version and row.canary and canary_of(row).since == canary.since:
                    details = {"stable_version": stable.version, **verdict.model_dump(exclude={"reason"})}
                    mark_rolled_back(change, row, verdict.reason, was_canary=True, **details)
        await self._follower.wait_for_workers()


def _baseline(canary: Release) -> Release | None:
    """The stable version that the canary's cohort would get without it."""
    lower = (each for each in canary.skill.stable if each.semver.is_release and each.semver < canary.semver)
    return next(lower, canary.skill.current)


async def _verdict(
    session: AsyncSession, release: Release, canary: Canary, stable: Release, activity: _Activity
) -> CanaryVerdict | None:
    since_canary = _since_start(canary)
    calls = await _recent_calls(session, release, stable, since_canary)
    codes = [call.code for call in calls if call.to_canary]
    if BAD.isdisjoint(codes):
        return None
    periods = [~since_canary]
    if activity.stable_called_at and all(call.to_canary for call in calls):
        # Any calls that stable has had since the canary began are now too far back to be among `calls`.
        periods.append(since_canary & (CallRow.id < first_id_at(activity.stable_called_at.timestamp() + 1)))
    earlier = [call for period in periods for call in await _recent_calls(session, release, stable, period)]
    # A breaker that opens for one caller alone shows only in the response codes.
    last_code = next(code for code in reversed(codes) if code != "circuit_open")
    caller_breaker_open = release.circuit is None and codes[-1] == "circuit_open" and last_code in FAILED
    return judge(
        calls,
        breaker_open=activity.breaker_open or caller_breaker_open,
        earlier=[call for call in earlier if not call.to_canary],
        stable_is_idle=activity.stable_is_idle,
        same_implementation=all(
            getattr(release.manifest, field) == getattr(stable.manifest, field) for field in _IMPLEMENTATION
        ),
    )


def _since_start(canary: Canary) -> sa.ColumnElement[bool]:
    return CallRow.id >= first_id_at(canary.since.timestamp())


async def _recent_calls(
    session: AsyncSession, release: Release, stable: Release | None, period: sa.ColumnElement[bool]
) -> list[ObservedCall]:
    payloads = (
        sa.func.substr(column, 1, MAX_REQUEST_LENGTH) for column in (CallRow.arguments, CallRow.context)
    )
    newest_first = await (await session.connection()).execute(
        sa.select(CallRow.version, CallRow.code, CallRow.source, CallRow.caller, *payloads)
        # Given a plain `=`, Postgres may walk the whole log in order of id.
        .where(CallRow.key.in_([release.skill.key] * 2), period)
        .order_by(CallRow.key.desc(), CallRow.id.desc())
        .limit(RECENT_CALLS)
    )
    is_canary = {release.version: True} | ({stable.version: False} if stable else {})
    return [
        ObservedCall(
            is_canary[version],
            code,
            caller,
            request=arguments and arguments + (context or ""),
            stable_accepts=_accepts(stable, release, arguments)
            if stable and code == "invalid_arguments"
            else None,
        )
        for version, code, source, caller, arguments, context in reversed(newest_first.all())
        if version in is_canary and code in COUNTED and source in REAL_TRAFFIC
    ]


def _accepts(stable: Release, canary: Release, arguments: str | None) -> bool | None:
    """Whether the stable version accepts arguments that the canary rejected. None if they were not stored whole."""
    if stable.manifest.parameters == canary.manifest.parameters:
        return False
    if arguments is None or len(arguments) == MAX_REQUEST_LENGTH:
        return None
    value = jsontext.decode(arguments)
    if not isinstance(value, dict):
        return False
    return None if OMITTED in arguments else not stable.parameters.check(value).errors
