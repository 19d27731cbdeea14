"""Reads the successful traces that a person may read."""

from collections import defaultdict
from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import Principal
from skill_registry_server.db.batching import batched
from skill_registry_server.db.tables.calls import CallRow
from skill_registry_server.db.tables.insight import OutcomeRow
from skill_registry_server.db.tables.search import DecisionRow
from skill_registry_server.insight.calls import overseen_by, within
from skill_registry_server.insight.mining.flow import ObservedStep
from skill_registry_server.insight.period import Period

MAX_TRACES = 10_000
_MAX_CALLS_IN_A_TRACE = 60
_PAYLOAD_CHARACTERS = 16 * 1024 * 1024
_TRACES_AT_ONCE = 200


async def successful_traces(
    session: AsyncSession, actor: Principal, period: Period
) -> list[list[ObservedStep]]:
    """Newest first. Once there are many payloads, older traces come without theirs."""
    marked = sa.select(OutcomeRow.trace_id, OutcomeRow.caller).filter_by(successful=True)
    if period.since:
        marked = marked.where(OutcomeRow.at >= period.since)
    names = [
        tuple(row) for row in await session.execute(marked.order_by(OutcomeRow.at.desc()).limit(MAX_TRACES))
    ]
    query = sa.select(CallRow.trace_id, CallRow.caller, CallRow.id, CallRow.key, CallRow.decision_id).where(
        CallRow.code == "ok", CallRow.source == "agent", overseen_by(actor), *within(period)
    )
    traces: list[list[ObservedStep]] = []
    room = _PAYLOAD_CHARACTERS
    for wanted in batched(names, _TRACES_AT_ONCE):
        columns = query.add_columns(CallRow.arguments, CallRow.result) if room > 0 else query
        rows = await session.execute(
            columns.where(CallRow.trace_id.in_({trace_id for trace_id, _ in wanted}))
            .order_by(CallRow.id)
            .limit(_TRACES_AT_ONCE * _MAX_CALLS_IN_A_TRACE)
        )
        found: dict[tuple[str, ...], list[ObservedStep]] = defaultdict(list)
        for trace_id, caller, *fields in rows:
            found[trace_id, caller].append(call := ObservedStep(*fields))
            room -= len(call.arguments or "") + len(call.result or "")
        traces += [found[name] for name in wanted if 0 < len(found[name]) <= _MAX_CALLS_IN_A_TRACE]
    return traces


async def opening_decisions(session: AsyncSession, traces: Iterable[list[ObservedStep]]) -> list[str]:
    """The id of the search that each trace began with, where there was one."""
    joins = (DecisionRow.trace_id == CallRow.trace_id) | (DecisionRow.id == CallRow.decision_id)
    query = (
        sa.select(sa.func.min(DecisionRow.id))
        .join_from(CallRow, DecisionRow, joins & (DecisionRow.caller == CallRow.caller))
        .where(CallRow.id.in_([calls[0].id for calls in traces]))
        .group_by(CallRow.id)
    )
    return list(await session.scalars(query))
