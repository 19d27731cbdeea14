"""Statements that are built once, and sent several at a time: what `Database.pipeline` takes and returns."""

from collections.abc import Awaitable, Sequence
from typing import Any, NamedTuple, Protocol

import sqlalchemy as sa

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import Unavailable

Rows = Sequence[Sequence[Any]]


class Query(NamedTuple):
    statement: sa.Executable
    """It is compiled on first use, so build it once."""
    parameters: dict[str, Any]


class Execute(Protocol):
    def __call__(self, *queries: Query | None, commit: bool = True) -> Awaitable[list[Rows]]:
        """Runs the queries in one round trip, and returns the rows of each. None is skipped, and has no rows."""


def for_rows(statement: sa.Executable, rows: Sequence[Any], **parameters: Any) -> Query | None:
    """The query of a statement that reads `rows` through `json_rows` or `is_among`, or None if there are none."""
    return Query(statement, {"rows": jsontext.dumps(rows), **parameters}) if rows else None


class LockTimeout(Unavailable):
    """Another transaction holds a row that this one needs. Nothing was committed."""

    def __init__(self) -> None:
        super().__init__("The database is busy. Try again shortly.", code="database_unavailable")
