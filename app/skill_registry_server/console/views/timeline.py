"""Lays a trace's entries out on a timeline."""

from typing import NamedTuple

from skill_registry_server.insight.calls import CallDetails
from skill_registry_server.search.decisions.records import SearchDecision


class TimelineBar(NamedTuple):
    entry: CallDetails | SearchDecision
    offset_ms: float
    left: float
    width: float
    """Both in percent."""


def timeline(entries: list[CallDetails | SearchDecision]) -> tuple[list[TimelineBar], float]:
    """A bar for each entry, and the total length in milliseconds."""
    first = min(entry.at for entry in entries)
    offsets = [(entry.at - first).total_seconds() * 1000 for entry in entries]
    lengths = [(entry.duration_ms or 0) if isinstance(entry, CallDetails) else 0 for entry in entries]
    total = max(map(sum, zip(offsets, lengths, strict=True)))
    scale = 99 / (total or 1)
    spans = [
        TimelineBar(entry, offset, round(offset * scale, 2), round(max(length * scale, 1), 2))
        for entry, offset, length in zip(entries, offsets, lengths, strict=True)
    ]
    return spans, total
