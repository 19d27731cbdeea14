"""Ranks golden cases with and without a new version."""

from typing import NamedTuple

from skill_registry_server.search.engine.index import IndexEntry
from skill_registry_server.search.engine.ranking import EncodedQuery, Match, Scores
from skill_registry_server.search.engine.search_index import IndexedVersion, SearchIndex
from skill_registry_server.search.engine.vectors import Vectors

CONTENTION = 0.8
"""Below this share of the best score, a skill has no say in a request."""


class RankChange(NamedTuple):
    """The best two skills for a request."""

    before: list[Match]
    after: list[Match]


def replay(
    library: SearchIndex,
    requests: list[EncodedQuery],
    old: IndexedVersion | None,
    new: IndexedVersion,
    vectors: Vectors | None,
) -> dict[int, RankChange]:
    """The outcomes, by position, of the requests in which either version contends.

    What moves in the others, as words grow a little more common, is a tie between other skills.
    """
    earlier = library.candidate(old)
    with library.trying(new, vectors):
        versions = [each.entry for each in (earlier, library.candidate(new)) if each]
        wholes = library.score([request.whole() for request in requests])
        contended = [n for n, whole in enumerate(wholes) if _contend(library, versions, requests[n], whole)]
        some = [requests[number] for number in contended]
        after = library.top(some, 2)
    with library.current.trying(new.manifest.key, earlier):
        before = library.top(some, 2)
    return dict(zip(contended, map(RankChange, before, after), strict=True))


def _contend(library: SearchIndex, versions: list[IndexEntry], request: EncodedQuery, whole: Scores) -> bool:
    """Judges by a ceiling, since scoring each sentence against every skill is most of a search's work."""
    ceiling = max(float(whole.keywords[0, entry.row]) for entry in versions)
    if request.vectors is not None:
        cosine = max((request.vectors @ library.index.vector(entry)).max() for entry in versions)
        ceiling += float(library.calibration.meaning(cosine)) * request.understood
    if not ceiling:
        return False
    best = whole.top(1)
    return not best or ceiling >= CONTENTION * best[0].score
