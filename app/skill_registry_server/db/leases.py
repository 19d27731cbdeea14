"""Periodic work that one worker does on behalf of all workers."""

import asyncio
from collections.abc import Awaitable, Callable

import sqlalchemy as sa

from skill_registry_server.core.background import log_failures
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.cluster import LeaseRow

LEASE_SECONDS = 10


async def run_periodically(
    db: Database, job: str, seconds: float, work: Callable[[], Awaitable[object]]
) -> None:
    while True:
        await asyncio.sleep(min(seconds, 60))
        with log_failures(job):
            await run_if_due(db, job, seconds, work)


async def run_if_due(db: Database, job: str, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
    """Run the work if its lease can be acquired. That is short, and renewed, so a dead worker is soon replaced."""
    now = db.dialect.epoch_seconds
    acquire = (
        db.dialect.insert(LeaseRow)
        .values(job=job, until=now + LEASE_SECONDS)
        .on_conflict_do_update(
            index_elements=["job"], set_={"until": now + LEASE_SECONDS}, where=LeaseRow.until <= now
        )
        .returning(now)
    )

    async def extend(duration: float) -> None:
        await db.write(sa.update(LeaseRow).where(LeaseRow.job == job).values(until=now + duration))

    async with db.transaction() as session:
        # Jobs delete by the clock, so it is synced just before each.
        if not await db.execute_and_sync_clock(await session.connection(), acquire):
            return
    task = asyncio.ensure_future(work())
    try:
        while not (await asyncio.wait([task], timeout=LEASE_SECONDS / 3))[0]:
            await extend(LEASE_SECONDS)
    finally:
        # Its connection must be back in the pool before shutdown closes that.
        task.cancel()
        await asyncio.wait([task])
    await extend(seconds)
    task.result()
