"""Payloads expire, then records. Totals stay."""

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
_AT_ONCE = 2000
_SWEEP = "call payloads"
_STORE_DETAILS = sa.update(CallRow).where(CallRow.id == sa.bindparam("its_id"))


async def update_totals(db: Database) -> None:
    await roll_up_tallies(db)


async def expire_records(db: Database, settings: Settings) -> None:
    now = db.clock.now()
    await _close_abandoned_writes(db)
    oldest = now - timedelta(days=settings.record_days)
    expired = sa.select(CallRow.id).where(CallRow.id < first_id_at(oldest.timestamp())).order_by(CallRow.id)
    await _repeat(db, sa.delete(CallRow).where(CallRow.id.in_(expired.limit(_AT_ONCE))))
    async with db.transaction() as session:
        await session.execute(sa.delete(OutcomeRow).where(OutcomeRow.at < oldest))
    await _clear_payloads(db, (now - timedelta(days=settings.payload_days)).timestamp())


async def expire_decisions(db: Database, settings: Settings) -> None:
    """Their text goes with the payloads of calls, and the rest with the records."""

    def older_than(days: float) -> sa.Select[str]:
        cutoff = first_id_at(db.clock.time() - days * DAY)
        return sa.select(DecisionRow.id).where(DecisionRow.id < cutoff).limit(_AT_ONCE)

    await _repeat(db, sa.delete(DecisionRow).where(DecisionRow.id.in_(older_than(settings.record_days))))
    with_text = older_than(settings.payload_days).where(DecisionRow.query.is_not(None))
    await _repeat(
        db, sa.update(DecisionRow).where(DecisionRow.id.in_(with_text)).values(query=None, intent=None)
    )


async def _close_abandoned_writes(db: Database) -> None:
    """Their worker died before the reply. They are counted now, so that totals still equal a recount."""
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
    """For a statement that changes `_AT_ONCE` rows at most, so that no transaction is long."""
    while True:
        async with db.transaction() as session:
            changed = await (await session.connection()).execute(statement)
        if changed.rowcount < _AT_ONCE:
            return


async def _clear_payloads(db: Database, before: float) -> None:
    """Goes on from where the last sweep ended. A record can be stored late, so recent ones are seen again."""
    async with db.read() as session:
        position = await session.scalar(sa.select(SweepRow.up_to).filter_by(name=_SWEEP)) or ""
    end, settled = first_id_at(before), first_id_at((db.clock.now() - 2 * _LONGEST_CALL).timestamp())
    has_payload = CallRow.arguments.is_not(None) | CallRow.details.is_not(None)
    unswept = sa.select(CallRow.id, CallRow.details).where(CallRow.id < end, has_payload)
    while position < end:
        async with db.transaction() as session:
            connection = await session.connection()
            query = unswept.where(CallRow.id > position).order_by(CallRow.id).limit(_AT_ONCE)
            rows = (await connection.execute(query)).all()
            if rows:
                cleared = sa.update(CallRow).values(arguments=None, result=None, context=None)
                await connection.execute(cleared.where(CallRow.id.in_([row.id for row in rows])))
            if outlines := [
                {"its_id": id, "details": jsontext.dumps(outline(jsontext.decode(details)))}
                for id, details in rows
                if details
            ]:
                await connection.execute(_STORE_DETAILS, outlines)
            position = rows[-1].id if len(rows) == _AT_ONCE else end
            mark = {"up_to": min(position, settled)}
            upsert = db.dialect.insert(SweepRow).values(name=_SWEEP, **mark)
            await connection.execute(upsert.on_conflict_do_update(index_elements=["name"], set_=mark))
