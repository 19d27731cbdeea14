"""Finds a page of a log by an index, so that the cost does not grow with the log.

Asked for `WHERE caller = … ORDER BY id LIMIT …`, Postgres often walks the whole table in order of id, since it
expects the rows that match to be spread evenly.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import InstrumentedAttribute

from skill_registry_server.core import jsontext
from skill_registry_server.db.database import Database

Id = TypeVar("Id")
_Column = InstrumentedAttribute[Any]
Conditions = Sequence[sa.ColumnElement[bool] | sa.TextClause]
# For one transaction. Sorts that remain then look so costly that Postgres would compile the query.
_KEEP_INDEX_ORDER = sa.text("SELECT set_config('enable_sort', 'off', true), set_config('jit', 'off', true)")


class Indexed(NamedTuple):
    """A filter on a column that leads an index."""

    column: _Column
    values: Collection[str]
    partial: Conditions = ()
    """What else picks the index: the condition of a partial one, or a value for an earlier column."""


async def find_ids(
    db: Database,
    id: InstrumentedAttribute[Id],
    filters: Sequence[Indexed],
    *,
    limit: int,
    bounds: Conditions = (),
    others: Conditions = (),
    newest_first: bool = True,
) -> list[Id]:
    """The first ids that pass `filters`, `bounds` on the id, and `others`. It reads by the sparsest filter."""
    if not all(each.values for each in filters):
        return []
    if not filters:
        query = sa.select(id).where(*bounds, *others).order_by(id.desc() if newest_first else id)
        return list(await db.scalars(query.limit(limit)))
    async with db.transaction() if db.dialect.is_shared else db.read() as session:
        if db.dialect.is_shared:
            await session.execute(_KEEP_INDEX_ORDER)
        walk = _Walk(db, session, id, bounds, limit, newest_first)
        chosen = await walk.sparsest(filters)
        rest = [each.column.in_(each.values) for each in filters if each is not chosen]
        return await walk.ids(chosen, [*rest, *others])


@dataclass
class _Walk:
    db: Database
    session: AsyncSession
    id: _Column
    bounds: Conditions
    limit: int
    newest_first: bool

    async def sparsest(self, filters: Sequence[Indexed]) -> Indexed:
        """The filter whose own first page reaches furthest into the log."""
        if len(filters) == 1:
            return filters[0]
        reach = []
        for each in filters:
            if len(ids := await self.ids(each, ())) < self.limit:
                return each
            reach.append(ids[-1])
        return filters[reach.index(min(reach) if self.newest_first else max(reach))]

    async def ids(self, by: Indexed, conditions: Conditions) -> list[Any]:
        if len(by.values) > self.limit:
            # Only the values whose first rows would make a page can be on it.
            by = by._replace(values=[value for value, _ in await self._merge(by, conditions, 1)])
        return [id for _, id in await self._merge(by, conditions, self.limit)]

    async def _merge(self, by: Indexed, conditions: Conditions, each: int) -> Sequence[sa.Row[Any, Any]]:
        """Read the first rows of each value, and return the first of them all, as value and id."""
        direction = sa.desc if self.newest_first else sa.asc
        first = sa.select(self.id).where(*self.bounds, *by.partial, *conditions)
        first = first.order_by(direction(by.column), direction(self.id)).limit(each)
        for_each = _for_each_on_postgres if self.db.dialect.is_shared else _for_each_on_sqlite
        query = for_each(first, by.column, sa.literal(jsontext.dumps(list(by.values))))
        query = query.order_by(direction(query.selected_columns[1])).limit(self.limit)
        return (await self.session.execute(query)).all()


def _for_each_on_postgres(
    query: sa.Select[Any], column: _Column, array: sa.ColumnElement[str]
) -> sa.Select[Any, Any]:
    """Run a query of one column for each value of `column` in a JSON array. Select the value and the result."""
    values = sa.func.json_array_elements_text(sa.cast(array, sa.JSON)).table_valued("value")
    # Given a plain `=`, the planner drops the column from ORDER BY, and may then use another index.
    rows = query.where(column == sa.any_(postgresql.array([values.c.value]))).correlate(values).lateral()
    return sa.select(values.c.value, *rows.c).join_from(values, rows, sa.true())


def _for_each_on_sqlite(
    query: sa.Select[Any], column: _Column, array: sa.ColumnElement[str]
) -> sa.Select[Any, Any]:
    values = sa.func.json_each(array).table_valued("value")
    rows = column.table.alias()
    id = rows.c[query.selected_columns[0].name]
    is_found = id.in_(query.where(column == values.c.value).correlate(values))
    return sa.select(values.c.value, id).join_from(values, rows, is_found)


async def distinct_values(
    db: Database, column: InstrumentedAttribute[str], *conditions: sa.ColumnElement[bool]
) -> Sequence[str]:
    """The values of an indexed column, at the cost of one lookup for each."""
    least = sa.select(sa.func.min(column).label("value")).where(*conditions)
    found = least.cte(recursive=True)
    following = least.where(column > found.c.value).scalar_subquery()
    found = found.union_all(sa.select(following).where(found.c.value.is_not(None)))
    return await db.scalars(sa.select(found.c.value).where(found.c.value.is_not(None)))
