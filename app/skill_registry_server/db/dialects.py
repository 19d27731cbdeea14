"""Everything that differs between Postgres and SQLite."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import nullcontext
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, create_async_engine

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import StartupError
from skill_registry_server.db.tables import Row

CHANNEL = "skill_registry"


def _engine(url: sa.URL, **options: Any) -> AsyncEngine:
    return create_async_engine(
        url,
        json_serializer=jsontext.dumps,
        json_deserializer=jsontext.decode,
        hide_parameters=True,
        # No overflow: such connections are opened and closed over and over under load.
        pool_size=10,
        max_overflow=0,
        pool_timeout=5,
        pool_use_lifo=True,
        **options,
    )


class Postgres:
    is_shared = True
    """Whether several workers can use the database."""
    epoch_seconds = sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)
    insert = staticmethod(postgresql.insert)
    write_lock = nullcontext()
    """Held around each write transaction."""

    def __init__(self, url: sa.URL, serving: bool) -> None:
        import psycopg

        from skill_registry_server.db.timeouts import Connector

        timeouts = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
        self._url = url.set(drivername="postgresql", query={**timeouts, **url.query})
        self.outage_errors: tuple[type[Exception], ...] = (psycopg.OperationalError, psycopg.InterfaceError)
        # Prepared statements do not survive a pooler in transaction mode.
        self.engine = _engine(
            self._url.set(drivername="postgresql+psycopg"),
            connect_args={"prepare_threshold": None, "client_encoding": "utf8"}
            | ({"async_creator_fn": Connector()} if serving else {}),
            use_native_hstore=False,
        )
        self.query_engine = self.engine.execution_options(isolation_level="AUTOCOMMIT")

    def is_among(self, column: sa.SQLColumnExpression[str], name: str) -> sa.ColumnElement[bool]:
        """`column IN` a JSON array that is bound as one parameter: far cheaper than one for each value."""
        values = sa.func.json_array_elements_text(sa.cast(sa.bindparam(name, type_=sa.Text), sa.JSON))
        return column == sa.any_(sa.func.array(sa.select(values).scalar_subquery()))

    def with_change_lock(self, sender: str) -> list[sa.ColumnElement[Any]]:
        """Expressions to run with the lock, to save round trips. The timeout frees the lock of a worker that froze."""
        return [
            sa.func.pg_notify(CHANNEL, sender),
            sa.func.set_config("idle_in_transaction_session_timeout", "15s", True),
        ]

    def lock_schema(self, connection: sa.Connection) -> None:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(CHANNEL))))

    def begin_snapshot(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    async def copy(
        self, session: AsyncSession, table: type[Row], columns: Sequence[str], rows: Sequence[Sequence[Any]]
    ) -> None:
        pooled = await (await session.connection()).get_raw_connection()
        connection: Any = pooled.driver_connection
        statement = f"COPY {table.__tablename__} ({', '.join(columns)}) FROM STDIN"
        async with connection.cursor() as cursor, cursor.copy(statement) as stream:
            for row in rows:
                await stream.write_row(row)

    async def notifications(self) -> AsyncIterator[str]:
        import psycopg

        address = self._url.render_as_string(hide_password=False)
        async with await psycopg.AsyncConnection.connect(address, autocommit=True) as connection:
            await connection.execute(f"LISTEN {CHANNEL}")
            async for notification in connection.notifies():
                yield notification.payload


class Sqlite:
    is_shared = False
    epoch_seconds = sa.cast((sa.func.julianday("now") - 2440587.5) * 86400, sa.Double)
    insert = staticmethod(sqlite.insert)

    def __init__(self, url: sa.URL, serving: bool) -> None:
        self.outage_errors: tuple[type[Exception], ...] = (sqlite3.OperationalError,)
        self.engine = _engine(url.set(drivername="sqlite+aiosqlite"), connect_args={"timeout": 15})
        # The driver begins no transaction for a query. Switching it to autocommit would leak if cancelled.
        self.query_engine = self.engine
        self.write_lock = asyncio.Lock()
        sa.event.listen(self.engine.sync_engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: Any, _: Any) -> None:
        for pragma in ("journal_mode = WAL", "foreign_keys = ON"):
            connection.cursor().execute(f"PRAGMA {pragma}")

    def is_among(self, column: sa.SQLColumnExpression[str], name: str) -> sa.ColumnElement[bool]:
        return column.in_(sa.select(sa.func.json_each(sa.bindparam(name)).table_valued("value")))

    def with_change_lock(self, sender: str) -> list[sa.ColumnElement[Any]]:
        return []

    def lock_schema(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def begin_snapshot(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    async def copy(
        self, session: AsyncSession, table: type[Row], columns: Sequence[str], rows: Sequence[Sequence[Any]]
    ) -> None:
        connection = await session.connection()
        await connection.execute(sa.insert(table), [dict(zip(columns, row, strict=True)) for row in rows])

    async def notifications(self) -> AsyncIterator[str]:
        """Never yields, since the only worker makes every change itself."""
        yield await asyncio.Future[str]()


_BY_SCHEME: dict[str, type[Postgres | Sqlite]] = {
    "postgres": Postgres,
    "postgresql": Postgres,
    "sqlite": Sqlite,
}


def dialect_for(url: str | sa.URL, serving: bool) -> Postgres | Sqlite:
    try:
        parsed = sa.make_url(url)
        kind = _BY_SCHEME[parsed.get_backend_name()]
    except (sa.exc.ArgumentError, KeyError, ValueError):
        raise StartupError(
            "SKILL_REGISTRY_DATABASE_URL must look like postgresql://user:password@host/database."
        ) from None
    return kind(parsed, serving)
