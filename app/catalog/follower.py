"""Keeps a worker's catalog current, and makes a change wait until every worker has it."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from contextvars import ContextVar

import sqlalchemy as sa
import structlog

from app.access.keys import Keys
from app.background import Tasks, logged
from app.catalog.catalog import Catalog
from app.catalog.loading import Loader
from app.db.database import CATALOG_TOPICS, Database, topic
from app.db.tables.fleet import EventRow, RegistryRow, WorkerRow
from app.errors import Unavailable

POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 1
SILENT_SECONDS = 5
"""A worker that has been silent for this long is not waited for."""
SETTLE_SECONDS = 2
_BATCH = 2000
_EVENTS_AFTER = (
    sa.select(EventRow.revision, EventRow.type, EventRow.subject)
    .where(EventRow.revision > sa.bindparam("revision"))
    .order_by(EventRow.revision)
    .limit(_BATCH)
)

log = structlog.get_logger()
pending_workers: ContextVar[set[str]] = ContextVar("pending_workers")
"""A door sets this to an empty set, and finds in it the workers that the request's changes did not reach."""


class Follower:
    def __init__(self, db: Database, catalog: Catalog, keys: Keys, max_stale_seconds: float) -> None:
        self._db = db
        self._catalog = catalog
        self._loader = Loader(catalog, keys)
        self._max_stale_seconds = max_stale_seconds
        self._caught_up_at = self._reported_at = 0.0
        self._unreported = False
        self._catching_up = asyncio.Lock()
        self._wake = asyncio.Event()

    @property
    def seconds_behind(self) -> float:
        return time.monotonic() - self._caught_up_at

    @property
    def is_stale(self) -> bool:
        return self.seconds_behind > self._max_stale_seconds

    async def start(self, tasks: Tasks) -> None:
        # Reporting first means that no change can return unaware of this worker once it serves.
        await self._report()
        async with self._db.read() as session:
            self._catalog.revision = (await session.execute(sa.select(RegistryRow.revision))).scalar_one()
            await self._loader.load(session, dict.fromkeys(CATALOG_TOPICS))
        await self.catch_up()
        await self._report()
        self._db.settle = self._settle
        tasks.keep(self._poll())
        tasks.keep(self._listen())

    async def stop(self) -> None:
        with suppress(Unavailable):
            async with self._db.transaction() as session:
                await session.execute(sa.delete(WorkerRow).where(WorkerRow.id == self._db.name))

    async def catch_up(self) -> None:
        """Applies every event that was committed before this call. Concurrent callers share a query."""
        asked_at = time.monotonic()
        async with self._catching_up:
            while self._caught_up_at < asked_at:
                started_at = time.monotonic()
                if await self._apply_batch() < _BATCH:
                    self._caught_up_at = started_at

    async def _apply_batch(self) -> int:
        async with self._db.read() as session:
            connection = await session.connection()
            events = (await connection.execute(_EVENTS_AFTER, {"revision": self._catalog.revision})).all()
            changed: dict[str, set[str]] = defaultdict(set)
            for event in events:
                changed[topic(event.type)].add(event.subject)
            await self._loader.load(session, changed)
        if events:
            self._catalog.revision = events[-1].revision
            self._unreported = True
            if changed.keys() & CATALOG_TOPICS:
                self._catalog.announce()
        return len(events)

    async def _report(self) -> None:
        db = self._db
        self._unreported = False
        state = {"revision": self._catalog.revision, "heartbeat": db.dialect.epoch_seconds}
        upsert = db.dialect.insert(WorkerRow).values(id=self._db.name, **state)
        async with db.transaction() as session:
            if not db.dialect.is_shared and not self._reported_at:
                await session.execute(sa.delete(WorkerRow))
            await session.execute(upsert.on_conflict_do_update(index_elements=["id"], set_=state))
        self._reported_at = time.monotonic()

    async def _poll(self) -> None:
        """Polling is the truth: notifications are lost during a reconnect, and behind PgBouncer."""
        away = False
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._wake.wait()
            self._wake.clear()
            with logged("follower"):
                try:
                    await self.catch_up()
                    heartbeat_due = time.monotonic() - self._reported_at >= HEARTBEAT_SECONDS
                    if heartbeat_due or (self._unreported and self._db.dialect.is_shared):
                        await self._report()
                except Unavailable as error:
                    if not away:
                        log.error(
                            "the database is away; serving reads from memory", cause=str(error.__cause__)
                        )
                    away = True
                else:
                    if away:
                        log.info("the database is back")
                    away = False

    async def _listen(self) -> None:
        while True:
            with logged("listener"), suppress(*self._db.dialect.outage_errors):
                async for sender in self._db.dialect.notifications():
                    if sender != self._db.name:
                        self._wake.set()
            await asyncio.sleep(1)

    async def _settle(self, revision: int) -> None:
        """The change is committed, so trouble here is reported in `pending_workers`, not as a failure."""
        deadline = time.monotonic() + SETTLE_SECONDS
        pause = 0.002
        try:
            if self._catalog.revision < revision:
                await self.catch_up()
            while True:
                behind = await self._workers_behind(revision)
                if time.monotonic() >= deadline or all(age > SILENT_SECONDS for age in behind.values()):
                    break
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, 0.05)
        except Unavailable:
            behind = {"unknown": 0}
        pending_workers.get(set()).update(behind)

    async def _workers_behind(self, revision: int) -> dict[str, float]:
        """The seconds since each last reported. One that is silent for too long has stopped serving."""
        if not self._db.dialect.is_shared:
            return {}
        age = self._db.dialect.epoch_seconds - WorkerRow.heartbeat
        query = sa.select(WorkerRow.id, age).where(
            WorkerRow.id != self._db.name,
            WorkerRow.revision < revision,
            age <= self._max_stale_seconds + HEARTBEAT_SECONDS,
        )
        async with self._db.read() as session:
            return dict((await session.execute(query)).all())
