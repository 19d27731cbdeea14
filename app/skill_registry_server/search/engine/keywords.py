"""BM25 over rows that come and go one at a time."""

import math
from array import array
from collections.abc import Mapping

import numpy as np

from skill_registry_server.search.engine.text import Terms
from skill_registry_server.search.engine.vectors import Floats

SATURATION = 1.5
LENGTH_EFFECT = 0.6
HINT_WEIGHT = 0.4


class KeywordIndex:
    """A term's postings are one array of `row << 8 | count`, with counts in tenths."""

    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}
        self._lengths: Floats = np.zeros(0, np.float32)

    def add(self, row: int, counts: Mapping[str, int]) -> None:
        if row >= len(self._lengths):
            self._lengths = np.pad(self._lengths, (0, row + 256 - len(self._lengths)))
        self._lengths[row] = sum(counts.values())
        for term, count in counts.items():
            if (postings := self._postings.get(term)) is None:
                postings = self._postings[term] = array("I")
            postings.append(_posting(row, count))

    def remove(self, row: int, counts: Mapping[str, int]) -> None:
        """Takes back exactly what `add` was given."""
        for term, count in counts.items():
            postings, posting = self._postings[term], _posting(row, count)
            # A version that was only tried is at the end.
            del postings[-1 if postings[-1] == posting else postings.index(posting)]
            if not postings:
                del self._postings[term]

    def scores(self, queries: list[Terms], counted: Floats) -> Floats:
        """A line for each query, with a score for each row; 0 for those that share only hints with it.

        `counted` is 1 for the rows that rarity and the usual length are taken from, and 0 for the rest,
        so that no score tells of a skill that the caller may not use.
        """
        lines = np.zeros((len(queries), len(counted)), np.float32)
        if not (skills := np.count_nonzero(counted)):
            return lines
        lengths = self._lengths[: len(counted)]
        relative = lengths * np.float32(skills / max(float(lengths @ counted), 1))
        dampings = 10 * SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * relative)
        for line, query in zip(lines, queries, strict=True):
            words, hints = self._lists(query.words), self._lists(query.hints)
            if not words:
                continue
            sizes = np.array([len(postings) for postings in (*words, *hints)])
            ends = sizes.cumsum()
            postings = np.frombuffer(b"".join([*words, *hints]), np.uint32)
            rows, counts = (postings >> 8).astype(np.intp), (postings & 255).astype(np.float32)
            weights = _rarity(np.add.reduceat(counted[rows], ends - sizes), int(skills))
            weights[len(words) :] *= HINT_WEIGHT
            line[rows[: ends[len(words) - 1]]] = 1
            line *= np.bincount(rows, weights.repeat(sizes) * counts / (counts + dampings[rows]), len(line))
        return lines

    def _lists(self, terms: list[str]) -> list["array[int]"]:
        return [*filter(None, map(self._postings.get, dict.fromkeys(terms)))]


def _rarity(holders: Floats, skills: int) -> Floats:
    """1 for a term of one skill at most, falling toward 0, whatever the size of the catalog."""
    rarity: Floats = np.log((skills + 1) / (np.maximum(holders, 1) + 0.5), dtype=np.float32)
    return rarity / math.log((skills + 1) / 1.5)


def _posting(row: int, count: int) -> int:
    return row << 8 | min(count, 255)
