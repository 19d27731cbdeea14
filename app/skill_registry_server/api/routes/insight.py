from typing import Annotated

from fastapi import Query, Response

from skill_registry_server.api.routing import VERSION, make_router
from skill_registry_server.db.paging import Page, Paging
from skill_registry_server.insight import calls, idle, missing, replay, stats, traces
from skill_registry_server.insight.mining import mine, proposals
from skill_registry_server.insight.period import Period
from skill_registry_server.insight.spreadsheet import all_skills_csv, skill_csv
from skill_registry_server.web.requests import Actor, Reg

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
    return await calls.list_calls(registry.db, registry.catalog, registry.calls, actor, wanted)


@router.get("/calls/{invocation_id}")
async def get_call(registry: Reg, actor: Actor, invocation_id: str) -> calls.CallView:
    return await calls.get_call(registry.db, registry.catalog, registry.calls, actor, invocation_id)


@router.get("/traces/{trace_id:path}")
async def get_trace(registry: Reg, actor: Actor, trace_id: str) -> traces.Trace:
    """The searches and calls of a trace, in order. The id of a decision or a call will do as well."""
    return await traces.get_trace(registry.db, registry.catalog, registry.flush_records, actor, trace_id)


@router.post("/traces/{trace_id:path}/outcome")
async def mark_trace(
    registry: Reg, actor: Actor, trace_id: str, body: traces.MarkTraceRequest
) -> traces.MarkTraceResponse:
    """Says whether the task succeeded. Mining learns only from traces that did."""
    return await traces.mark_trace(registry.db, registry.calls, actor, trace_id, body)


@router.get("/skills/{id}/stats")
async def skill_stats(
    registry: Reg, actor: Actor, id: str, wanted: Annotated[stats.StatsQuery, Query()]
) -> stats.SkillStats:
    """For the owning team and ops. Without a period, for all time; a period is widened to whole hours."""
    return await stats.skill_stats(registry.db, registry.flush_records, actor, id, wanted)


@router.get("/skills/{id}/stats.csv", response_class=CsvResponse)
async def skill_stats_csv(
    registry: Reg, actor: Actor, id: str, wanted: Annotated[stats.StatsQuery, Query()]
) -> Response:
    """A line for each version or, with `by`, for each period."""
    return _download(skill_csv(await skill_stats(registry, actor, id, wanted), bool(wanted.by)))


@router.get("/stats")
async def all_stats(
    registry: Reg, actor: Actor, wanted: Annotated[stats.AllStatsQuery, Query()]
) -> Page[stats.Stats]:
    """The statistics of your teams' skills; for ops, of all."""
    return await stats.all_stats(registry.db, registry.flush_records, actor, wanted)


@router.get("/stats.csv", response_class=CsvResponse)
async def all_stats_csv(registry: Reg, actor: Actor, period: Annotated[Period, Query()]) -> Response:
    return _download(await all_skills_csv(registry.db, registry.flush_records, actor, period))


@router.post(VERSION + "/replay")
async def replay_calls(
    registry: Reg, actor: Actor, id: str, version: str, body: replay.ReplayRequest
) -> replay.ReplayReport:
    """Runs the recorded calls of other versions against this one. Writes are checked, and never sent."""
    return await replay.replay(registry, actor, id, version, body)


@router.get("/idle-skills")
async def idle_skills(
    registry: Reg, actor: Actor, paging: Annotated[Paging, Query()]
) -> Page[idle.IdleSkill]:
    """The skills that nobody has called in 30 days of traffic."""
    return await idle.idle_skills(registry.db, actor, paging)


@router.post("/mining")
async def mine_traces(registry: Reg, actor: Actor, body: mine.MineRequest) -> mine.MineResponse:
    """Finds workflows in the successful traces that you may read, and registers a draft composite for each."""
    return await mine.mine(registry, actor, body)


@router.get("/proposals")
async def list_proposals(
    registry: Reg, actor: Actor, paging: Annotated[Paging, Query()]
) -> Page[proposals.Proposal]:
    """The composites that mining has drafted, with their evidence."""
    return await proposals.list_proposals(registry.db, registry.catalog, actor, paging)


@router.get("/missing-skills")
async def missing_skills(
    registry: Reg, actor: Actor, wanted: Annotated[missing.MissingQuery, Query()]
) -> Page[missing.MissingSkill]:
    """The searches that found nothing, in groups, the largest first. Only ops see other callers'."""
    return await missing.missing_skills(registry.search, actor, wanted)
