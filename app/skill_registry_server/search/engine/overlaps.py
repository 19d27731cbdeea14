"""Finds the skills that match each other's descriptions and examples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from skill_registry_server.manifest.model import Manifest
from skill_registry_server.search.engine import documents
from skill_registry_server.search.engine.ranking import EncodedQuery
from skill_registry_server.search.engine.search_index import SearchIndex, release_gil
from skill_registry_server.search.engine.text import terms
from skill_registry_server.search.engine.vectors import Vectors

MAX_OVERLAPS = 8
# Thresholds for another skill's score, as a share of the skill's own, which is high: these texts are indexed.
DESCRIPTION_COLLISION = 0.55
REQUEST_COLLISION = 0.8
MIN_OVERLAP = 0.4


@dataclass(slots=True)
class Overlap:
    """How well another skill matches a skill's description, and those sample requests that it is close on."""

    description: float = 0.0
    requests: dict[str, float] = field(default_factory=dict)

    @property
    def is_collision(self) -> bool:
        closest = max(self.requests.values(), default=0)
        return self.description >= DESCRIPTION_COLLISION or closest >= REQUEST_COLLISION


Overlaps = dict[str, dict[str, Overlap]]
"""By the key of a skill, then of the skill that overlaps it."""


def find_overlaps(index: SearchIndex, manifests: Sequence[Manifest], vectors: Vectors | None) -> Overlaps:
    queries = {manifest.key: _own_queries(index, manifest, vectors) for manifest in manifests}
    scored = iter(index.score([query for own in queries.values() for query in own]))
    overlaps: Overlaps = {key: {} for key in queries}
    for key, own in queries.items():
        for query in own:
            scores = {match.key: match.score for match in next(scored).top(MAX_OVERLAPS + 1)}
            own_score = scores.pop(key, min(scores.values(), default=0))
            for other, score in scores.items():
                if (share := min(score / own_score, 1)) >= MIN_OVERLAP:
                    overlap = overlaps[key].setdefault(other, Overlap())
                    if query is own[0]:
                        overlap.description = share
                    else:
                        overlap.requests[query.texts[0]] = share
        release_gil()
    return overlaps


def _own_queries(index: SearchIndex, manifest: Manifest, vectors: Vectors | None) -> list[EncodedQuery]:
    # The id's own words would favour the skill over an exact copy of it.
    description = terms(manifest.description[: documents.MAX_TEXT_CHARACTERS])
    queries = [EncodedQuery([documents.summary(manifest)], [description])]
    queries += [EncodedQuery([text], [terms(text)]) for text in documents.sample_requests(manifest)]
    return [query.with_vectors(vectors, index.calibration) for query in queries]
