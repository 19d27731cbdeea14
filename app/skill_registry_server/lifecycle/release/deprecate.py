"""Deprecating: the version stays callable, and tells the model what to use instead."""

from datetime import datetime

from pydantic import Field, field_validator
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import Principal
from skill_registry_server.calls.log import CallLog
from skill_registry_server.catalog.entries import Deprecation
from skill_registry_server.core.clock import in_utc
from skill_registry_server.core.errors import FieldError, Invalid
from skill_registry_server.core.model import ReasonRequest
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.skills import LIVE, SkillRow, Status, VersionRow
from skill_registry_server.lifecycle.records import VersionRecord
from skill_registry_server.lifecycle.release.callers import record_with_callers
from skill_registry_server.manifest.storage import to_stored
from skill_registry_server.skills.lookup import can_see, find_skill, owned_skill, owned_version
from skill_registry_server.skills.status import live_versions, require_status, set_status


class DeprecateRequest(ReasonRequest):
    replaced_by: str | None = Field(
        default=None, max_length=200, description="A skill's id, `id@version`, or a version of this skill."
    )
    sunset: datetime | None = Field(
        default=None, description="A date or time, in UTC unless it says otherwise."
    )

    @field_validator("sunset")
    @classmethod
    def _normalise_sunset(cls, sunset: datetime | None) -> datetime | None:
        if sunset and not 2000 <= sunset.year < 9999:
            raise ValueError("give a date between the years 2000 and 9998")
        return sunset and in_utc(sunset)


async def deprecate(
    db: Database,
    settings: Settings,
    call_log: CallLog,
    actor: Principal,
    skill_id: str,
    version: str | None,
    request: DeprecateRequest,
) -> VersionRecord:
    """Deprecate one version, or with None all the live ones and return the highest."""
    await call_log.flush()
    async with db.change(actor.name) as change:
        skill = await owned_skill(change.session, actor, skill_id)
        named = version and await owned_version(change.session, actor, skill_id, version)
        rows = [named] if named else live_versions(skill)
        require_status(rows[0], "deprecate it", LIVE)
        if request.replaced_by:
            await _check_successor(change.session, actor, skill, rows, request.replaced_by)
        for row in rows:
            since = (row.deprecation or {}).get("since", change.now)
            deprecation = to_stored(Deprecation(**dict(request), since=since))
            if deprecation != row.deprecation:
                row.deprecation = deprecation
                set_status(change, row, Status.DEPRECATED, "skill.deprecated", **dict(request))
        return await record_with_callers(settings, change.session, actor, rows[0], change.now)


async def _check_successor(
    session: AsyncSession, actor: Principal, skill: SkillRow, rows: list[VersionRow], replaced_by: str
) -> None:
    skill_id, _, version = replaced_by.partition("@")
    successor = await find_skill(session, skill_id)
    if successor is None:
        successor, version = skill, replaced_by
    others = [row for row in successor.stable if row not in rows and can_see(actor, row)]
    if not any(version in ("", row.version) for row in others):
        error = FieldError("/replaced_by", "name another live skill or version that is not a canary")
        raise Invalid(f"Agents could not use {replaced_by} instead.", errors=[error])
