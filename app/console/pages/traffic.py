"""Statistics, the call log and traces."""

from starlette.responses import Response

from app.console.routing import Pages
from app.console.views.plots import WINDOWS, window_named
from app.console.views.timeline import timeline
from app.console.visit import Visit
from app.insight.calls import CallFilter, list_calls
from app.insight.period import Period
from app.insight.stats import LibraryQuery, all_stats, library_csv
from app.insight.traces import get_trace
from app.invoke.answer import STATUS

pages = Pages("insight")


@pages.get("/statistics")
async def statistics(visit: Visit) -> Response:
    window = window_named(visit.query.get("window", "week"))
    since = window.starts(visit.registry.clock.now())[0]
    if "csv" in visit.query:
        text = await library_csv(visit.registry, visit.actor, Period(since=since))
        return Response(text, 200, {"Content-Disposition": 'attachment; filename="stats.csv"'}, "text/csv")
    found = await all_stats(visit.registry, visit.actor, visit.query.parse(LibraryQuery, since=since))
    filters = visit.query.filled("owner", "window")
    return visit.page("insight/statistics", found=found, window=window, windows=WINDOWS, filters=filters)


@pages.get("/calls")
async def calls(visit: Visit) -> Response:
    found = await list_calls(visit.registry, visit.actor, visit.query.parse(CallFilter, limit=50))
    filters = visit.query.filled("skill", "version", "agent", "code", "trace_id")
    return visit.page("insight/calls", found=found, filters=filters, codes=sorted(STATUS))


@pages.get("/trace")
async def trace(visit: Visit) -> Response:
    found = await get_trace(visit.registry, visit.actor, visit.query.get("id"))
    spans, total_ms = timeline(found.entries)
    return visit.page("insight/trace", trace=found, spans=spans, total_ms=total_ms)
