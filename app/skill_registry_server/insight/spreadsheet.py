"""Statistics as CSV that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable

from skill_registry_server.access.principal import Principal
from skill_registry_server.insight.figures import Figures
from skill_registry_server.insight.period import Period
from skill_registry_server.insight.stats import LibraryQuery, SkillStats, all_stats
from skill_registry_server.registry import Registry

_CSV_FIGURES = [
    name for name in Figures.model_fields if name not in ("codes", "wrong_arguments", "diagnosis")
]


async def library_csv(registry: Registry, actor: Principal, period: Period) -> str:
    rows: list[tuple[str, Figures]] = []
    cursor = None
    while True:
        page = await all_stats(registry, actor, LibraryQuery(**dict(period), limit=500, cursor=cursor))
        rows += [(stats.id, stats) for stats in page.items]
        if not (cursor := page.next_cursor):
            return _csv("skill", rows)


def skill_csv(stats: SkillStats, by_period: bool) -> str:
    if by_period:
        return _csv("start", [(f"{each.start:%Y-%m-%d %H:%M}", each) for each in stats.periods])
    return _csv("version", [(each.version, each) for each in stats.versions])


def _csv(first_column: str, rows: Iterable[tuple[str, Figures]]) -> str:
    """With a BOM, without which Excel garbles Chinese."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([first_column, *_CSV_FIGURES, "wrong_arguments", "diagnosis"])
    for name, each in rows:
        wrong = " ".join(f"{argument.name}({argument.calls})" for argument in each.wrong_arguments)
        numbers = [getattr(each, column) for column in _CSV_FIGURES]
        writer.writerow([_inert(name), *numbers, _inert(wrong), each.diagnosis.code])
    return "\ufeff" + text.getvalue()


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
