"""Keeps count of who calls each version, and when they last did."""

from collections import defaultdict
from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from app.calls.record import CallRecord
from app.db.database import Database
from app.db.tables.calls import UsageRow

REAL_TRAFFIC = frozenset({"agent", "step"})
"""The sources of calls that count as use. Trials, probes and replays do not."""


async def add_usage(db: Database, session: AsyncSession, batch: list[CallRecord]) -> None:
    times: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for record in batch:
        if record.version and record.source in REAL_TRAFFIC:
            times[record.key, record.version, record.caller].append(record.at)
    if not times:
        return
    insert = db.dialect.insert(UsageRow)
    new = insert.excluded
    latest = sa.case(
        (new.last_called_at > UsageRow.last_called_at, new.last_called_at), else_=UsageRow.last_called_at
    )
    upsert = insert.on_conflict_do_update(
        index_elements=["key", "version", "caller"],
        set_={"calls": UsageRow.calls + new.calls, "last_called_at": latest},
    )
    # In one order, so that two workers cannot deadlock.
    rows = [
        {
            "key": key,
            "version": version,
            "caller": caller,
            "calls": len(ats),
            "last_called_at": datetime.fromtimestamp(max(ats), UTC),
        }
        for (key, version, caller), ats in sorted(times.items())
    ]
    await (await session.connection()).execute(upsert, rows)
