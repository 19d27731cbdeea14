"""Statistics, the call log and traces."""

from starlette.responses import Response

from skill_registry_server.console.context import PageContext
from skill_registry_server.console.rendering import url
from skill_registry_server.console.routing import Pages
from skill_registry_server.console.views.plots import WINDOWS, window_named
from skill_registry_server.console.views.timeline import timeline
from skill_registry_server.core.errors import ErrorCode
from skill_registry_server.db.paging import Page
from skill_registry_server.insight.calls import CallFilter, list_calls
from skill_registry_server.insight.period import Period
from skill_registry_server.insight.spreadsheet import all_skills_csv
from skill_registry_server.insight.stats import AllStatsQuery, SkillStatsSummary, all_stats
from skill_registry_server.insight.traces import get_trace

pages = Pages("insight")


@pages.get("/statistics")
async def statistics(visit: PageContext) -> Response:
    db, flush = visit.registry.db, visit.registry.flush_records
    window = window_named(visit.query.get("window", "week"))
    since = window.starts(visit.registry.clock.now())[0]
    if "csv" in visit.query:
        text = await all_skills_csv(db, flush, visit.actor, Period(since=since))
        return Response(text, 200, {"Content-Disposition": 'attachment; filename="stats.csv"'}, "text/csv")
    wanted = visit.query.parse(AllStatsQuery, since=since)
    found = await (
        _to_mend(visit, wanted) if "mend" in visit.query else all_stats(db, flush, visit.actor, wanted)
    )
    filters = visit.query.filled("owner", "window", "mend")
    return await visit.page(
        "insight/statistics", found=found, window=window, windows=WINDOWS, filters=filters
    )


async def _to_mend(visit: PageContext, wanted: AllStatsQuery) -> Page[SkillStatsSummary]:
    """Reads on until it has a page of them."""
    db, flush = visit.registry.db, visit.registry.flush_records
    items: list[SkillStatsSummary] = []
    cursor = wanted.cursor
    while True:
        found = await all_stats(
            db, flush, visit.actor, wanted.model_copy(update={"cursor": cursor, "limit": 500})
        )
        items += [each for each in found.items if each.diagnosis.code.startswith("mend")]
        if (cursor := found.next_cursor) is None or len(items) >= wanted.limit:
            return Page(items=items, next_cursor=cursor)


@pages.get("/calls")
async def calls(visit: PageContext) -> Response:
    found = await list_calls(
        visit.registry.db,
        visit.registry.catalog,
        visit.registry.calls,
        visit.actor,
        visit.query.parse(CallFilter, limit=50),
    )
    filters = visit.query.filled("skill", "version", "agent", "code", "trace_id")
    codes = sorted(code for code in ErrorCode if code.in_calls)
    return await visit.page("insight/calls", found=found, filters=filters, codes=codes)


@pages.get("/trace")
async def trace(visit: PageContext) -> Response:
    if not (trace_id := visit.query.get("id")):
        return visit.redirect(url("calls"))
    registry = visit.registry
    found = await get_trace(registry.db, registry.catalog, registry.flush_records, visit.actor, trace_id)
    spans, total_ms = timeline(found.entries)
    return await visit.page("insight/trace", trace=found, spans=spans, total_ms=total_ms)
