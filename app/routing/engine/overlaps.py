"""Which skills answer to each other's descriptions and examples."""

from dataclasses import dataclass, field

from app.manifest.model import Manifest
from app.routing.engine import documents
from app.routing.engine.index import Vectors
from app.routing.engine.library import Library, let_calls_through
from app.routing.engine.ranking import Request
from app.routing.engine.text import terms

RIVALS = 8
# Each is a rival's score as a share of the skill's own, which is high since these very texts are indexed.
ALIKE = 0.55
CONTESTED = 0.8
CLOSE = 0.4


@dataclass(slots=True)
class Rivalry:
    """How well a rival answers to a skill's description, and to the requests that it comes close on."""

    description: float = 0.0
    requests: dict[str, float] = field(default_factory=dict)

    @property
    def is_collision(self) -> bool:
        return self.description >= ALIKE or any(share >= CONTESTED for share in self.requests.values())


def rivals(library: Library, manifests: list[Manifest], vectors: Vectors | None) -> list[dict[str, Rivalry]]:
    """For each of these current versions, its rivals by key."""
    probes = [_probes(library, manifest, vectors) for manifest in manifests]
    scored = iter(library.score([probe for own in probes for probe in own]))
    found: list[dict[str, Rivalry]] = []
    for manifest, own in zip(manifests, probes, strict=True):
        found.append({})
        for number, probe in enumerate(own):
            scores = {match.key: match.score for match in next(scored).top(library.current, RIVALS + 1)}
            own_score = scores.pop(manifest.key, min(scores.values(), default=0))
            for key, score in scores.items():
                if (share := min(score / own_score, 1)) >= CLOSE:
                    rivalry = found[-1].setdefault(key, Rivalry())
                    if number:
                        rivalry.requests[probe.texts[0]] = share
                    else:
                        rivalry.description = share
        let_calls_through()
    return found


def _probes(library: Library, manifest: Manifest, vectors: Vectors | None) -> list[Request]:
    # The id's own words would favour the skill over an exact copy of it.
    description = terms(manifest.description[: documents.MAX_TEXT_CHARACTERS])
    probes = [Request([documents.summary(manifest)], [description])]
    probes += [Request([text], [terms(text)]) for text in documents.requests(manifest)]
    return [probe.with_vectors(vectors, library.calibration) for probe in probes]
