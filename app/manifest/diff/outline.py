"""Walks two schemas side by side, for what validation does not show: fields, defaults and descriptions."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from app import jsontext
from app.manifest.diff.gaps import below
from app.manifest.diff.nodes import ANYTHING, NOTHING, Node, reach
from app.manifest.diff.sameness import Budget


class Place:
    """All the subschemas that speak of one value, whichever branch they are in."""

    def __init__(self, nodes: tuple[Node, ...]) -> None:
        self.nodes = reach(nodes, "allOf", "anyOf", "oneOf")
        while conditional := [each for each in self._conditional() if each not in self.nodes]:
            self.nodes = reach([*self.nodes, *conditional], "allOf", "anyOf", "oneOf")
        self.fields: dict[str, list[Node]] = {}
        self.annotations: dict[str, dict[bytes, Any]] = {}
        for node in self.nodes:
            for name, child in node.properties.items():
                if child is not NOTHING:
                    self.fields.setdefault(name, []).append(child)
            for keyword, value in node.annotations.items():
                self.annotations.setdefault(keyword, {})[jsontext.canonical(value)] = value

    def _conditional(self) -> Iterator[Node]:
        for node in self.nodes:
            yield from (node.one[keyword] for keyword in ("then", "else") if keyword in node.one)
            yield from node.named.get("dependentSchemas", {}).values()

    def children(self, path: str) -> dict[str, list[Node]]:
        found = {below(path, name): nodes for name, nodes in self.fields.items()}
        for node in self.nodes:
            unnamed = [(f"[{index}]", item) for index, item in enumerate(node.many.get("prefixItems", ()))]
            unnamed += [(".*", rule) for rule in (*node.patterns.values(), node.extras)]
            for suffix, child in [*unnamed, ("[]", node.one.get("items", ANYTHING))]:
                if child not in (ANYTHING, NOTHING):
                    found.setdefault(path + suffix, []).append(child)
        return found


def side_by_side(old: Node, new: Node, path: str, budget: Budget) -> Iterator[tuple[str, Place, Place]]:
    """Each value that both schemas describe. One that several paths share comes once, by the shortest."""
    queue: deque[tuple[str, tuple[Node, ...], tuple[Node, ...]]] = deque([(path, (old,), (new,))])
    seen = set()
    while queue:
        path, old_nodes, new_nodes = queue.popleft()
        before, after = Place(old_nodes), Place(new_nodes)
        budget.spend(3 * (len(before.nodes) + len(after.nodes)))
        yield path, before, after
        new_children = after.children(path)
        for place, nodes in before.children(path).items():
            pair = (tuple(nodes), tuple(new_children.get(place, ())))
            if pair[1] and pair not in seen:
                seen.add(pair)
                queue.append((place, *pair))
