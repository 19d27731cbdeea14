"""The running parts of search in one worker. The engine, which is slow to import, starts in the background."""

import asyncio
import importlib
from typing import TYPE_CHECKING

from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.core.background import Tasks
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Database
from skill_registry_server.outbound.client import Outbound
from skill_registry_server.outbound.models import Chat
from skill_registry_server.search.decisions.log import DecisionLog
from skill_registry_server.search.golden.cache import Cases
from skill_registry_server.search.popularity import Popularity

if TYPE_CHECKING:
    from skill_registry_server.search.golden.runner import Guard
    from skill_registry_server.search.indexer import Finder


class Routing:
    def __init__(
        self, settings: Settings, db: Database, catalog: Catalog, outbound: Outbound, tasks: Tasks
    ) -> None:
        self.settings, self.db, self.catalog = settings, db, catalog
        self.chat = Chat(settings, outbound)
        self.decisions = DecisionLog(db, keep_text=settings.payload_days > 0)
        self.cases = Cases()
        self.popularity = Popularity(db)
        self._outbound, self._tasks = outbound, tasks
        self._guard: Guard | None = None

    def start(self) -> None:
        self._tasks.keep(self.decisions.run())
        self._tasks.keep(self._warm_up())

    async def finder(self) -> "Finder":
        return (await self.guard()).finder

    async def guard(self) -> "Guard":
        if self._guard is None:
            await asyncio.to_thread(importlib.import_module, "skill_registry_server.search.golden.runner")
            self._guard = self._guard or self._start_engine()
        return self._guard

    async def _warm_up(self) -> None:
        while not (self.settings.uses_embeddings or self.catalog.skills):
            await self.catalog.next_change(3600)
        await self.finder()

    def _start_engine(self) -> "Guard":
        from skill_registry_server.search.embeddings import Embeddings
        from skill_registry_server.search.golden.runner import Guard
        from skill_registry_server.search.indexer import Finder

        finder = Finder(self.catalog, Embeddings(self.settings, self.db, self._outbound))
        self._tasks.keep(finder.follow())
        if self.settings.uses_embeddings:
            self._tasks.keep(finder.load_model())
        return Guard(finder)
