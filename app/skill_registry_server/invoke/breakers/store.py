"""What all workers share of their breakers: their state, their half-open probes, and the recent calls."""

from typing import Any

import sqlalchemy as sa

from skill_registry_server.calls.record import EXECUTOR_FAILURES, REAL_TRAFFIC
from skill_registry_server.catalog.entries import Breaker, Circuit, Release
from skill_registry_server.core.ids import first_id_at
from skill_registry_server.db.database import SYSTEM, Change, Database
from skill_registry_server.db.tables.calls import CallRow
from skill_registry_server.db.tables.health import BreakerRow, CallerBreakerRow

_MAX_RECENT_CALLS = 1000


def _locate(breaker: Breaker) -> tuple[type[BreakerRow | CallerBreakerRow], dict[str, Any]]:
    """The breaker's table and primary key."""
    key = {"key": breaker.release.skill.key, "version": breaker.release.version}
    return (CallerBreakerRow, key | {"caller": breaker.caller}) if breaker.caller else (BreakerRow, key)


async def store_circuit(change: Change, breaker: Breaker, circuit: Circuit | None, **details: object) -> None:
    """Opens or closes a breaker on every worker."""
    (table, key), (release, caller) = _locate(breaker), breaker
    await change.session.execute(sa.delete(table).filter_by(**key))
    if circuit:
        await change.session.execute(sa.insert(table).values(**key, **circuit._asdict(), trial_until=0))
    details |= {"skill": release.skill.id, "version": release.version}
    if caller:
        details["caller"] = caller
    event = "breaker.opened" if circuit else "breaker.closed"
    change.record(event, breaker.subject, release.skill.owner, **details)


async def share_circuit(db: Database, breaker: Breaker, circuit: Circuit | None, was_closed: bool) -> None:
    """Stores one worker's decision, unless ops hold the breaker open or another worker has just opened it."""
    table, key = _locate(breaker)
    async with db.change(SYSTEM) as change:
        row = (await change.session.execute(sa.select(table.until, table.held).filter_by(**key))).first()
        # A row that is past its time may be left from a close that was never stored.
        if not (row and (row.held or (was_closed and row.until > db.clock.time()))):
            await store_circuit(change, breaker, circuit, cooldown_seconds=circuit and circuit.cooldown)


async def claim_probe(db: Database, breaker: Breaker, seconds: float) -> bool:
    """Claims the cluster's one half-open probe. The claim expires, so a worker that dies wedges nothing."""
    (table, key), now = _locate(breaker), db.clock.time()
    due = (table.until <= now) & (table.trial_until <= now) & ~table.held
    claim = sa.update(table).filter_by(**key).where(due).values(trial_until=now + seconds)
    async with db.transaction() as session:
        if await session.scalar(claim.returning(table.key)):
            return True
        return await session.scalar(sa.select(table.key).filter_by(**key)) is None


async def release_probe(db: Database, breaker: Breaker) -> None:
    table, key = _locate(breaker)
    await db.write(sa.update(table).filter_by(**key).values(trial_until=0))


async def recent_calls(db: Database, release: Release, seconds: float) -> list[tuple[str, bool]]:
    """The caller of each call that shows the executor's health, and whether it failed. Newest first."""
    query = sa.select(CallRow.caller, CallRow.code).where(
        CallRow.key == release.skill.key,
        CallRow.version == release.version,
        CallRow.id >= first_id_at(db.clock.time() - seconds),
        CallRow.source.in_(REAL_TRAFFIC),
        CallRow.code.in_(EXECUTOR_FAILURES | {"ok"}),
    )
    rows = await db.rows(query.order_by(CallRow.id.desc()).limit(_MAX_RECENT_CALLS))
    return [(caller, code != "ok") for caller, code in rows]
