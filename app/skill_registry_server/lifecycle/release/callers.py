"""Who still calls a version."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.calls.log import CallLog
from skill_registry_server.core.errors import Conflict
from skill_registry_server.core.messages import comma_list
from skill_registry_server.core.model import Model
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import UsageRow
from skill_registry_server.db.tables.skills import Status, VersionRow
from skill_registry_server.lifecycle.records import CallerUsage, VersionRecord, version_record
from skill_registry_server.skills.lookup import owned_version

QUIET_DAYS = 7


class Callers(Model):
    items: list[CallerUsage]


async def list_callers(
    db: Database, call_log: CallLog, actor: Principal, skill_id: str, version: str
) -> Callers:
    """Everyone who has ever called a version, the latest first."""
    await call_log.flush()
    async with db.read() as session:
        row = await owned_version(session, actor, skill_id, version)
        return Callers(items=await _callers(session, [row]))


async def record_with_callers(
    settings: Settings, session: AsyncSession, actor: Principal, row: VersionRow, now: datetime
) -> VersionRecord:
    """A version's record, with its recent callers if it is deprecated and the actor is its owner or ops."""
    record = version_record(settings, row)
    if row.status != Status.DEPRECATED or not (actor.owns(row.skill.owner) or actor.has(Role.OPS)):
        return record
    return record.model_copy(update={"callers": await _recent(session, [row], now)})


async def check_not_in_use(session: AsyncSession, rows: Sequence[VersionRow], now: datetime) -> None:
    if callers := await _recent(session, rows, now):
        names = comma_list(dict.fromkeys(each.caller for each in callers), 10)
        raise Conflict(
            f"It was called in the last {QUIET_DAYS} days, by {names}. Wait, or retire it with `force`.",
            code="recently_called",
            callers=[each.model_dump(mode="json") for each in callers],
        )


async def _recent(session: AsyncSession, rows: Sequence[VersionRow], now: datetime) -> list[CallerUsage]:
    return await _callers(session, rows, UsageRow.last_called_at > now - timedelta(days=QUIET_DAYS))


async def _callers(
    session: AsyncSession, rows: Sequence[VersionRow], *conditions: sa.ColumnElement[bool]
) -> list[CallerUsage]:
    usage = await session.scalars(
        sa.select(UsageRow)
        .where(UsageRow.key == rows[0].key, UsageRow.version.in_([row.version for row in rows]), *conditions)
        .order_by(UsageRow.last_called_at.desc())
    )
    return [CallerUsage.model_validate(each) for each in usage]
