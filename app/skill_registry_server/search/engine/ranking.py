"""Scoring the skills that a caller may use against one request."""

from bisect import insort
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skill_registry_server.search.engine import documents
from skill_registry_server.search.engine.calibration import Calibration
from skill_registry_server.search.engine.index import Exclusion, VersionIndex
from skill_registry_server.search.engine.selection import STANDING, Candidate, CandidateSet
from skill_registry_server.search.engine.text import Terms, content_words, sentences, stem, terms
from skill_registry_server.search.engine.vectors import Floats, Vectors

KEYWORD_WEIGHT = 0.3
# A request may ask for several things, so each sentence is scored too. Its scores are blended with the
# whole request's, then raised part of the way to them, so that its best skill ranks near the top.
SENTENCE_SHARE = 0.5
SENTENCE_LIFT = 0.6
# A sentence is a request of its own, not a remark, if a skill fits it this well, or better than the whole.
SENTENCE_FLOOR = 0.5
# With meaning: what the best skill must score for there to be a match, and what the others must.
BEST_FLOOR = 0.2
FLOOR = 0.1
# Keywords of this much for each word of a request make a match too, as for a name that the model does not know.
KEYWORDS_A_WORD = 0.06
# How many more than k are looked at, when scores tie or exclusions lower them.
SPARE_CANDIDATES = 30


@dataclass(slots=True)
class EncodedQuery:
    """`texts` is the whole request, then its sentences. Without `vectors` it is ranked by keywords."""

    texts: list[str]
    terms: list[Terms]
    vectors: Floats | None = None
    understood: float = 0.0
    """The share of it that the vectors stand for. Meaning counts for that much."""

    @classmethod
    def read(cls, text: str) -> Self:
        texts = [text, *sentences(text)]
        return cls(texts, [terms(part) for part in texts])

    def whole(self) -> "EncodedQuery":
        """Without its sentences."""
        vectors = None if self.vectors is None else self.vectors[:1]
        return EncodedQuery(self.texts[:1], self.terms[:1], vectors, self.understood)

    def with_vectors(self, vectors: Vectors | None, calibration: Calibration) -> "EncodedQuery":
        if vectors is None or not (understood := calibration.understood(self.texts[0])):
            return EncodedQuery(self.texts, self.terms)
        return EncodedQuery(
            self.texts, self.terms, np.array([vectors[text] for text in self.texts]), understood
        )


@dataclass(slots=True)
class Match:
    candidate: Candidate
    score: float
    part: int
    meaning: float
    keywords: float
    penalty: float = 0.0
    exclusion: str | None = None

    @property
    def key(self) -> str:
        return self.candidate.entry.key


