"""The roll-ups. A batch commits its tally with its records, and tallies are folded into totals later."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from app import jsontext
from app.calls.record import CallRecord
from app.calls.usage import REAL_TRAFFIC
from app.db.database import Database
from app.db.tables.insight import TallyRow, TotalRow
from app.ids import new_id
from app.manifest.fields import skill_key

HOUR, DAY, ALL_TIME = 3600, 86_400, 0
SPANS = (DAY, 4 * HOUR, HOUR)
"""Longest first. The middle one keeps the ragged ends of a period to a few rows."""
BUCKETS_PER_DOUBLING = 8
FAILURES = frozenset({"executor_failed", "invalid_output", "outcome_unknown", "executor_timeout"})
_REACHED_EXECUTOR = FAILURES | {"ok", "executor_rejected"}
_MAX_WRONG_ARGUMENTS = 50
_TALLIES_AT_ONCE = 200
_is_plain_name = re.compile(r"[\w.-]{1,64}").fullmatch

Tally = defaultdict[tuple[str, str, int], Counter[str]]
"""By key, version and hour. A count is named `code:ok`, `latency:BUCKET`, `wrong:ARGUMENT`, or by one word."""

_APPEND = sa.insert(TallyRow)
_STORE = sa.update(TotalRow).where(
    *(column == sa.bindparam(f"its_{column.name}") for column in TotalRow.__table__.primary_key)
)


def _hour(at: float) -> int:
    return int(at // HOUR) * HOUR


async def count_calls(session: AsyncSession, records: Iterable[CallRecord]) -> None:
    tally: Tally = defaultdict(Counter)
    for record in records:
        if not (record.version and record.source in REAL_TRAFFIC):
            continue
        counts = tally[record.key, record.version, _hour(record.at)]
        counts[f"code:{record.code}"] += 1
        if record.duration_ms and record.code in _REACHED_EXECUTOR:
            counts[f"latency:{round(math.log2(record.duration_ms) * BUCKETS_PER_DOUBLING)}"] += 1
        if record.decision_id and record.code != "approval_required":
            counts["chosen"] += 1
        if record.details:
            _count_details(counts, record.code, jsontext.decode(record.details))
    await _append(session, tally)


def _count_details(counts: Counter[str], code: str, details: dict[str, Any]) -> None:
    if tokens := details.get("tokens"):
        counts["tokens"] += sum(tokens.values())
    if code == "invalid_arguments":
        names = {fault["pointer"][1:].partition("/")[0] for fault in details.get("errors", ())}
        counts.update(f"wrong:{name}" for name in names if _is_plain_name(name))


async def count_decisions(session: AsyncSession, decisions: Iterable[Mapping[str, Any]]) -> None:
    """Takes rows of the table `decisions`."""
    tally: Tally = defaultdict(Counter)
    for decision in decisions:
        hour = _hour(decision["at"].timestamp())
        for candidate in decision["candidates"]:
            key = skill_key(candidate["id"])
            counts = tally[key, candidate["version"], hour]
            counts["offered"] += 1
            if key == decision["choice"]:
                counts["recommended"] += 1
    await _append(session, tally)


async def _append(session: AsyncSession, tally: Tally) -> None:
    if tally:
        entries = [(*place, dict(counts)) for place, counts in tally.items()]
        row = {"id": new_id(entries[0][2]), "entries": jsontext.dumps(entries)}
        await (await session.connection()).execute(_APPEND, row)


async def fold_tallies(db: Database) -> None:
    """Brings the totals up to date. Any number of workers may do so at once."""
    async with db.read() as session:
        waiting = list(await session.scalars(sa.select(TallyRow.id).order_by(TallyRow.id)))
    for first in range(0, len(waiting), _TALLIES_AT_ONCE):
        take = sa.delete(TallyRow).where(TallyRow.id.in_(waiting[first : first + _TALLIES_AT_ONCE]))
        async with db.transaction() as session:
            connection = await session.connection()
            added: dict[tuple[str, int, int, str], Counter[str]] = defaultdict(Counter)
            for entries in await connection.scalars(take.returning(TallyRow.entries)):
                for key, version, hour, counts in jsontext.decode(entries):
                    added[key, HOUR, hour, version].update(counts)
            for (key, _, hour, version), counts in list(added.items()):
                for span in SPANS[:-1]:
                    added[key, span, hour // span * span, version].update(counts)
                added[key, ALL_TIME, 0, version].update(counts)
            if added:
                await _add(db, session, added)


async def _add(db: Database, session: AsyncSession, added: Mapping[Any, Counter[str]]) -> None:
    names = [column.name for column in TotalRow.__table__.primary_key]
    # An update that changes nothing locks and returns each row: in one order, so that workers cannot deadlock.
    lock = db.dialect.insert(TotalRow).on_conflict_do_update(
        index_elements=names, set_={"span": TotalRow.span}
    )
    connection = await session.connection()
    rows = await connection.execute(
        lock.returning(*TotalRow.__table__.columns),
        [dict(zip(names, place, strict=True), counts={}) for place in sorted(added)],
    )
    updates = [
        {f"its_{name}": value for name, value in zip(names, place, strict=True)}
        | {"counts": _merged(counts, added[tuple(place)])}
        for *place, counts in rows
    ]
    await connection.execute(_STORE, updates)


def _merged(stored: dict[str, int], added: Counter[str]) -> dict[str, int]:
    added.update(stored)
    # Callers can make up any number of argument names.
    wrong = [name for name, _ in added.most_common() if name.startswith("wrong:")]
    for name in wrong[_MAX_WRONG_ARGUMENTS:]:
        del added[name]
    return dict(added)
