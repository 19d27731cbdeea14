from typing import Annotated

from fastapi import Query, Response

from app.api.requests import Actor, Reg
from app.api.routing import make_router
from app.db.paging import Page
from app.insight import calls, stats, traces
from app.insight.period import Period

router = make_router("Insight")


class CsvResponse(Response):
    media_type = "text/csv"


def _download(text: str) -> Response:
    return CsvResponse(text, headers={"Content-Disposition": 'attachment; filename="stats.csv"'})


@router.get("/calls")
async def list_calls(
    registry: Reg, actor: Actor, wanted: Annotated[calls.CallFilter, Query()]
) -> Page[calls.CallView]:
    """The calls that you made, and those of your teams' skills; for ops, all. Newest first."""
    return await calls.list_calls(registry, actor, wanted)


@router.get("/calls/{invocation_id}")
async def get_call(registry: Reg, actor: Actor, invocation_id: str) -> calls.CallView:
    return await calls.get_call(registry, actor, invocation_id)


@router.get("/traces/{trace_id:path}")
async def get_trace(registry: Reg, actor: Actor, trace_id: str) -> traces.Trace:
    """The searches and calls of a trace, in order. The id of a decision or a call will do as well."""
    return await traces.get_trace(registry, actor, trace_id)


@router.post("/traces/{trace_id:path}/outcome")
async def mark_trace(registry: Reg, actor: Actor, trace_id: str, body: traces.Outcome) -> traces.Marked:
    """Says whether the task succeeded. Mining learns only from traces that did."""
    return await traces.mark_trace(registry, actor, trace_id, body)


@router.get("/skills/{id}/stats")
async def skill_stats(
    registry: Reg, actor: Actor, id: str, wanted: Annotated[stats.StatsQuery, Query()]
) -> stats.SkillStats:
    """For the owning team and ops. Without a period, for all time; a period is widened to whole hours."""
    return await stats.skill_stats(registry, actor, id, wanted)


@router.get("/skills/{id}/stats.csv", response_class=CsvResponse)
async def skill_stats_csv(
    registry: Reg, actor: Actor, id: str, wanted: Annotated[stats.StatsQuery, Query()]
) -> Response:
    """A line for each version or, with `by`, for each period."""
    return _download(stats.skill_csv(await stats.skill_stats(registry, actor, id, wanted), bool(wanted.by)))


@router.get("/stats")
async def all_stats(
    registry: Reg, actor: Actor, wanted: Annotated[stats.LibraryQuery, Query()]
) -> Page[stats.Stats]:
    """The statistics of your teams' skills; for ops, of all."""
    return await stats.all_stats(registry, actor, wanted)


@router.get("/stats.csv", response_class=CsvResponse)
async def all_stats_csv(registry: Reg, actor: Actor, period: Annotated[Period, Query()]) -> Response:
    return _download(await stats.library_csv(registry, actor, period))