@dataclass(slots=True)
class Scores:
    """One request against every row. `meaning` and `keywords` have a line for each of the request's texts."""

    calibration: Calibration
    selection: CandidateSet
    request: EncodedQuery
    meaning: Floats | None
    keywords: Floats

    def top(self, k: int) -> list[Match]:
        """The best `k`, or none if nothing matches."""
        selection = self.selection
        if not selection.candidates:
            return []
        factors = selection.factors(self.keywords.shape[1])
        parts = (self.keywords if self.meaning is None else self.keywords + self.meaning) * factors
        best_floor, floor = BEST_FLOOR * self.request.understood, FLOOR * self.request.understood
        if len(parts) > 1:
            parts = _lift_sentences(parts, self.request.understood)
        totals = parts.max(axis=0) if len(parts) > 1 else parts[0]
        matches: list[Match] = []
        for _ in range(k + SPARE_CANDIDATES):
            row = int(totals.argmax())
            score = float(totals[row])
            # An exclusion only lowers a score, so nothing further down can pass the k-th.
            if score <= floor or (len(matches) >= k and score < matches[k - 1].score):
                break
            match = self._match(selection.candidates[row], int(parts[:, row].argmax()), score)
            totals[row] = 0
            if match.score > floor:
                insort(matches, match, key=lambda match: (-match.score, match.key))
        return matches[:k] if matches and self._is_convincing(matches[0], best_floor) else []

    def _is_convincing(self, best: Match, floor: float) -> bool:
        if self.request.vectors is not None and not best.keywords:
            floor = max(
                floor, self.calibration.nonsense(self.request.vectors[best.part]) * self.request.understood
            )
        words = len(set(self.request.terms[0].words))
        return best.score > floor or best.keywords > KEYWORDS_A_WORD * words

    def _match(self, candidate: Candidate, part: int, score: float) -> Match:
        row = candidate.entry.row
        meaning = 0.0 if self.meaning is None else float(self.meaning[part, row])
        match = Match(candidate, score, part, meaning, float(self.keywords[part, row]))
        for exclusion in candidate.entry.exclusions:
            if (penalty := self._against(exclusion, match)) > match.penalty:
                match.penalty, match.exclusion = penalty, exclusion.text
        match.score -= match.penalty
        return match

    def _against(self, exclusion: Exclusion, match: Match) -> float:
        """An exclusion is near its skill's subject, so only what it adds to that subject counts in full."""
        shared = exclusion.words.intersection(self.request.terms[match.part].words)
        foreign = len(shared & exclusion.foreign)
        share = 0.3 * min(foreign, 2) + 0.3 * (len(shared) / len(exclusion.words)) ** 3 if shared else 0.0
        penalty = share * match.keywords
        if self.meaning is not None and self.request.vectors is not None and exclusion.vector is not None:
            likeness = float(self.calibration.meaning(self.request.vectors[match.part] @ exclusion.vector))
            penalty += 2 * max(0.0, likeness - max(match.meaning, 0.3))
        return penalty


def _lift_sentences(parts: Floats, understood: float) -> Floats:
    whole, own = parts[0], parts[1:]
    best = own.max(axis=1, keepdims=True)
    is_request = best > max(min(SENTENCE_FLOOR * understood, whole.max()), BEST_FLOOR * understood)
    blended = SENTENCE_SHARE * own + (1 - SENTENCE_SHARE) * whole
    lift = SENTENCE_LIFT * np.maximum(whole.max() - blended.max(axis=1, keepdims=True), 0)
    return np.vstack([whole, (blended + lift) * (is_request & (own > FLOOR * understood))], dtype=np.float32)


def score(
    index: VersionIndex, calibration: Calibration, selection: CandidateSet, requests: list[EncodedQuery]
) -> list[Scores]:
    """Scores many requests with one matrix product."""
    factors = selection.factors(index.size)
    keywords = index.keywords.scores([part for each in requests for part in each.terms], np.sign(factors))
    keywords *= KEYWORD_WEIGHT
    embedded = [request.vectors for request in requests if request.vectors is not None]
    meanings = calibration.meaning(index.cosines(np.concatenate(embedded))) if embedded else np.zeros(0, "f4")
    scored = []
    for request in requests:
        parts, meaning = len(request.texts), None
        if request.vectors is not None:
            meaning, meanings = meanings[:parts], meanings[parts:]
            meaning *= request.understood
        scored.append(Scores(calibration, selection, request, meaning, keywords[:parts]))
        keywords = keywords[parts:]
    return scored


def explain(request: EncodedQuery, match: Match) -> dict[str, Any]:
    text = request.texts[match.part]
    own = documents.term_counts(match.candidate.entry.manifest)
    spellings = {stem(word): word for word in content_words(text)}
    shared = [spellings.get(word, word) for word in request.terms[match.part].words if word in own]
    return {
        "meaning": round(match.meaning, 4),
        "keywords": round(match.keywords, 4),
        "matched": list(dict.fromkeys(shared)),
        "sentence": text if match.part else None,
        "factors": {name: STANDING[name] for name in match.candidate.standing},
        "penalty": round(match.penalty, 4),
        "when_not_to_use": match.exclusion,
    }
