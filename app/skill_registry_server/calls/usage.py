"""Counts who calls each version, and when they last did."""

import sqlalchemy as sa

from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import CallRow, UsageRow


def usage_statement(db: Database) -> sa.Executable:
    """Counts the stored calls whose ids are its `rows`. The database groups them, so a worker pays little."""
    group = (CallRow.key, CallRow.version, CallRow.caller)
    counted = (
        sa.select(*group, sa.func.count(), sa.func.max(CallRow.at))
        .where(db.dialect.is_among(CallRow.id, "rows"))
        .group_by(*group)
        # In one order, so that two workers cannot deadlock.
        .order_by(*group)
    )
    insert = db.dialect.insert(UsageRow).from_select(
        ["key", "version", "caller", "calls", "last_called_at"], counted
    )
    new = insert.excluded
    latest = sa.case(
        (new.last_called_at > UsageRow.last_called_at, new.last_called_at), else_=UsageRow.last_called_at
    )
    return insert.on_conflict_do_update(
        index_elements=["key", "version", "caller"],
        set_={"calls": UsageRow.calls + new.calls, "last_called_at": latest},
    )
