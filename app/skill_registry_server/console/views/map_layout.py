"""Lays the skill map out in columns: each skill is to the left of what it needs."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from skill_registry_server.lifecycle.dependencies.skill_map import MapSkill

WIDTH, HEIGHT = 250, 78
_COLUMN, _ROW = WIDTH + 90, HEIGHT + 14


@dataclass(eq=False)
class MapNode:
    label: str
    skill: MapSkill | None = None
    is_missing: bool = False
    """A node that is neither a skill nor missing is a service."""
    x: int = 0
    y: int = 0


class MapEdge(NamedTuple):
    source: MapNode
    target: MapNode
    kind: str
    label: str

    @property
    def path(self) -> str:
        x, y = self.source.x + WIDTH, self.source.y + HEIGHT // 2
        to_x, to_y = self.target.x - 2, self.target.y + HEIGHT // 2
        return f"M{x} {y} C{x + 50} {y} {to_x - 50} {to_y} {to_x} {to_y}"


class Drawing(NamedTuple):
    nodes: list[MapNode]
    edges: list[MapEdge]
    alone: list[MapSkill]
    """The skills with no edges."""
    width: int
    height: int


def draw(skills: list[MapSkill]) -> Drawing:
    nodes = {f"{skill.id}@{skill.version}": MapNode(skill.id, skill) for skill in skills}
    edges = []
    for skill in skills:
        source = nodes[f"{skill.id}@{skill.version}"]
        for need in skill.dependencies:
            target = nodes.setdefault(f"{need.id}@{need.resolves_to}", MapNode(need.id, is_missing=True))
            edges.append(MapEdge(source, target, "step" if need.is_step else "needs", need.range))
        for service in skill.services:
            target = nodes.setdefault(f"/{service}", MapNode(service))
            edges.append(MapEdge(source, target, "service", service))
    sources = defaultdict(list)
    for edge in edges:
        sources[edge.target].append(edge.source)
    columns = _columns(edges, sources)
    tallest = max(map(len, columns), default=0)
    for number, column in enumerate(columns):
        # Beside the mean of what points at them, so that fewer lines cross.
        column.sort(key=lambda node: fmean(each.y for each in sources[node]) if sources[node] else math.inf)
        for row, node in enumerate(column):
            node.x, node.y = number * _COLUMN, row * _ROW
    drawn = dict.fromkeys(node for column in columns for node in column)
    alone = [node.skill for node in nodes.values() if node.skill and node not in drawn]
    width, height = (len(columns) - 1) * _COLUMN + WIDTH, (tallest - 1) * _ROW + HEIGHT
    return Drawing(list(drawn), edges, alone, width, height)


def _columns(edges: list[MapEdge], sources: dict[MapNode, list[MapNode]]) -> list[list[MapNode]]:
    """Group nodes by their longest path to one that needs nothing. The rounds are capped, in case of a cycle."""
    heights = dict.fromkeys((node for edge in edges for node in (edge.source, edge.target)), 0)
    for _ in range(64):
        low = [edge for edge in edges if heights[edge.source] <= heights[edge.target]]
        if not low:
            break
        for edge in low:
            heights[edge.source] = max(heights[edge.source], heights[edge.target] + 1)
    # A skill then moves up beside its nearest user, so that few lines cross a column.
    for node in sorted(heights, key=heights.__getitem__, reverse=True):
        if node.skill and sources[node]:
            heights[node] = min(heights[source] for source in sources[node]) - 1
    levels = sorted(set(heights.values()), reverse=True)
    return [[node for node in heights if heights[node] == level] for level in levels]
