"""The versions that one search may return: at most one of each skill."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import numpy as np

from skill_registry_server.search.engine.factors import Factor
from skill_registry_server.search.engine.vectors import Floats
from skill_registry_server.search.engine.version_index import IndexEntry


class Candidate(NamedTuple):
    entry: IndexEntry
    factors: tuple[Factor, ...]

    @property
    def multiplier(self) -> float:
        return math.prod(value for _, value in self.factors)


class CandidateSet:
    def __init__(self) -> None:
        self.by_key: dict[str, Candidate] = {}
        self.by_row: dict[int, Candidate] = {}
        self._multipliers: Floats = np.zeros(0, np.float32)

    @classmethod
    def among(cls, by_row: dict[int, Candidate], multipliers: Floats) -> Self:
        """Those of some shared candidates whose multiplier is not 0. It is only for scoring."""
        candidates = cls()
        candidates.by_row, candidates._multipliers = by_row, multipliers
        return candidates

    def multipliers(self, size: int) -> Floats:
        """The product of each row's ranking factors; 0 for the rows that are not candidates."""
        if len(self._multipliers) < size:
            self._multipliers = np.pad(self._multipliers, (0, size + 256 - len(self._multipliers)))
        return self._multipliers[:size]

    def put(self, key: str, candidate: Candidate | None) -> None:
        """Set a skill's candidate, or remove it with None."""
        if old := self.by_key.pop(key, None):
            del self.by_row[old.entry.row]
            self._multipliers[old.entry.row] = 0
        if candidate:
            row = candidate.entry.row
            self.by_key[key] = self.by_row[row] = candidate
            self.multipliers(row + 1)[row] = candidate.multiplier

    @contextmanager
    def preview(self, key: str, candidate: Candidate | None) -> Iterator[None]:
        """Replace a skill's candidate for the length of the block."""
        old = self.by_key.get(key)
        self.put(key, candidate)
        try:
            yield
        finally:
            self.put(key, old)
