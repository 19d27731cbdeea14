"""The rows that one search may return: at most one version of each skill."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from skill_registry_server.search.engine.index import IndexEntry
from skill_registry_server.search.engine.vectors import Floats

STANDING = {"vertical": 1.04, "general": 0.96, "deprecated": 0.88, "dormant": 0.75}


class Candidate(NamedTuple):
    """A version on offer, with the names of what raises or lowers its score, from `STANDING`."""

    entry: IndexEntry
    standing: tuple[str, ...]


class CandidateSet:
    def __init__(self) -> None:
        self.by_key: dict[str, Candidate] = {}
        self.candidates: dict[int, Candidate] = {}
        self._factors: Floats = np.zeros(0, np.float32)

    def factors(self, size: int) -> Floats:
        """What to multiply each row's score by: 0 for those not selected."""
        if len(self._factors) < size:
            self._factors = np.pad(self._factors, (0, size + 256 - len(self._factors)))
        return self._factors[:size]

    def put(self, key: str, candidate: Candidate | None) -> None:
        if old := self.by_key.pop(key, None):
            del self.candidates[old.entry.row]
            self._factors[old.entry.row] = 0
        if candidate:
            row = candidate.entry.row
            self.by_key[key] = self.candidates[row] = candidate
            self.factors(row + 1)[row] = math.prod(map(STANDING.__getitem__, candidate.standing))

    @contextmanager
    def trying(self, key: str, candidate: Candidate | None) -> Iterator[None]:
        old = self.by_key.get(key)
        self.put(key, candidate)
        try:
            yield
        finally:
            self.put(key, old)
