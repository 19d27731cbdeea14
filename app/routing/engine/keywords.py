"""BM25 over rows that come and go one at a time."""

import math
from array import array
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from app.routing.engine.text import Terms

Floats = NDArray[np.float32]

SATURATION = 2.0
LENGTH_EFFECT = 0.75
HINT_WEIGHT = 0.4


class KeywordIndex:
    """A term's postings are one array of `row << 8 | count`, with counts in tenths.

    Rarity counts skills, not rows, so that a skill with many live versions does not cheapen its own words.
    """

    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}
        self._repeats: dict[str, int] = {}
        self._lengths: Floats = np.zeros(0, np.float32)
        self._damping: Floats | None = None
        self._skills = 0

    def add(self, rows: Mapping[int, Mapping[str, int]]) -> None:
        """Adds all the rows of one skill."""
        for row, counts in rows.items():
            if row >= len(self._lengths):
                self._lengths = np.pad(self._lengths, (0, row + 256 - len(self._lengths)))
            self._lengths[row] = sum(counts.values())
            for term, count in counts.items():
                if (postings := self._postings.get(term)) is None:
                    postings = self._postings[term] = array("I")
                postings.append(_posting(row, count))
        self._count(rows, 1)

    def remove(self, rows: Mapping[int, Mapping[str, int]]) -> None:
        """Takes back exactly what one `add` was given."""
        for row, counts in rows.items():
            self._lengths[row] = 0
            for term, count in counts.items():
                postings, posting = self._postings[term], _posting(row, count)
                # A version that was only tried is at the end.
                del postings[-1 if postings[-1] == posting else postings.index(posting)]
                if not postings:
                    del self._postings[term]
        self._count(rows, -1)

    def rarity(self, term: str) -> float:
        """1 for a term of one skill at most, falling toward 0, whatever the size of the catalog."""
        skills = len(self._postings.get(term, ())) - self._repeats.get(term, 0)
        ceiling = self._skills + 1
        return math.log(ceiling / (skills + 0.5)) / math.log(ceiling / 1.5) if skills > 1 else 1.0

    def scores(self, query: Terms, size: int) -> Floats:
        """The score of each of `size` rows; 0 for those that share only hints with the query."""
        words = [term for term in dict.fromkeys(query.words) if term in self._postings]
        if not words:
            return np.zeros(size, np.float32)
        hints = [term for term in dict.fromkeys(query.hints) if term in self._postings]
        lists = [self._postings[term] for term in (*words, *hints)]
        sizes = [len(postings) for postings in lists]
        weights = [*map(self.rarity, words), *(HINT_WEIGHT * self.rarity(term) for term in hints)]

        postings = np.frombuffer(b"".join(lists), np.uint32)
        rows, counts = (postings >> 8).astype(np.intp), (postings & 255).astype(np.float32)
        gains = np.array(weights, np.float32).repeat(sizes) * counts / (counts + self._dampings()[rows])
        on_subject = np.zeros(size, np.float32)
        on_subject[rows[: sum(sizes[: len(words)])]] = 1
        return np.multiply(np.bincount(rows, gains, size), on_subject, dtype=np.float32)

    def _dampings(self) -> Floats:
        if self._damping is None:
            relative = self._lengths * (np.count_nonzero(self._lengths) / self._lengths.sum())
            self._damping = (10 * SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * relative)).astype("f4")
        return self._damping

    def _count(self, rows: Mapping[int, Iterable[str]], step: int) -> None:
        self._damping = None
        self._skills += step * bool(rows)
        if len(rows) < 2:
            return
        seen: set[str] = set()
        for row_terms in rows.values():
            for term in seen.intersection(row_terms):
                if repeats := self._repeats.pop(term, 0) + step:
                    self._repeats[term] = repeats
            seen.update(row_terms)


def _posting(row: int, count: int) -> int:
    return row << 8 | min(count, 255)
