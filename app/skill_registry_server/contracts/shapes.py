"""What a schema allows, as a union of shapes that each hold one kind of value.

The union may hold more than the schema allows, never less: a keyword that is not understood is left out.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, get_args

import jsonschema_rs

from skill_registry_server.contracts.budget import Budget
from skill_registry_server.contracts.nodes import ANYTHING, NOTHING, SchemaNode, reach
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


def admitted(limits: dict[str, Any], values: Iterable[Any]) -> list[Any]:
    """The values that the real validator lets through these keywords."""
    return list(filter(_validator(jsontext.encode(limits)).is_valid, values))


@lru_cache(maxsize=256)
def _validator(schema: bytes) -> jsonschema_rs.Validator:
    return jsonschema_rs.Draft202012Validator(
        jsontext.decode(schema), validate_formats=True, pattern_options=ENGINE
    )


class Shapes:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._known: dict[tuple[SchemaNode, ...], list[Shape]] = {}
        self._tags: dict[tuple[SchemaNode, ...], dict[str, frozenset[bytes]]] = {}
        self._listed: dict[SchemaNode, dict[bytes, Any]] = {}
        self._indexes: dict[tuple[SchemaNode, ...], TagIndex] = {}

    def of(self, nodes: Iterable[SchemaNode]) -> list[Shape]:
        """The shapes of the values that meet all the nodes."""
        key = tuple(nodes)
        if key not in self._known:
            self._known[key] = [shape for parts in self._combinations(key) for shape in self._split(parts)]
        return self._known[key]

    def listed(self, node: SchemaNode) -> dict[bytes, Any]:
        """A node's `enum`, by each value's canonical form."""
        if node not in self._listed:
            self._listed[node] = {jsontext.canonical(value): value for value in node.limits["enum"]}
        return self._listed[node]

    def overlapping(self, shape: Shape, branches: list[SchemaNode]) -> list[SchemaNode]:
        """The branches that may overlap the shape. A tag finds them without trying each."""
        if shape.kind == "object" and (tags := self.tags(shape)):
            index = self._tag_index(tuple(branches))
            self._budget.spend(1 + len(branches) // 100)
            if shared := [name for name in tags if name in index]:
                name = max(shared, key=lambda each: len(index[each]))
                places = {place for value in tags[name] for place in index[name].get(value, ())}
                branches = [branches[place] for place in sorted(places)]
        return [branch for branch in branches if self.may_overlap(shape, branch)]

    def _tag_index(self, branches: tuple[SchemaNode, ...]) -> TagIndex:
        """For each tag that all the union's objects have, the places of the branches that allow each value."""
        if branches not in self._indexes:
            objects = [
                (place, self.tags(shape))
                for place, branch in enumerate(branches)
                for shape in self.of([branch])
                if shape.kind == "object"
            ]
            counts = Counter(name for _, tags in objects for name in tags)
            index: TagIndex = {name: {} for name, count in counts.items() if count == len(objects)}
            for place, tags in objects:
                self._budget.spend(1 + sum(map(len, tags.values())))
                for name in index:
                    for value in tags[name]:
                        index[name].setdefault(value, set()).add(place)
            self._indexes[branches] = index
        return self._indexes[branches]

    def may_overlap(self, shape: Shape, node: SchemaNode) -> bool:
        """False only if no value of the shape meets the node."""
        others = self.of([node])
        self._budget.spend(1 + sum(1 + shape.size + other.size for other in others) // 8)
        return any(other.kind == shape.kind and not self._apart(shape, other) for other in others)

    def _apart(self, one: Shape, other: Shape) -> bool:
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
            not admitted(p.limits, with_enum.values) for p in rest.parts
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
        unfinished = [(reach(nodes, "allOf"), 0, 1)]
        while unfinished:
            parts, settled, count = unfinished.pop()
            self._budget.spend(5 + len(parts))
            unions = [part.many[key] for part in parts for key in ("anyOf", "oneOf") if key in part.many]
            if settled == len(unions) or count > MAX_COMBINATIONS:
                finished.append(tuple(parts))
                continue
            branches = unions[settled]
            for branch in reversed(branches):
                unfinished.append((reach([*parts, branch], "allOf"), settled + 1, count * len(branches)))
        return finished

    def _split(self, parts: tuple[SchemaNode, ...]) -> Iterator[Shape]:
        allowed = set(KINDS).intersection(*map(kinds_of, parts))
        if any(step % 1 == 0 for part in parts if (step := part.limits.get("multipleOf"))):
            allowed.discard("fraction")
        with_enum = next((part for part in parts if "enum" in part.limits), None)
        if with_enum is None:
            yield from (Shape(kind, parts, _ALL_VALUES.get(kind)) for kind in KINDS if kind in allowed)
            return
        values = with_enum.limits["enum"]
        self._budget.spend(len(values))
        for part in parts:
            values = admitted(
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


def options_for_extras(node: SchemaNode, pattern: str | None, excluded: Iterable[str]) -> list[SchemaNode]:
    """One of these holds for an undeclared field that matches `pattern` and none of `excluded`."""
    if pattern in node.patterns:
        return [node.patterns[pattern]]
    if node.extras is ANYTHING:
        return [ANYTHING]
    return [node.extras, *(rule for each, rule in node.patterns.items() if each not in excluded)]
