"""Runs golden cases and collision checks on the whole catalog, in slices, so that searches go on."""

import asyncio
from collections.abc import Sequence
from functools import partial

from skill_registry_server.catalog.entries import Release
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.search.engine import documents
from skill_registry_server.search.engine.overlaps import Overlaps, find_overlaps
from skill_registry_server.search.engine.ranking import EncodedQuery, Match
from skill_registry_server.search.engine.replay import RankChange, replay
from skill_registry_server.search.engine.search_index import IndexedVersion, SearchIndex
from skill_registry_server.search.engine.vectors import Vectors
from skill_registry_server.search.indexer import Indexer, version_of

_CASES_AT_ONCE = 50
_SKILLS_AT_ONCE = 16
_NEIGHBOURS = 5


class CaseRunner:
    def __init__(self, indexer: Indexer) -> None:
        self.indexer = indexer
        self._requests: dict[str, EncodedQuery] = {}
        self._embedded: set[str] = set()
        self._preparing = asyncio.Lock()

    async def prepare(self, queries: Sequence[str], hybrid: bool = True) -> list[EncodedQuery] | None:
        """Reads and encodes each case once. None if the vectors cannot be had."""
        async with self._preparing:
            known = self._embedded if hybrid else self._requests
            new = list({query for query in queries if query not in known})
            for start in range(0, len(new), _CASES_AT_ONCE):
                requests = await self.indexer.run(partial(_read, new[start : start + _CASES_AT_ONCE]))
                if hybrid:
                    embeddings = self.indexer.embeddings
                    vectors = await embeddings.stored(text for each in requests for text in each.texts)
                    if vectors is None:
                        return None
                    requests = [each.with_vectors(vectors, embeddings.calibration) for each in requests]
                    self._embedded.update(each.texts[0] for each in requests)
                self._requests.update((each.texts[0], each) for each in requests)
            found = [self._requests[query] for query in queries]
        return found if hybrid else [EncodedQuery(each.texts, each.terms) for each in found]

    async def replay(
        self, queries: Sequence[str], old: Release | None, new: Manifest
    ) -> tuple[dict[int, RankChange], bool]:
        """The outcomes that the new version has a say in, and whether meaning was used."""
        vectors = await self._vectors([new]) if await self.indexer.settle() else None
        requests, hybrid = await self._requests_for(queries, vectors is not None)
        earlier = version_of(old) if old else None
        version = IndexedVersion(new, dormant=bool(old and old.skill.dormant))
        outcomes: dict[int, RankChange] = {}
        for start in range(0, len(requests), _CASES_AT_ONCE):
            some = requests[start : start + _CASES_AT_ONCE]
            done = await self.indexer.run(
                partial(replay, requests=some, old=earlier, new=version, vectors=vectors)
            )
            outcomes |= {start + number: outcome for number, outcome in done.items()}
        return outcomes, hybrid

    async def shortlists(self, queries: Sequence[str], k: int) -> tuple[list[list[Match]], bool]:
        requests, hybrid = await self._requests_for(queries, await self.indexer.settle())
        found: list[list[Match]] = []
        for start in range(0, len(requests), _CASES_AT_ONCE):
            some = requests[start : start + _CASES_AT_ONCE]
            found += await self.indexer.run(partial(SearchIndex.top, requests=some, k=k))
        return found, hybrid

    async def rivalries(self, manifests: list[Manifest]) -> tuple[Overlaps, bool]:
        """The rivals of these current versions, and whether meaning was used."""
        hybrid = await self.indexer.settle()
        found: Overlaps = {}
        for start in range(0, len(manifests), _SKILLS_AT_ONCE):
            some = manifests[start : start + _SKILLS_AT_ONCE]
            vectors = await self._vectors(some) if hybrid else None
            hybrid = vectors is not None
            found |= await self.indexer.run(partial(find_overlaps, manifests=some, vectors=vectors))
        return found, hybrid

    async def has_rival_in_words(self, new: Manifest) -> bool:
        """A quick look that encodes nothing."""
        found, _ = await self.indexer.run(partial(_rivals_with, new, None, [new], None))
        return bool(found[new.key])

    async def rivalries_with(self, new: Manifest) -> tuple[Overlaps, bool]:
        """The rivals that a version would have, and its neighbours' rivals with it there."""
        embeddings = self.indexer.embeddings
        own = None if await self.indexer.shortfall() else await embeddings.of_request(documents.texts(new))
        found, neighbours = await self.indexer.run(partial(_rivals_with, new, own, [new], own))
        if neighbours := [each for each in neighbours if documents.requests(each)][:_NEIGHBOURS]:
            theirs = None if own is None else await self._vectors(neighbours)
            found |= (await self.indexer.run(partial(_rivals_with, new, own, neighbours, theirs)))[0]
        return found, own is not None

    async def _vectors(self, manifests: list[Manifest]) -> Vectors | None:
        return await self.indexer.embeddings.stored(
            text for each in manifests for text in documents.texts(each)
        )

    async def _requests_for(self, queries: Sequence[str], hybrid: bool) -> tuple[list[EncodedQuery], bool]:
        if hybrid and (requests := await self.prepare(queries)) is not None:
            return requests, True
        return await self.prepare(queries, hybrid=False) or [], False


def _read(queries: list[str], _: SearchIndex) -> list[EncodedQuery]:
    return [EncodedQuery.read(query) for query in queries]


def _rivals_with(
    new: Manifest,
    own: Vectors | None,
    manifests: list[Manifest],
    vectors: Vectors | None,
    library: SearchIndex,
) -> tuple[Overlaps, list[Manifest]]:
    with library.trying(IndexedVersion(new), own):
        found = find_overlaps(library, manifests, vectors)
        return found, [library.current.by_key[key].entry.manifest for key in found.get(new.key, ())]
