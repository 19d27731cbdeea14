"""The roll-ups. A batch commits its tally with its records, and tallies are folded into totals later."""

import asyncio
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from app import jsontext
from app.calls.record import EXECUTOR_FAULTS, CallRecord
from app.calls.usage import REAL_TRAFFIC
from app.db.batching import batched
from app.db.database import Database
from app.db.tables.insight import TallyRow, TotalRow
from app.ids import new_id
from app.manifest.fields import skill_key

HOUR, DAY, ALL_TIME = 3600, 86_400, 0
SPANS = (DAY, 4 * HOUR, HOUR)
"""Longest first. The middle one keeps the ragged ends of a period to a few rows."""
BUCKETS_PER_DOUBLING = 8
_REACHED_EXECUTOR = EXECUTOR_FAULTS | {"ok", "executor_rejected"}
_MAX_WRONG_ARGUMENTS = 50
_TALLIES_AT_ONCE = 1000
_SKILLS_AT_ONCE = 20
_is_plain_name = re.compile(r"[\w.-]{1,64}").fullmatch

Counts = dict[str, int]
Tally = defaultdict[tuple[str, str, int], defaultdict[str, int]]
"""By key, version and hour. A count is named `code:ok`, `latency:BUCKET`, `wrong:ARGUMENT`, or by one word."""

_APPEND = sa.insert(TallyRow)
_STORE = sa.update(TotalRow).where(
    *(column == sa.bindparam(f"its_{column.name}") for column in TotalRow.__table__.primary_key)
)


def _hour(at: float) -> int:
    return int(at // HOUR) * HOUR


async def count_calls(session: AsyncSession, records: Iterable[CallRecord]) -> None:
    tally: Tally = defaultdict(partial(defaultdict, int))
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


def _count_details(counts: defaultdict[str, int], code: str, details: dict[str, Any]) -> None:
    if tokens := details.get("tokens"):
        counts["tokens"] += sum(tokens.values())
    if code == "invalid_arguments":
        names = {fault["pointer"][1:].partition("/")[0] for fault in details.get("errors", ())}
        for name in filter(_is_plain_name, names):
            counts[f"wrong:{name}"] += 1


async def count_decisions(session: AsyncSession, decisions: Iterable[Mapping[str, Any]]) -> None:
    """Takes rows of the table `decisions`."""
    tally: Tally = defaultdict(partial(defaultdict, int))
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
        entries = [(*place, counts) for place, counts in tally.items()]
        row = {"id": new_id(entries[0][2]), "entries": jsontext.dumps(entries)}
        await (await session.connection()).execute(_APPEND, row)


async def fold_tallies(db: Database) -> None:
    """Brings the totals up to date. Any number of workers may do so at once."""
    async with db.read() as session:
        waiting = list(await session.scalars(sa.select(TallyRow.id).order_by(TallyRow.id)))
    for ids in batched(waiting, _TALLIES_AT_ONCE):
        take = sa.delete(TallyRow).where(TallyRow.id.in_(ids))
        async with db.transaction() as session:
            connection = await session.connection()
            by_key: dict[str, dict[tuple[str, int], Counts]] = defaultdict(lambda: defaultdict(dict))
            for entries in await connection.scalars(take.returning(TallyRow.entries)):
                for key, version, hour, counts in jsontext.decode(entries):
                    _sum_into(by_key[key][version, hour], counts)
                await asyncio.sleep(0)
            # A few skills at a time, so that calls go on in between.
            keys = sorted(by_key)
            for some_keys in batched(keys, _SKILLS_AT_ONCE):
                added: dict[tuple[str, int, int, str], Counts] = defaultdict(dict)
                for key in some_keys:
                    for (version, hour), counts in by_key[key].items():
                        for span in SPANS:
                            _sum_into(added[key, span, hour // span * span, version], counts)
                        _sum_into(added[key, ALL_TIME, 0, version], counts)
                await _add(db, session, added)


def _sum_into(total: Counts, counts: Counts) -> None:
    for name, count in counts.items():
        total[name] = total.get(name, 0) + count


async def _add(db: Database, session: AsyncSession, added: Mapping[Any, Counts]) -> None:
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


def _merged(stored: Counts, added: Counts) -> Counts:
    _sum_into(stored, added)
    # Callers can make up any number of argument names.
    wrong = sorted((name for name in stored if name.startswith("wrong:")), key=stored.__getitem__)
    for name in wrong[:-_MAX_WRONG_ARGUMENTS]:
        del stored[name]
    return stored
