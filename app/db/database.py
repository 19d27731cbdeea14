"""Sessions on the database, and the unit of work that every change goes through."""

import asyncio
import os
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker

from app.clock import Clock
from app.db.dialects import dialect_for
from app.db.tables.fleet import EventRow, RegistryRow
from app.errors import Unavailable

SYSTEM = "(registry)"
"""The actor of changes that nobody asked for. No principal can have this name."""

CATALOG_TOPICS = frozenset({"skill", "breaker", "principal", "team", "secret", "service"})
"""An event's type is `topic.what`. For these topics, workers reload the row that its subject names."""


def topic(event_type: str) -> str:
    return event_type.partition(".")[0]


@dataclass(slots=True)
class Change:
    """A transaction that holds the one lock. It commits only if it records an event."""

    session: AsyncSession
    actor: str
    now: datetime
    revision: int
    events: list[dict[str, Any]] = field(default_factory=list)

    def record(self, event_type: str, subject: str, team: str | None = None, /, **details: Any) -> int:
        self.revision += 1
        self.events.append(
            {
                "revision": self.revision,
                "at": self.now,
                "actor": self.actor,
                "type": event_type,
                "subject": subject,
                "team": team,
                "details": msgspec.to_builtins(details),
            }
        )
        return self.revision


async def _close(session: AsyncSession) -> None:
    """Even a cancelled task returns its connection before it ends, since shutdown closes the pool next."""
    closing = asyncio.create_task(session.close())
    try:
        await asyncio.shield(closing)
    except asyncio.CancelledError:
        await asyncio.wait([closing])
        raise


class Database:
    def __init__(self, url: str | sa.URL, clock: Clock, *, serving: bool = False) -> None:
        """While `serving`, no statement is waited for long. A migration or a backup takes what it needs."""
        self.dialect = dialect_for(url, serving)
        self.clock = clock
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        """Tells this worker from the others."""
        self.settle: Callable[[int], Awaitable[None]] | None = None
        """Set by the follower: waits until every worker has applied a revision."""

        engine = self.dialect.engine
        options: dict[str, Any] = {"expire_on_commit": False, "autoflush": False}
        self._transactions = async_sessionmaker(engine, **options)
        self._queries = async_sessionmaker(self.dialect.query_engine, **options)
        self._outages: tuple[type[Exception], ...] = (
            sa.exc.OperationalError,
            sa.exc.InterfaceError,
            sa.exc.TimeoutError,
            *self.dialect.outage_errors,
        )
        # Changes queue here rather than in the database, where each would hold a pooled connection.
        self._changing = asyncio.Lock()
        self._take_lock = (
            sa.update(RegistryRow)
            .values(revision=RegistryRow.revision + 1)
            .returning(RegistryRow.revision, *self.dialect.with_change_lock(self.name))
        )

    @asynccontextmanager
    async def _session(self, sessions: async_sessionmaker[AsyncSession]) -> AsyncIterator[AsyncSession]:
        session = sessions()
        try:
            try:
                yield session
            except self._outages:
                await session.invalidate()
                raise
            finally:
                await _close(session)
        except self._outages as error:
            raise Unavailable(
                "The database cannot be reached. Try again shortly.", code="database_unavailable"
            ) from error

    def read(self) -> AbstractAsyncContextManager[AsyncSession]:
        """A session for queries. Each statement stands alone."""
        return self._session(self._queries)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncSession]:
        """For bookkeeping that is no change and has no event. Never open one inside another."""
        async with self.dialect.writer(), self._session(self._transactions) as session:
            yield session
            await session.commit()

    @asynccontextmanager
    async def change(self, actor: str, *, wait: bool = True) -> AsyncIterator[Change]:
        """Commits a change with its events and, if it touches the catalog, waits for the workers."""
        async with self._changing, self.transaction() as session:
            connection = await session.connection()
            taken = (await connection.execute(self._take_lock)).scalar_one()
            change = Change(session, actor, self.clock.now(), taken - 1)
            yield change
            if not change.events:
                session.expunge_all()
                await session.rollback()
            else:
                await connection.execute(sa.insert(EventRow), change.events)
                if change.revision != taken:
                    await connection.execute(sa.update(RegistryRow).values(revision=change.revision))
        # A repeat records nothing, but waits too: the first attempt may not have reached everyone yet.
        topics = {topic(event["type"]) for event in change.events}
        if wait and self.settle and (not topics or topics & CATALOG_TOPICS):
            await self.settle(change.revision)

    async def close(self) -> None:
        await self.dialect.engine.dispose()
