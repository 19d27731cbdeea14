"""What a schema says of one place in a value, through every branch that may apply there."""

from functools import cached_property
from typing import Any, NamedTuple

from skill_registry_server.validation.schema_graph import (
    ANY_ITEM,
    ANY_MEMBER,
    POSSIBLY,
    Path,
    Schema,
    SchemaGraph,
    subschemas,
)

_OTHER_MEMBERS = ANY_MEMBER - {"propertyNames"}


class Field(NamedTuple):
    types: set[str]
    options: list[Any]
    has_default: bool
    """False for a default of null."""
    padded_length: int
    """The length of the longest example or option that is a number with leading zeros, or 0."""


class FieldFinder:
    """Looks up fields by their path in a value. An array's items share one answer, as do a map's values."""

    def __init__(self, graph: SchemaGraph) -> None:
        self._graph = graph
        self._found: dict[tuple[str | int | None, ...], Field] = {}

    def at(self, path: Path) -> Field:
        keys = tuple(0 if isinstance(key, int) else key if key in self._declared else None for key in path)
        if keys not in self._found:
            parts = self._graph.reachable(self._graph.root, POSSIBLY)
            for key in keys:
                inner = [child for part in parts for child in _children(part, key)]
                parts = self._graph.reachable({"allOf": inner}, POSSIBLY)
            self._found[keys] = _describe(parts)
        return self._found[keys]

    @cached_property
    def _declared(self) -> set[str]:
        return {name for _, node in self._graph.nodes for name in node.get("properties", ())}


def _children(part: Schema, key: str | int | None) -> list[Any]:
    if key in part.get("properties", ()):
        return [part["properties"][key]]
    return [child for _, child in subschemas(part, ANY_ITEM if isinstance(key, int) else _OTHER_MEMBERS)]


def _describe(parts: list[Schema]) -> Field:
    def values(*keywords: str) -> list[Any]:
        found = (part[keyword] for part in parts for keyword in keywords if keyword in part)
        return [each for value in found for each in (value if isinstance(value, list) else [value])]

    options = values("enum", "const")
    samples = (each for each in options + values("examples", "example", "default") if isinstance(each, str))
    padded = (len(each) for each in samples if each.isdecimal() and each.startswith("0"))
    has_default = any(part.get("default") is not None for part in parts)
    return Field(set(values("type")), options, has_default, max(padded, default=0))
