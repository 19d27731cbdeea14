"""The index, the catalog's current versions and the model's calibration, for use from one thread."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from skill_registry_server.manifest.model import Manifest
from skill_registry_server.search.engine import ranking
from skill_registry_server.search.engine.calibration import Calibration
from skill_registry_server.search.engine.index import IndexEntry, VersionIndex
from skill_registry_server.search.engine.selection import Candidate, CandidateSet
from skill_registry_server.search.engine.vectors import Vectors


class IndexedVersion(NamedTuple):
    manifest: Manifest
    deprecated: bool = False
    dormant: bool = False


class SkillVersions(NamedTuple):
    live: list[Manifest]
    current: IndexedVersion | None


class SearchIndex:
    def __init__(self) -> None:
        self.index = VersionIndex()
        self.current = CandidateSet()
        self.calibration = Calibration()

    def update(self, skills: Mapping[str, SkillVersions]) -> list[IndexEntry]:
        """Takes in these skills, and gives those of their versions that lack a vector."""
        lacking: list[IndexEntry] = []
        for key, (live, current) in skills.items():
            # After a failover, a version's number can stand for other content.
            same = [each for each in live if (old := self.index.entry(each)) and old.manifest is each]
            self.index.put(key, same)
            lacking += [entry for entry in self.index.put(key, live) if not entry.has_vector]
            self.current.put(key, self.candidate(current))
            let_calls_through()
        return lacking

    def set_vectors(self, entries: list[IndexEntry], vectors: Vectors) -> None:
        for entry in entries:
            self.index.set_vectors(entry, vectors)

    def candidate(self, version: IndexedVersion | None) -> Candidate | None:
        if version is None or (entry := self.index.entry(version.manifest)) is None:
            return None
        manifest, deprecated, dormant = version
        names = (manifest.specificity, "deprecated" if deprecated else None, "dormant" if dormant else None)
        return Candidate(entry, tuple(filter(None, names)))

    def score(
        self, requests: list[ranking.EncodedQuery], among: CandidateSet | None = None
    ) -> list[ranking.Scores]:
        """By default, among the current versions of all skills."""
        return ranking.score(self.index, self.calibration, among or self.current, requests)

    def top(self, requests: list[ranking.EncodedQuery], k: int) -> list[list[ranking.Match]]:
        return [scores.top(k) for scores in self.score(requests)]

    @contextmanager
    def trying(self, version: IndexedVersion, vectors: Vectors | None) -> Iterator[None]:
        """The library as it would be if this were its skill's current version."""
        manifest = version.manifest
        with self.index.trying(manifest, vectors), self.current.trying(manifest.key, self.candidate(version)):
            yield


def let_calls_through() -> None:
    """Hands the interpreter to the event loop, which would otherwise wait 5 ms for it each time."""
    time.sleep(0)
