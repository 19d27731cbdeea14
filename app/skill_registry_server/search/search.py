"""Searching what a caller may use right now."""

import math
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.catalog.listing import ListFilter, listed_json
from skill_registry_server.catalog.permission import Access
from skill_registry_server.core.errors import FieldError, NotFound, TooLarge
from skill_registry_server.core.model import Model
from skill_registry_server.core.settings import Settings
from skill_registry_server.search.offer import Hit, SearchScope
from skill_registry_server.search.service import SearchService

WHOLE_LIST = 10
BYTES_PER_TOKEN = 3
"""On the safe side for JSON in English, and about right for Chinese."""

Mode = Literal["hybrid", "keyword"]
# The database cannot store NUL.
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(lambda text: text.replace("\0", " ")),
]


class BaseSearchRequest(Model):
    query: Text = Field(description="The request, in the user's words.", examples=["Where is my order?"])
    intent: Text | None = Field(default=None, description="A rewritten request, searched in its place.")
    k: int = Field(default=5, ge=1, le=500)
    auto: bool = Field(default=False, description="Give the whole list if it has ten skills or fewer.")
    context: dict[str, Any] | None = Field(default=None, description="For skills with `requires` rules.")
    domain: str | None = None
    tag: str | None = None
    ids: list[str] | None = Field(default=None, max_length=1000)
    trace_id: Annotated[str, Field(min_length=1, max_length=200, pattern="^[^\\x00]*$")] | None = None


class SearchRequest(BaseSearchRequest):
    max_tokens: int | None = Field(default=None, ge=1, description="A budget for the skills in the answer.")
    explain: bool = False


@dataclass(slots=True)
class SearchResults:
    results: list[Hit]
    core: list[Access]
    shortfall: str | None
    """Why only keywords were used."""
    whole_list: bool = False
    omitted: int = 0
    decision_id: str | None = None
    best: Hit | None = field(init=False)

    def __post_init__(self) -> None:
        self.best = self.results[0] if self.results and self.results[0].score else None

    @property
    def mode(self) -> Mode:
        return "keyword" if self.shortfall else "hybrid"

    @property
    def skills(self) -> list[Access]:
        """All that a model should be shown, each once."""
        both = [*self.core, *(hit.access for hit in self.results)]
        return list({access.release: access for access in both}.values())

    @property
    def message(self) -> str | None:
        said = [] if self.best else ["No skill matches this request."]
        if self.omitted:
            said.append(f"{self.omitted} more did not fit the token budget.")
        if self.shortfall:
            said.append(f"Only keywords were used: {self.shortfall}.")
        return " ".join(said) or None

    def confidence(self, choice: Hit) -> float:
        """A skill's share of the evidence, against the other results and against none being right."""
        rivals = [hit.score for hit in self.results if hit.key != choice.key]
        odds_against = sum(math.exp(min(10 * (score - choice.score), 50)) for score in (*rivals, 0.2))
        return round(1 / (1 + odds_against), 4)


async def run_search(search: SearchService, caller: Principal, asked: SearchRequest) -> SearchResults:
    found = await _find_within_budget(search, caller, asked)
    found.decision_id = record(search, caller, asked, found, "search", found.best)
    return found


async def run_search_as(
    search: SearchService, actor: Principal, name: str, asked: SearchRequest
) -> SearchResults:
    """What a principal would find, for ops. Nothing is recorded."""
    actor.require(Role.OPS)
    if (principal := search.catalog.directory.principals.get(name)) is None:
        raise NotFound(f"There is no principal {name}.", code="principal_not_found")
    return await _find_within_budget(search, principal, asked)


async def _find_within_budget(
    search: SearchService, caller: Principal, asked: SearchRequest
) -> SearchResults:
    found = await find(search, caller, asked, explain=asked.explain)
    if asked.max_tokens is not None:
        _trim(found, asked.max_tokens)
    return found


async def find(
    search: SearchService, caller: Principal, asked: BaseSearchRequest, *, explain: bool = False
) -> SearchResults:
    check_length(search.settings, query=asked.query, intent=asked.intent)
    indexer = await search.indexer()
    request, shortfall = await indexer.read(asked.intent or asked.query)
    filters = ListFilter(
        asked.domain, asked.tag, None if asked.ids is None else ListFilter.keys(asked.ids) or frozenset()
    )
    view = search.catalog.view(caller, asked.context)
    offer = view.cached(("search", filters), lambda: SearchScope(view, filters))
    hits = await indexer.rank(request, offer, asked.k, explain)
    found = SearchResults(hits, offer.core, shortfall)
    if asked.auto and len(offer.skills) <= WHOLE_LIST:
        ranked = {hit.key for hit in found.results}
        found.results += [Hit(offer.skills[key], 0.0) for key in sorted(offer.skills.keys() - ranked)]
        found.whole_list = True
    return found


def record(
    search: SearchService,
    caller: Principal,
    asked: BaseSearchRequest,
    found: SearchResults,
    kind: str,
    choice: Hit | None,
) -> str:
    return search.decisions.add(
        caller=caller.name,
        kind=kind,
        mode=found.mode,
        trace_id=asked.trace_id,
        query=asked.query,
        intent=asked.intent,
        candidates=[hit.summary for hit in found.results],
        choice=choice and choice.key,
        confidence=choice and found.confidence(choice),
    )


def check_length(settings: Settings, **texts: str | None) -> None:
    limit = settings.max_query_characters
    for name, text in texts.items():
        if text and len(text) > limit:
            error = FieldError(f"/{name}", f"has {len(text)} characters")
            raise TooLarge(f"`{name}` may have {limit} characters.", errors=[error])


def _trim(found: SearchResults, max_tokens: int) -> None:
    """Keeps the best result first, then the core skills, then the rest, until one does not fit."""
    results = [hit.access for hit in found.results]
    wanted = {access.release: access for access in (*results[:1], *found.core, *results[1:])}
    sizes = accumulate(len(listed_json(access)) for access in wanted.values())
    kept = {
        release for release, size in zip(wanted, sizes, strict=True) if size <= max_tokens * BYTES_PER_TOKEN
    }
    found.omitted = len(wanted) - len(kept)
    found.whole_list &= not found.omitted
    found.results = [hit for hit in found.results if hit.access.release in kept]
    found.core = [access for access in found.core if access.release in kept]
