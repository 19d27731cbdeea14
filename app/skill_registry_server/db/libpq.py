"""Sends several statements to Postgres in one round trip, with libpq's pipeline mode.

A round trip costs a busy worker a turn of its event loop, and sessions and cursors cost more than a whole call.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import errors, generators, pq
from psycopg.abc import PQGen
from psycopg.adapt import Transformer
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

from skill_registry_server.db.statements import LockTimeout, Query, Rows

_Message = tuple[bytes, list[bytes | None]]
_DIALECT = PGDialect_psycopg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
# Far below `deadlock_timeout`, so a batch that locks many rows gives way before Postgres picks a victim.
_LIMIT_LOCK_WAITS = b"SELECT set_config('lock_timeout', '50ms', true)"
_LOCK_ERRORS = (errors.LockNotAvailable.sqlstate, errors.DeadlockDetected.sqlstate)
_LIMIT_EXCEEDED = "54"


@lru_cache(maxsize=256)
def _compile(statement: Any) -> tuple[bytes, dict[str, Any]]:
    """The SQL, and its parameters in order, with their defaults."""
    compiled: sa.sql.compiler.SQLCompiler = statement.compile(dialect=_DIALECT)
    return str(compiled).encode(), {name: compiled.params[name] for name in compiled.positiontup or ()}


def _message(query: Query) -> _Message:
    sql, defaults = _compile(query.statement)
    values = (query.parameters.get(name, default) for name, default in defaults.items())
    return sql, [None if value is None else str(value).encode() for value in values]


async def execute(
    connection: psycopg.AsyncConnection[Any], lock_timeout: bool, *queries: Query | None, commit: bool = True
) -> list[Rows]:
    """See `Execute`. Statements that are sent together are one transaction, with or without BEGIN."""
    messages = [_message(query) for query in queries if query]
    before: list[_Message] = []
    if connection.pgconn.transaction_status != pq.TransactionStatus.IDLE:
        messages += [(b"COMMIT", [])] if commit else []
    elif messages:
        before += [] if commit else [(b"BEGIN", [])]
        before += [(_LIMIT_LOCK_WAITS, [])] if lock_timeout else []
    if not messages:
        return [[] for _ in queries]
    results = iter((await connection.wait(_exchange(connection.pgconn, before + messages)))[len(before) :])
    return [_rows(connection, next(results)) if query else [] for query in queries]


def _exchange(pgconn: pq.abc.PGconn, messages: list[_Message]) -> PQGen[list[pq.abc.PGresult]]:
    pgconn.enter_pipeline_mode()
    for sql, values in messages:
        pgconn.send_query_params(sql, values)
    pgconn.pipeline_sync()
    yield from generators.send(pgconn)
    results: list[pq.abc.PGresult] = []
    while not (results and results[-1].status == pq.ExecStatus.PIPELINE_SYNC):
        results += yield from generators.fetch_many(pgconn)
        if pgconn.status != pq.ConnStatus.OK:
            raise psycopg.OperationalError(pgconn.get_error_message())
    pgconn.exit_pipeline_mode()
    for result in results:
        if result.status == pq.ExecStatus.FATAL_ERROR:
            raise _error(result)
    return results


def _error(result: pq.abc.PGresult) -> Exception:
    """The error with its main message only, since the details quote the row."""
    error = errors.error_from_result(result)
    if error.sqlstate in _LOCK_ERRORS:
        return LockTimeout()
    # psycopg counts a value that is too large as an operational error, which would pass for an outage.
    kind = psycopg.DataError if (error.sqlstate or "").startswith(_LIMIT_EXCEEDED) else type(error)
    return kind(error.diag.message_primary or str(error))


def _rows(connection: psycopg.AsyncConnection[Any], result: pq.abc.PGresult) -> Rows:
    if not result.ntuples:
        return []
    transformer = Transformer(connection)
    transformer.set_pgresult(result)
    return transformer.load_rows(0, result.ntuples, _row)


def _row(values: Sequence[Any]) -> tuple[Any, ...]:
    # In the session's zone, a time in the hour that it repeats would equal no time in UTC.
    return tuple(value.astimezone(UTC) if isinstance(value, datetime) else value for value in values)
