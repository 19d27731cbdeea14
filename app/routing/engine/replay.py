"""Ranks golden cases with and without a new version."""

from typing import NamedTuple

from app.routing.engine.index import Vectors
from app.routing.engine.library import Library, Version
from app.routing.engine.ranking import Match, Request

CONTENTION = 0.8
"""Below this share of the best score, a skill has no say in a request."""


class Outcome(NamedTuple):
    """The best two skills for a request."""

    before: list[Match]
    after: list[Match]


def replay(
    library: Library, requests: list[Request], old: Version | None, new: Version, vectors: Vectors | None
) -> dict[int, Outcome]:
    """The outcomes, by position, of the requests in which either version contends.

    What moves in the others, as words grow a little more common, is a tie between other skills.
    """
    earlier = library.candidate(old)
    after: dict[int, list[Match]] = {}
    with library.trying(new, vectors):
        versions = list(filter(None, (earlier, library.candidate(new))))
        for number, scores in enumerate(library.score(requests)):
            if ceiling := max(map(scores.ceiling, versions)):
                best = scores.top(library.current, 2)
                if not best or ceiling >= CONTENTION * best[0].score:
                    after[number] = best
    with library.current.trying(new.manifest.key, earlier):
        scored = library.score([requests[number] for number in after])
        return {
            number: Outcome(scores.top(library.current, 2), after[number])
            for number, scores in zip(after, scored, strict=True)
        }
