"""What a schema allows, as a union of shapes that each hold one kind of value.

The union may hold more than the schema allows, never less: a keyword that is not understood is left out.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any, Literal, get_args

import jsonschema_rs

from skill_registry_server.contracts.budget import Budget
from skill_registry_server.contracts.nodes import NOTHING, SchemaNode, reachable
from skill_registry_server.core import jsontext
from skill_registry_server.validation.patterns import ENGINE, matcher

Kind = Literal["string", "integer", "fraction", "boolean", "array", "object", "null"]
KINDS: tuple[Kind, ...] = get_args(Kind)
TagIndex = dict[str, dict[bytes, set[int]]]
MAX_COMBINATIONS = 256
_KIND_OF_TYPE: dict[type, Kind] = {str: "string", bool: "boolean", list: "array", dict: "object"}
_ALL_VALUES: dict[Kind, list[Any]] = {"null": [None], "boolean": [True, False]}


@dataclass(frozen=True)
class Shape:
    """The values of one kind that meet all of `parts`. `values` lists them, if the schema does."""

    kind: Kind
    parts: tuple[SchemaNode, ...]
    values: list[Any] | None = None

    def limits(self, keyword: str) -> list[Any]:
        return [part.limits[keyword] for part in self.parts if keyword in part.limits]

    @cached_property
    def required(self) -> dict[str, None]:
        return dict.fromkeys(name for names in self.limits("required") for name in names)

    @cached_property
    def declared(self) -> dict[str, None]:
        return dict.fromkeys(name for part in self.parts for name in part.properties)

    @cached_property
    def size(self) -> int:
        return len(self.values or ()) + len(self.required)

    @cached_property
    def is_closed(self) -> bool:
        return any(part.extras is NOTHING and not part.patterns for part in self.parts)

    def field(self, name: str) -> list[SchemaNode]:
        return [node for part in self.parts for node in rules_for_field(part, name)]

    def each_value(self) -> list["Shape"]:
        return [replace(self, values=[value]) for value in self.values or ()]


def kinds_of(node: SchemaNode) -> set[str]:
    types = set(node.limits.get("type", KINDS))
    return types | {"integer", "fraction"} if "number" in types else types


def rules_for_field(node: SchemaNode, name: str) -> list[SchemaNode]:
    rules = [rule for pattern, rule in node.patterns.items() if matcher(pattern)(name)]
    if name in node.properties:
        rules.append(node.properties[name])
    return rules or [node.extras]


def valid_values(limits: dict[str, Any], values: Iterable[Any]) -> list[Any]:
    """The values that the real validator accepts under these keywords."""
    return list(filter(_validator(jsontext.encode(limits)).is_valid, values))


@lru_cache(maxsize=256)
def _validator(schema: bytes) -> jsonschema_rs.Validator:
    return jsonschema_rs.Draft202012Validator(
        jsontext.decode(schema), validate_formats=True, pattern_options=ENGINE
    )


class Shapes:
    """Computes and caches the shapes of nodes, within a budget."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._shapes: dict[tuple[SchemaNode, ...], list[Shape]] = {}
        self._tags: dict[tuple[SchemaNode, ...], dict[str, frozenset[bytes]]] = {}
        self.canonical_enum = cache(lambda node: set(map(jsontext.canonical, node.limits["enum"])))
        self._tag_index = cache(self._index_tags)

    def of(self, nodes: Iterable[SchemaNode]) -> list[Shape]:
        """The shapes of the values that meet all the nodes."""
        key = tuple(nodes)
        if key not in self._shapes:
            self._shapes[key] = [shape for parts in self._combinations(key) for shape in self._split(parts)]
        return self._shapes[key]

    def overlapping(self, shape: Shape, branches: list[SchemaNode]) -> list[SchemaNode]:
        """The branches that may overlap the shape. A tag finds them without trying each."""
        if shape.kind == "object" and (tags := self.tags(shape)):
            index = self._tag_index(tuple(branches))
            self._budget.consume(1 + len(branches) // 100)
            if shared := [name for name in tags if name in index]:
                name = max(shared, key=lambda each: len(index[each]))
                positions = {position for value in tags[name] for position in index[name].get(value, ())}
                branches = [branches[position] for position in sorted(positions)]
        return [branch for branch in branches if self.may_overlap(shape, branch)]

    def _index_tags(self, branches: tuple[SchemaNode, ...]) -> TagIndex:
        """For each tag that all the union's objects have, the positions of the branches that allow each value."""
        objects = [
            (position, self.tags(shape))
            for position, branch in enumerate(branches)
            for shape in self.of([branch])
            if shape.kind == "object"
        ]
        counts = Counter(name for _, tags in objects for name in tags)
        index: TagIndex = {name: {} for name, count in counts.items() if count == len(objects)}
        for position, tags in objects:
            self._budget.consume(1 + sum(map(len, tags.values())))
            for name in index:
                for value in tags[name]:
                    index[name].setdefault(value, set()).add(position)
        return index

    def may_overlap(self, shape: Shape, node: SchemaNode) -> bool:
        """False only if no value of the shape meets the node."""
        others = self.of([node])
        self._budget.consume(1 + sum(1 + shape.size + other.size for other in others) // 8)
        return any(other.kind == shape.kind and not self._disjoint(shape, other) for other in others)

    def _disjoint(self, one: Shape, other: Shape) -> bool:
        if one.kind == "object":
            tags, other_tags = self.tags(one), self.tags(other)
            return (
                any(tags[name].isdisjoint(other_tags[name]) for name in tags if name in other_tags)
                or any(NOTHING in other.field(name) for name in one.required)
                or any(NOTHING in one.field(name) for name in other.required)
            )
        if one.values is not None and other.values is not None and one.kind in ("string", "integer"):
            return set(one.values).isdisjoint(other.values)
        with_enum, rest = (other, one) if one.values is None else (one, other)
        return with_enum.values is not None and any(
            not valid_values(p.limits, with_enum.values) for p in rest.parts
        )

    def tags(self, shape: Shape) -> dict[str, frozenset[bytes]]:
        """The required fields that have a list of values, which is what tells a union's branches apart."""
        if shape.parts not in self._tags:
            fields = {name: self.of(shape.field(name)) for name in shape.required}
            self._tags[shape.parts] = {
                name: frozenset(jsontext.canonical(value) for each in shapes for value in each.values or ())
                for name, shapes in fields.items()
                if all(each.values is not None for each in shapes)
            }
        return self._tags[shape.parts]

    def _combinations(self, nodes: tuple[SchemaNode, ...]) -> list[tuple[SchemaNode, ...]]:
        """Each way to take one branch of every union. Past a limit, a further union is left out."""
        finished = []
        unfinished = [(reachable(nodes), 0, 1)]
        while unfinished:
            parts, chosen, count = unfinished.pop()
            self._budget.consume(5 + len(parts))
            unions = [part.many[key] for part in parts for key in ("anyOf", "oneOf") if key in part.many]
            if chosen == len(unions) or count > MAX_COMBINATIONS:
                finished.append(tuple(parts))
                continue
            branches = unions[chosen]
            for branch in reversed(branches):
                unfinished.append((reachable([*parts, branch]), chosen + 1, count * len(branches)))
        return finished

    def _split(self, parts: tuple[SchemaNode, ...]) -> Iterator[Shape]:
        allowed = set(KINDS).intersection(*map(kinds_of, parts))
        if any(divisor % 1 == 0 for part in parts if (divisor := part.limits.get("multipleOf"))):
            allowed.discard("fraction")
        with_enum = next((part for part in parts if "enum" in part.limits), None)
        if with_enum is None:
            yield from (Shape(kind, parts, _ALL_VALUES.get(kind)) for kind in KINDS if kind in allowed)
            return
        values = with_enum.limits["enum"]
        self._budget.consume(len(values))
        for part in parts:
            values = valid_values(
                {k: v for k, v in part.limits.items() if (part, k) != (with_enum, "enum")}, values
            )
        for kind in KINDS:
            of_kind = [value for value in values if _kind_of(value) == kind]
            if kind in ("array", "object"):
                yield from (Shape(kind, (*parts, _literal(value)), [value]) for value in of_kind)
            elif of_kind:
                yield Shape(kind, parts, of_kind)


def _kind_of(value: Any) -> Kind:
    if value is None:
        return "null"
    return _KIND_OF_TYPE.get(type(value)) or ("fraction" if value % 1 else "integer")


def _literal(value: list[Any] | dict[str, Any]) -> SchemaNode:
    if isinstance(value, list):
        items = [SchemaNode({"enum": [item]}) for item in value]
        return SchemaNode(one={"items": NOTHING}, many={"prefixItems": items})
    fields = {name: SchemaNode({"enum": [item]}) for name, item in value.items()}
    return SchemaNode(
        {"required": list(value)}, {"additionalProperties": NOTHING}, named={"properties": fields}
    )
