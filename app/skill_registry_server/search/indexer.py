"""Keeps the search engine in step with the catalog, and runs it on a thread of its own."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.entries import Release, Skill
from skill_registry_server.core.background import logged
from skill_registry_server.search.embeddings import Embeddings
from skill_registry_server.search.engine import documents
from skill_registry_server.search.engine.index import IndexEntry
from skill_registry_server.search.engine.ranking import EncodedQuery, explain
from skill_registry_server.search.engine.search_index import (
    IndexedVersion,
    SearchIndex,
    SkillVersions,
    let_calls_through,
)
from skill_registry_server.search.engine.selection import CandidateSet
from skill_registry_server.search.offer import Hit, SearchScope

Result = TypeVar("Result")
PATIENCE_SECONDS = 0.5
SETTLE_SECONDS = 10
_SKILLS_AT_ONCE = 32
_WORTH_WAITING_FOR = 100
"""Versions without a vector, for each second of patience."""


def version_of(release: Release) -> IndexedVersion:
    return IndexedVersion(release.manifest, release.deprecation is not None, release.skill.dormant)


def _versions(skill: Skill | None) -> SkillVersions:
    if skill is None:
        return SkillVersions([], None)
    live = [release for release in skill.releases if release.is_live]
    current = skill.current or next(iter(live), None)
    return SkillVersions([release.manifest for release in live], version_of(current) if current else None)


def _select(offer: SearchScope, library: SearchIndex) -> CandidateSet:
    """Applies an offer's filters, once, and fills in its skills and their rows."""
    rows = CandidateSet()
    for number, (key, access) in enumerate(offer.unfiltered.items(), 1):
        if offer.filters.admits(access):
            offer.skills[key] = access
            rows.put(key, library.candidate(version_of(access.release)))
            if access.release.manifest.tier == "core":
                offer.core.append(access)
        if number % 100 == 0:
            let_calls_through()
    offer.core.sort(key=lambda access: access.release.skill.key)
    offer.rows, offer.unfiltered = rows, {}
    return rows


class Indexer:
    def __init__(self, catalog: Catalog, embeddings: Embeddings) -> None:
        self.embeddings = embeddings
        self._skills = catalog.skills
        self._library = SearchIndex()
        self._thread = ThreadPoolExecutor(1, "search")
        self._stale = set(catalog.skills)
        self._updated: Future[None] | None = None
        self._lacking: deque[IndexEntry] = deque()
        self._wake = asyncio.Event()
        self._progress = asyncio.Event()
        self._wake.set()
        catalog.skills.listeners.append(self._note)

    async def run(self, work: Callable[[SearchIndex], Result]) -> Result:
        """Jobs run in order, so this one sees the catalog exactly as it is now."""
        self._send_changes()
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._library)

    async def read(self, text: str) -> tuple[EncodedQuery, str | None]:
        """A request ready to be ranked, and why it has no vectors if it lacks them."""
        request = EncodedQuery.read(text)
        shortfall = await self.shortfall()
        if shortfall or not self.embeddings.calibration.understood(text):
            return request, shortfall
        vectors = await self.embeddings.of_request(request.texts)
        return request.with_vectors(vectors, self.embeddings.calibration), self.embeddings.problem

    async def rank(self, request: EncodedQuery, offer: SearchScope, k: int, explained: bool) -> list[Hit]:
        def work(library: SearchIndex) -> list[Hit]:
            rows = offer.rows or _select(offer, library)
            return [
                Hit(
                    offer.skills[match.key],
                    round(match.score, 4),
                    explain(request, match) if explained else None,
                )
                for match in library.score([request], rows)[0].top(k)
            ]

        return await self.run(work)

    async def shortfall(self, patience: float = PATIENCE_SECONDS) -> str | None:
        """Why meaning cannot be used, if it cannot. Waits a little for vectors that are nearly there."""
        if not self.embeddings.problem:
            await self._catch_up()
        if 0 < len(self._lacking) <= _WORTH_WAITING_FOR * patience:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    while self._lacking and not self.embeddings.problem:
                        await self._progress.wait()
        return self.embeddings.problem or ("some skills still lack vectors" if self._lacking else None)

    async def settle(self) -> bool:
        """Whether meaning can be used, for a check that should rather wait for it than go without."""
        await self.embeddings.tried.wait()
        return not await self.shortfall(SETTLE_SECONDS)

    async def load_model(self) -> None:
        await self.embeddings.load()
        self._library.calibration = self.embeddings.calibration
        self._wake.set()

    async def follow(self) -> None:
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(1 if self._lacking else None):
                        await self._wake.wait()
                self._wake.clear()
                with logged("search index"):
                    await self._catch_up()
                    while self._lacking and not self.embeddings.problem:
                        await self._add_vectors()
        finally:
            self._thread.shutdown(wait=False, cancel_futures=True)

    def _note(self, keys: set[str]) -> None:
        self._stale |= keys
        self._wake.set()

    def _send_changes(self) -> None:
        if self._stale:
            changes = {key: _versions(self._skills.get(key)) for key in self._stale}
            self._stale = set()
            self._updated = self._thread.submit(self._update, changes)

    def _update(self, changes: dict[str, SkillVersions]) -> None:
        with logged("search index"):
            lacking = self._library.update(changes)
            if self.embeddings.is_wanted:
                self._lacking.extend(lacking)

    async def _catch_up(self) -> None:
        self._send_changes()
        if self._updated and not self._updated.done():
            await asyncio.shield(asyncio.wrap_future(self._updated))

    async def _add_vectors(self) -> None:
        entries = [self._lacking[number] for number in range(min(len(self._lacking), _SKILLS_AT_ONCE))]
        vectors = await self.embeddings.stored(
            text for entry in entries for text in documents.texts(entry.manifest)
        )
        if vectors is not None:
            await self.run(lambda library: library.set_vectors(entries, vectors))
            for _ in entries:
                self._lacking.popleft()
        self._progress.set()
        self._progress = asyncio.Event()
