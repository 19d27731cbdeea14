"""How many approvals a version needs, and whether it has them."""

from app.db.tables.skills import Status, VersionRow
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
    released = [other for other in row.skill.highest_first() if other.published_at]
    current = row.skill.current or next(iter(released), row)
    return approvals_by_level(settings)[highest(Level(row.permission_level), Level(current.permission_level))]


def is_short_of_approvals(settings: Settings, row: VersionRow) -> bool:
    """A rollback or a new setting can raise the number of approvals needed after they were given."""
    return row.status == Status.APPROVED and len(row.approved_by) < approvals_needed(settings, row)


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
