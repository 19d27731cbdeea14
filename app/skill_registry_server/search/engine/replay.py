"""Ranks golden cases with and without a new version."""

from typing import NamedTuple

from skill_registry_server.search.engine.factors import IndexedVersion
from skill_registry_server.search.engine.ranking import EncodedQuery, Match, Scores
from skill_registry_server.search.engine.search_index import SearchIndex
from skill_registry_server.search.engine.vectors import Vectors
from skill_registry_server.search.engine.version_index import IndexEntry

CONTENTION = 0.8
"""Below this share of the best score, a skill cannot affect a query's result."""


class RankChange(NamedTuple):
    """The best two skills for a query."""

    before: list[Match]
    after: list[Match]


def replay(
    index: SearchIndex,
    queries: list[EncodedQuery],
    old: IndexedVersion | None,
    new: IndexedVersion,
    vectors: Vectors | None,
) -> dict[int, RankChange]:
    """Rank the queries that either version contends for, before and after. Results are keyed by position.

    In the other queries, only ties between other skills can move, as words grow a little more common.
    """
    earlier = index.candidate(old)
    with index.preview(new, vectors):
        versions = [each.entry for each in (earlier, index.candidate(new)) if each]
        wholes = index.score([query.without_sentences() for query in queries])
        contended = [n for n, whole in enumerate(wholes) if _any_contends(index, versions, queries[n], whole)]
        affected = [queries[number] for number in contended]
        after = index.top(affected, 2)
    with index.current.preview(new.manifest.key, earlier):
        before = index.top(affected, 2)
    return dict(zip(contended, map(RankChange, before, after), strict=True))


def _any_contends(index: SearchIndex, versions: list[IndexEntry], query: EncodedQuery, whole: Scores) -> bool:
    """Test an upper bound of the score, since scoring each sentence against every skill is slow."""
    ceiling = max(float(whole.keywords[0, entry.row]) for entry in versions)
    if query.vectors is not None:
        cosine = max((query.vectors @ index.versions.vector(entry)).max() for entry in versions)
        ceiling += float(index.calibration.meaning(cosine)) * query.coverage
    if not ceiling:
        return False
    best = whole.top(1)
    return not best or ceiling >= CONTENTION * best[0].score
