from typing import Annotated, Any

import msgspec
from fastapi import Query, Request, Response
from pydantic import Field

from skill_registry_server.api.routing import (
    documented_body,
    documented_query,
    fast_router,
    json_response,
    make_router,
)
from skill_registry_server.catalog.formats import Format
from skill_registry_server.catalog.formatted import formatted
from skill_registry_server.catalog.listing import ListedSkill, listed_json
from skill_registry_server.core import jsontext
from skill_registry_server.core.model import Model
from skill_registry_server.core.model_errors import parse_model
from skill_registry_server.search.scope import Hit
from skill_registry_server.search.search import Mode, SearchRequest, SearchResults, run_search, run_search_as
from skill_registry_server.web.query import read_query
from skill_registry_server.web.requests import Actor, Reg, authenticate, read_document, registry_of

router = make_router("Search")


class SearchQuery(Model):
    format: Format | None = Field(
        default=None, description="Adds `tools` or `prompt`, in a provider's shape."
    )


class ScoreExplanation(Model):
    meaning: float
    keywords: float
    matched: list[str] = Field(description="The request's words that the skill has.")
    sentence: str | None = Field(description="The sentence that matched, if not the whole request.")
    factors: dict[str, float]
    penalty: float
    when_not_to_use: str | None = Field(description="The line that the penalty is for.")


class SearchResult(ListedSkill):
    score: float
    explanation: ScoreExplanation | None = None


class SearchResponse(Model, extra="allow"):
    decision_id: str | None
    mode: Mode
    results: list[SearchResult]
    core: list[ListedSkill]
    whole_list: bool
    omitted: int = Field(description="How many skills the token budget left out.")
    message: str | None


@fast_router.post(
    "/search",
    tags=["Search"],
    response_model=SearchResponse,
    openapi_extra=documented_query(SearchQuery) | documented_body(SearchRequest),
)
async def search_skills(request: Request) -> Response:
    """The best skills for a request, among those that you may use right now."""
    caller = await authenticate(request)
    query = read_query(request, SearchQuery)
    asked = parse_model(SearchRequest, await read_document(request, exact=True))
    return _answer(await run_search(registry_of(request).search, caller, asked), query.format)


@router.post("/principals/{name}/search", response_model=SearchResponse)
async def search_as_principal(
    registry: Reg, actor: Actor, name: str, body: SearchRequest, query: Annotated[SearchQuery, Query()]
) -> Response:
    """What a principal would find. For ops; no decision is recorded."""
    return _answer(await run_search_as(registry.search, actor, name, body), query.format)


def _answer(found: SearchResults, format: Format | None) -> Response:
    body = {
        "decision_id": found.decision_id,
        "mode": found.mode,
        "results": [_result(hit) for hit in found.results],
        "core": [listed_json(access) for access in found.core],
        "whole_list": found.whole_list,
        "omitted": found.omitted,
        "message": found.message,
    }
    return json_response(body | formatted(format, found.skills) if format else body)


def _result(hit: Hit) -> msgspec.Raw:
    """Adds to the listed skill without encoding it again."""
    more: dict[str, Any] = {"score": hit.score}
    if hit.explanation:
        more["explanation"] = hit.explanation
    return msgspec.Raw(bytes(listed_json(hit.access))[:-1] + b"," + jsontext.encode(more)[1:])
