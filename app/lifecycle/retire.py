"""Retiring: the version can never be called again. Its record stays."""

from app.access.principal import Principal
from app.db.tables.skills import LIVE, Status
from app.lifecycle.deprecate import live_versions
from app.lifecycle.records import VersionRecord, version_record
from app.lifecycle.store import WithReason, move, owned_skill, owned_version, require_status
from app.registry import Registry


class Retire(WithReason):
    pass


async def retire(
    registry: Registry, actor: Principal, skill_id: str, version: str | None, request: Retire
) -> VersionRecord:
    """With no version, it covers all the live ones, and answers with the highest."""
    async with registry.db.change(actor.name) as change:
        skill = await owned_skill(change.session, actor, skill_id)
        if version:
            rows = [await owned_version(change.session, actor, skill_id, version)]
        else:
            retired = [row for row in skill.highest_first() if row.status == Status.RETIRED]
            rows = skill.live or retired or live_versions(skill)
        if rows[0].status != Status.RETIRED:
            require_status(rows[0], "retire it", LIVE)
            for row in rows:
                row.reason = request.reason
                move(change, row, Status.RETIRED, "skill.retired", reason=request.reason)
        return version_record(registry.settings, rows[0])
