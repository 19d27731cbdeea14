"""The engine's entry point: the indexed versions, and which of them are current. Not thread-safe."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from skill_registry_server.manifest.model import Manifest
from skill_registry_server.search.engine.calibration import Calibration
from skill_registry_server.search.engine.candidates import Candidate, CandidateSet
from skill_registry_server.search.engine.factors import IndexedVersion, ranking_factors
from skill_registry_server.search.engine.ranking import EncodedQuery, Match, Scores, score
from skill_registry_server.search.engine.vectors import Vectors
from skill_registry_server.search.engine.version_index import IndexEntry, VersionIndex


class SkillVersions(NamedTuple):
    live: list[Manifest]
    current: IndexedVersion | None


class SearchIndex:
    def __init__(self) -> None:
        self.versions = VersionIndex()
        self.current = CandidateSet()
        self.calibration = Calibration()

    def update(self, skills: Mapping[str, SkillVersions]) -> list[IndexEntry]:
        """Reindex these skills, and return the versions that have no vector yet."""
        unembedded: list[IndexEntry] = []
        for key, (live, current) in skills.items():
            # After a failover, a version number can have different content.
            unchanged = [each for each in live if (old := self.versions.entry(each)) and old.manifest is each]
            self.versions.put(key, unchanged)
            unembedded += [entry for entry in self.versions.put(key, live) if not entry.has_vector]
            self.current.put(key, self.candidate(current))
            release_gil()
        return unembedded

    def set_vectors(self, entries: list[IndexEntry], vectors: Vectors) -> None:
        for entry in entries:
            self.versions.set_vectors(entry, vectors)

    def candidate(self, version: IndexedVersion | None) -> Candidate | None:
        if version is None or (entry := self.versions.entry(version.manifest)) is None:
            return None
        return Candidate(entry, tuple(ranking_factors(version)))

    def score(self, queries: list[EncodedQuery], candidates: CandidateSet | None = None) -> list[Scores]:
        """Score the queries against `candidates`, by default the current versions of all skills."""
        return score(self.versions, self.calibration, candidates or self.current, queries)

    def top(self, queries: list[EncodedQuery], k: int) -> list[list[Match]]:
        return [scores.top(k) for scores in self.score(queries)]

    @contextmanager
    def preview(self, version: IndexedVersion, vectors: Vectors | None) -> Iterator[None]:
        """Make this its skill's current version for the length of the block."""
        manifest = version.manifest
        with (
            self.versions.preview(manifest, vectors),
            self.current.preview(manifest.key, self.candidate(version)),
        ):
            yield


def release_gil() -> None:
    """Let the event loop's thread run, which would otherwise wait 5 ms for the GIL each time."""
    time.sleep(0)
