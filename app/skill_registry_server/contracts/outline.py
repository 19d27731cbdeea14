"""Walks two schemas side by side, for what validation does not show: fields, defaults and descriptions."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from skill_registry_server.contracts.budget import Budget
from skill_registry_server.contracts.gaps import child_path
from skill_registry_server.contracts.nodes import ANYTHING, NOTHING, SchemaNode, reachable
from skill_registry_server.core import jsontext


def _branches(node: SchemaNode) -> Iterator[SchemaNode]:
    for keyword in "allOf", "anyOf", "oneOf":
        yield from node.many.get(keyword, ())
    yield from (node.one[keyword] for keyword in ("then", "else") if keyword in node.one)
    yield from node.named.get("dependentSchemas", {}).values()


def _required(nodes: list[SchemaNode]) -> set[str]:
    return {name for node in nodes for name in node.limits.get("required", ())}


class SchemaLocation:
    """All the subschemas that apply to one value, whichever branch they are in."""

    def __init__(self, nodes: tuple[SchemaNode, ...], *, is_required: bool = False) -> None:
        self.is_required = is_required
        self._roots = nodes
        self.nodes = reachable(nodes, _branches)
        self.fields: dict[str, list[SchemaNode]] = {}
        self.annotations: dict[str, dict[bytes, Any]] = {}
        for node in self.nodes:
            for name, child in node.properties.items():
                if child is not NOTHING:
                    self.fields.setdefault(name, []).append(child)
            for keyword, value in node.annotations.items():
                self.annotations.setdefault(keyword, {})[jsontext.canonical(value)] = value

    def required_fields(self) -> set[SchemaNode]:
        """The subschemas of the fields that are required wherever they are declared."""
        by_all = _required(reachable(self._roots)) if len(self._roots) == 1 else set()
        fields: set[SchemaNode] = set()
        for node in self.nodes:
            own = _required([node])
            fields.update(child for name, child in node.properties.items() if name in own or name in by_all)
        return fields

    def children(self, path: str) -> dict[str, list[SchemaNode]]:
        by_path = {child_path(path, name): nodes for name, nodes in self.fields.items()}
        for node in self.nodes:
            unnamed = [(f"[{index}]", item) for index, item in enumerate(node.many.get("prefixItems", ()))]
            unnamed += [(".*", rule) for rule in (*node.patterns.values(), node.extras)]
            for suffix, child in [*unnamed, ("[]", node.one.get("items", ANYTHING))]:
                if child not in (ANYTHING, NOTHING):
                    by_path.setdefault(path + suffix, []).append(child)
        return by_path


def side_by_side(
    old: SchemaNode, new: SchemaNode, path: str, budget: Budget
) -> Iterator[tuple[str, SchemaLocation, SchemaLocation]]:
    """Each value that both schemas describe. One that several paths share comes once, by the shortest."""
    queue = deque([(path, SchemaLocation((old,)), SchemaLocation((new,)))])
    seen = set()
    while queue:
        path, before, after = queue.popleft()
        yield path, before, after
        new_children, required = after.children(path), before.required_fields()
        for child, nodes in before.children(path).items():
            pair = (tuple(nodes), tuple(new_children.get(child, ())))
            if pair[1] and pair not in seen:
                seen.add(pair)
                first = SchemaLocation(pair[0], is_required=required.issuperset(nodes))
                second = SchemaLocation(pair[1])
                budget.consume(sum(3 + len(node.properties) for node in first.nodes + second.nodes))
                queue.append((child, first, second))
