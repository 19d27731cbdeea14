"""Reads the successful traces that a person may read."""

from collections import defaultdict
from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import Principal
from skill_registry_server.db.paging import batched
from skill_registry_server.db.tables.calls import CallRow
from skill_registry_server.db.tables.insight import OutcomeRow
from skill_registry_server.db.tables.search import DecisionRow
from skill_registry_server.insight.calls import overseen_by, within
from skill_registry_server.insight.mining.flow import TraceCalls, TracedCall
from skill_registry_server.insight.period import Period

MAX_TRACES = 10_000
_MAX_CALLS_PER_TRACE = 60
_PAYLOAD_CHARACTERS = 16 * 1024 * 1024
_BATCH_SIZE = 200


async def successful_traces(session: AsyncSession, actor: Principal, period: Period) -> list[TraceCalls]:
    """Load the successful traces, newest first. Past a size budget, older ones come without payloads."""
    marked = sa.select(OutcomeRow.trace_id, OutcomeRow.caller).filter_by(successful=True)
    if period.since:
        marked = marked.where(OutcomeRow.at >= period.since)
    latest = marked.order_by(OutcomeRow.at.desc()).limit(MAX_TRACES)
    names = [tuple(row) for row in await session.execute(latest)]
    query = sa.select(CallRow.trace_id, CallRow.caller, CallRow.id, CallRow.key, CallRow.decision_id).where(
        CallRow.code == "ok", CallRow.source == "agent", overseen_by(actor), *within(period)
    )
    traces: list[TraceCalls] = []
    budget = _PAYLOAD_CHARACTERS
    for batch in batched(names, _BATCH_SIZE):
        columns = query.add_columns(CallRow.arguments, CallRow.result) if budget > 0 else query
        rows = await session.execute(
            columns.where(CallRow.trace_id.in_({trace_id for trace_id, _ in batch}))
            .order_by(CallRow.id)
            .limit(_BATCH_SIZE * _MAX_CALLS_PER_TRACE)
        )
        by_trace: dict[tuple[str, ...], TraceCalls] = defaultdict(list)
        for trace_id, caller, *fields in rows:
            by_trace[trace_id, caller].append(call := TracedCall(*fields))
            budget -= len(call.arguments or "") + len(call.result or "")
        traces += [by_trace[name] for name in batch if 0 < len(by_trace[name]) <= _MAX_CALLS_PER_TRACE]
    return traces


async def opening_decisions(session: AsyncSession, traces: Iterable[TraceCalls]) -> list[str]:
    """The id of the search that each trace began with, where there was one."""
    joins = (DecisionRow.trace_id == CallRow.trace_id) | (DecisionRow.id == CallRow.decision_id)
    query = (
        sa.select(sa.func.min(DecisionRow.id))
        .join_from(CallRow, DecisionRow, joins & (DecisionRow.caller == CallRow.caller))
        .where(CallRow.id.in_([calls[0].id for calls in traces]))
        .group_by(CallRow.id)
    )
    return list(await session.scalars(query))
