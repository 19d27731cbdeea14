"""How many approvals a version needs, and whether it has them."""

from app.db.tables.skills import SkillRow, Status, VersionRow
from app.errors import Conflict
from app.lifecycle.store import require_status
from app.manifest.fields import Level, highest
from app.registry import Registry
from app.settings import Settings


def approvals_by_level(settings: Settings) -> dict[str, int]:
    return {
        "read": settings.approvals_read,
        "write": settings.approvals_write,
        "admin": settings.approvals_admin,
    }


def approvals_needed(settings: Settings, row: VersionRow) -> int:
    """Follows the higher of its level and the current version's, so that lowering a level is no way round."""
    return _needed_beside(settings, row, _current_level(row.skill))


def _current_level(skill: SkillRow) -> Level:
    current = skill.current or next((row for row in skill.highest_first() if row.published_at), None)
    return Level(current.permission_level) if current else Level.READ


def _needed_beside(settings: Settings, row: VersionRow, current: Level) -> int:
    return approvals_by_level(settings)[highest(Level(row.permission_level), current)]


def short_of_approvals(settings: Settings, skill: SkillRow) -> list[VersionRow]:
    """A rollback or a new setting can raise the number of approvals needed after they were given."""
    current = _current_level(skill)
    approved = (row for row in skill.versions if row.status == Status.APPROVED)
    return [row for row in approved if len(row.approved_by) < _needed_beside(settings, row, current)]


def is_short_of_approvals(settings: Settings, row: VersionRow) -> bool:
    return row.status == Status.APPROVED and row in short_of_approvals(settings, row.skill)


def require_approvals(registry: Registry, row: VersionRow) -> None:
    if row.status == Status.ROLLED_BACK:
        return
    missing = approvals_needed(registry.settings, row) - len(row.approved_by)
    # The number needed may have changed since the review, either way.
    if row.status != Status.IN_REVIEW or missing > 0:
        require_status(row, "publish it", [Status.APPROVED, Status.ROLLED_BACK])
    if missing > 0:
        raise Conflict(
            f"{row.skill.id} {row.version} now needs {missing} more approval(s).", code="approvals_missing"
        )
