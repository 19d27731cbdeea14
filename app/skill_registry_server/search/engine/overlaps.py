"""Which skills answer to each other's descriptions and examples."""

from dataclasses import dataclass, field

from skill_registry_server.manifest.model import Manifest
from skill_registry_server.search.engine import documents
from skill_registry_server.search.engine.ranking import EncodedQuery
from skill_registry_server.search.engine.search_index import SearchIndex, let_calls_through
from skill_registry_server.search.engine.text import terms
from skill_registry_server.search.engine.vectors import Vectors

RIVALS = 8
# Each is a rival's score as a share of the skill's own, which is high since these very texts are indexed.
ALIKE = 0.55
CONTESTED = 0.8
CLOSE = 0.4


@dataclass(slots=True)
class Overlap:
    """How well a rival answers to a skill's description, and to the requests that it comes close on."""

    description: float = 0.0
    requests: dict[str, float] = field(default_factory=dict)

    @property
    def is_collision(self) -> bool:
        return self.description >= ALIKE or any(share >= CONTESTED for share in self.requests.values())


Overlaps = dict[str, dict[str, Overlap]]
"""By the key of a skill, then of its rival."""


def find_overlaps(library: SearchIndex, manifests: list[Manifest], vectors: Vectors | None) -> Overlaps:
    probes = {manifest.key: _probes(library, manifest, vectors) for manifest in manifests}
    scored = iter(library.score([probe for own in probes.values() for probe in own]))
    found: Overlaps = {key: {} for key in probes}
    for key, own in probes.items():
        for probe in own:
            scores = {match.key: match.score for match in next(scored).top(RIVALS + 1)}
            own_score = scores.pop(key, min(scores.values(), default=0))
            for rival, score in scores.items():
                if (share := min(score / own_score, 1)) >= CLOSE:
                    rivalry = found[key].setdefault(rival, Overlap())
                    if probe is own[0]:
                        rivalry.description = share
                    else:
                        rivalry.requests[probe.texts[0]] = share
        let_calls_through()
    return found


def _probes(library: SearchIndex, manifest: Manifest, vectors: Vectors | None) -> list[EncodedQuery]:
    # The id's own words would favour the skill over an exact copy of it.
    description = terms(manifest.description[: documents.MAX_TEXT_CHARACTERS])
    probes = [EncodedQuery([documents.summary(manifest)], [description])]
    probes += [EncodedQuery([text], [terms(text)]) for text in documents.requests(manifest)]
    return [probe.with_vectors(vectors, library.calibration) for probe in probes]
