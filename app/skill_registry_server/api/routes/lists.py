import time
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import Field

from skill_registry_server.api.routing import documented_query, fast_router, make_router
from skill_registry_server.catalog.formats import Format
from skill_registry_server.catalog.formatted import FormattedList, formatted_list
from skill_registry_server.catalog.listing import ListBody, ListFilter, SkillList, skill_list
from skill_registry_server.catalog.views import View
from skill_registry_server.core.model import Model
from skill_registry_server.lifecycle.reading.explain import Explanation, explain, view_of
from skill_registry_server.web.query import read_query
from skill_registry_server.web.requests import Actor, Reg, authenticate, read_context, registry_of

router = make_router("Agents")
_CONTEXT = "A JSON object, for skills with `requires` rules."


class ListQuery(Model):
    domain: str | None = None
    tag: str | None = None
    ids: list[str] = Field(default_factory=list, description="Repeated, or separated by commas.")
    include_unavailable: bool = Field(default=False, description="For an agent that lists only once.")
    context: str | None = Field(default=None, description=_CONTEXT)
    format: Format | None = Field(default=None, description="A provider's shape, in place of `skills`.")
    order: Literal["id", "use"] = Field(default="id", description="Either way, core skills come first.")

    async def first(self, registry: Reg) -> tuple[str, ...]:
        return await registry.search.popularity.most_used() if self.order == "use" else ()

    def body(self, view: View, first: tuple[str, ...]) -> ListBody:
        selection = ListFilter(
            self.domain, self.tag, ListFilter.keys(self.ids), self.include_unavailable, first
        )
        return formatted_list(view, selection, self.format) if self.format else skill_list(view, selection)


class OwnListQuery(ListQuery):
    wait: float = Field(
        default=0, ge=0, le=60, description="With If-None-Match, seconds to wait for a change."
    )


@fast_router.get(
    "/me/skills",
    tags=["Agents"],
    openapi_extra=documented_query(OwnListQuery),
    response_model=SkillList | FormattedList,
    responses={304: {"description": "The list has not changed."}},
)
async def my_skills(request: Request) -> Response:
    """The skills that you may use, whole and in a stable order."""
    registry, actor = registry_of(request), await authenticate(request)
    query = read_query(request, OwnListQuery)
    context = read_context(request, query.context)
    tags = ",".join(request.headers.getlist("if-none-match")).split(",")
    held = {tag.strip().removeprefix("W/") for tag in tags}
    deadline = time.monotonic() + query.wait
    first = await query.first(registry)
    while True:
        body = query.body(registry.catalog.view(actor, context), first)
        headers = {"ETag": body.etag, "Cache-Control": "private, no-cache"}
        if held.isdisjoint((body.etag, "*")):
            return Response(body.content, headers=headers, media_type="application/json")
        if (left := deadline - time.monotonic()) <= 0 or registry.draining:
            return Response(status_code=304, headers=headers)
        # Time alone can change a list, when a breaker's half-open probe falls due.
        await registry.catalog.next_change(min(left, 0.5))
        registry.require_fresh()
        actor = registry.catalog.directory.current(actor)


@router.get("/principals/{name}/skills", response_model=SkillList | FormattedList)
async def skills_of(
    registry: Reg, actor: Actor, request: Request, name: str, query: Annotated[ListQuery, Query()]
) -> Response:
    """What a principal would list. For ops."""
    view = view_of(registry.catalog, actor, name, read_context(request, query.context))
    return Response(query.body(view, await query.first(registry)).content, media_type="application/json")


@router.get("/principals/{name}/skills/{id}")
async def why(
    registry: Reg,
    actor: Actor,
    request: Request,
    name: str,
    id: str,
    context: Annotated[str | None, Query(description=_CONTEXT)] = None,
) -> Explanation:
    """Why a principal does or does not see a skill. For its owners and ops."""
    return await explain(registry.db, registry.catalog, actor, name, id, read_context(request, context))
