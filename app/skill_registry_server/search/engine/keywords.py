"""A BM25 index whose rows are added and removed one at a time."""

import math
from array import array
from collections.abc import Mapping

import numpy as np

from skill_registry_server.search.engine.text import Terms
from skill_registry_server.search.engine.vectors import Floats

SATURATION = 1.5  # BM25's k1
LENGTH_EFFECT = 0.6  # BM25's b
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
        """Remove a row. `counts` must equal what `add` was given."""
        for term, count in counts.items():
            postings, posting = self._postings[term], _posting(row, count)
            # A version that was only previewed is at the end.
            del postings[-1 if postings[-1] == posting else postings.index(posting)]
            if not postings:
                del self._postings[term]

    def scores(self, queries: list[Terms], counted: Floats) -> Floats:
        """Score each query (first axis) against each row. A row that shares only hints with it gets 0.

        `counted` is 1 for the rows that IDF and the average length are computed from, and 0 for the rest,
        so that no score reveals a skill that the caller may not use.
        """
        scores = np.zeros((len(queries), len(counted)), np.float32)
        if not (skills := np.count_nonzero(counted)):
            return scores
        lengths = self._lengths[: len(counted)]
        relative = lengths * np.float32(skills / max(float(lengths @ counted), 1))
        dampings = 10 * SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * relative)
        for query_scores, query in zip(scores, queries, strict=True):
            words, hints = self._postings_of(query.words), self._postings_of(query.hints)
            if not words:
                continue
            sizes = np.array([len(postings) for postings in (*words, *hints)])
            ends = sizes.cumsum()
            postings = np.frombuffer(b"".join([*words, *hints]), np.uint32)
            rows, counts = (postings >> 8).astype(np.intp), (postings & 255).astype(np.float32)
            weights = _idf(np.add.reduceat(counted[rows], ends - sizes), int(skills))
            weights[len(words) :] *= HINT_WEIGHT
            query_scores[rows[: ends[len(words) - 1]]] = 1
            gains = weights.repeat(sizes) * counts / (counts + dampings[rows])
            query_scores *= np.bincount(rows, gains, len(counted))
        return scores

    def _postings_of(self, terms: list[str]) -> list["array[int]"]:
        return [*filter(None, map(self._postings.get, dict.fromkeys(terms)))]


def _idf(frequencies: Floats, skills: int) -> Floats:
    """Inverse document frequency, scaled to 1 for a term of one skill, whatever the size of the catalog."""
    idf: Floats = np.log((skills + 1) / (np.maximum(frequencies, 1) + 0.5), dtype=np.float32)
    return idf / math.log((skills + 1) / 1.5)


def _posting(row: int, count: int) -> int:
    return row << 8 | min(count, 255)
