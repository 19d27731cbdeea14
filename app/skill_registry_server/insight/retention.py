"""Expires the payloads of calls and searches, and later their records. Totals are kept."""

from datetime import timedelta

import sqlalchemy as sa

from skill_registry_server.calls.record import CallRecord, outline
from skill_registry_server.calls.rollup import roll_up_tallies
from skill_registry_server.calls.totals import DAY, count_calls
from skill_registry_server.core import jsontext
from skill_registry_server.core.ids import first_id_at
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.calls import IN_PROGRESS, CallRow
from skill_registry_server.db.tables.insight import OutcomeRow, SweepRow
from skill_registry_server.db.tables.search import DecisionRow

_LONGEST_CALL = timedelta(seconds=3600 + 300)
_BATCH_SIZE = 2000
_SWEEP = "call payloads"
_STORE_DETAILS = sa.update(CallRow).where(CallRow.id == sa.bindparam("row_id"))


async def update_totals(db: Database) -> None:
    """Roll up the tallies. The job's lease is stored under this function's name."""
    await roll_up_tallies(db)


async def expire_records(db: Database, settings: Settings) -> None:
    now = db.clock.now()
    await _close_abandoned_writes(db)
    oldest = now - timedelta(days=settings.record_days)
    expired = sa.select(CallRow.id).where(CallRow.id < first_id_at(oldest.timestamp())).order_by(CallRow.id)
    await _repeat(db, sa.delete(CallRow).where(CallRow.id.in_(expired.limit(_BATCH_SIZE))))
    await db.write(sa.delete(OutcomeRow).where(OutcomeRow.at < oldest))
    await _clear_payloads(db, (now - timedelta(days=settings.payload_days)).timestamp())


async def expire_decisions(db: Database, settings: Settings) -> None:
    """Clear decisions' text after `payload_days`, and delete them after `record_days`."""

    def older_than(days: float) -> sa.Select[str]:
        cutoff = first_id_at(db.clock.time() - days * DAY)
        return sa.select(DecisionRow.id).where(DecisionRow.id < cutoff).limit(_BATCH_SIZE)

    await _repeat(db, sa.delete(DecisionRow).where(DecisionRow.id.in_(older_than(settings.record_days))))
    with_text = older_than(settings.payload_days).where(DecisionRow.query.is_not(None))
    cleared = sa.update(DecisionRow).values(query=None, intent=None)
    await _repeat(db, cleared.where(DecisionRow.id.in_(with_text)))


async def _close_abandoned_writes(db: Database) -> None:
    """Mark writes whose worker died as `outcome_unknown`, and count them so that totals match the log."""
    abandoned = (
        sa.update(CallRow)
        .where(CallRow.duration_ms.is_(None), CallRow.code == IN_PROGRESS)
        .where(CallRow.at <= db.clock.now() - _LONGEST_CALL)
        .values(code="outcome_unknown")
        .returning(*CallRow.__table__.columns)
    )
    async with db.transaction() as session:
        rows = await (await session.connection()).execute(abandoned)
        await count_calls(session, [CallRecord(**row._asdict() | {"at": row.at.timestamp()}) for row in rows])


async def _repeat(db: Database, statement: sa.Delete | sa.Update) -> None:
    """Repeat a statement that changes at most `_BATCH_SIZE` rows, so that no transaction is long."""
    while True:
        async with db.transaction() as session:
            changed = await (await session.connection()).execute(statement)
        if changed.rowcount < _BATCH_SIZE:
            return


async def _clear_payloads(db: Database, before: float) -> None:
    """Clear payloads from where the last sweep ended. Recent records, which may arrive late, are swept again."""
    async with db.read() as session:
        position = await session.scalar(sa.select(SweepRow.up_to).filter_by(name=_SWEEP)) or ""
    end, settled = first_id_at(before), first_id_at((db.clock.now() - 2 * _LONGEST_CALL).timestamp())
    has_payload = CallRow.arguments.is_not(None) | CallRow.details.is_not(None)
    unswept = sa.select(CallRow.id, CallRow.details).where(CallRow.id < end, has_payload)
    while position < end:
        async with db.transaction() as session:
            connection = await session.connection()
            query = unswept.where(CallRow.id > position).order_by(CallRow.id).limit(_BATCH_SIZE)
            rows = (await connection.execute(query)).all()
            if rows:
                cleared = sa.update(CallRow).values(arguments=None, result=None, context=None)
                await connection.execute(cleared.where(CallRow.id.in_([row.id for row in rows])))
            if outlines := [
                {"row_id": id, "details": jsontext.dumps(outline(jsontext.decode(details)))}
                for id, details in rows
                if details
            ]:
                await connection.execute(_STORE_DETAILS, outlines)
            position = rows[-1].id if len(rows) == _BATCH_SIZE else end
            mark = {"up_to": min(position, settled)}
            upsert = db.dialect.insert(SweepRow).values(name=_SWEEP, **mark)
            await connection.execute(upsert.on_conflict_do_update(index_elements=["name"], set_=mark))
