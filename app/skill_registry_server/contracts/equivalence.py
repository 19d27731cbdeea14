"""Whether two subschemas are the same, ignoring annotations and the names of references."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from skill_registry_server.contracts.budget import Budget
from skill_registry_server.contracts.nodes import SchemaNode
from skill_registry_server.core import jsontext

Pair = tuple[SchemaNode, SchemaNode]


class Equivalence:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._results: dict[Pair, bool] = {}
        self.keywords = cache(self._same_keywords)
        self._signature_of = cache(_signature)

    def nodes(self, one: SchemaNode, other: SchemaNode) -> bool:
        if one is other:
            return True
        if (one, other) not in self._results:
            self._compare((one, other))
        return self._results[one, other]

    def _same_keywords(self, one: SchemaNode, other: SchemaNode, keywords: tuple[str, ...]) -> bool:
        if any(one.has(keyword) != other.has(keyword) for keyword in keywords):
            return False
        label, children = _signature(one, keywords)
        other_label, other_children = _signature(other, keywords)
        self._budget.consume(1 + len(children))
        return label == other_label and all(map(self.nodes, children, other_children))

    def _compare(self, start: Pair) -> None:
        """Assume that every pair below is the same, then propagate each difference up. This ends on cycles."""
        parents: dict[Pair, list[Pair]] = defaultdict(list)
        self._results[start] = True
        pending, differing = [start], []
        while pending:
            pair = pending.pop()
            (label, children), (other_label, other_children) = map(self._signature_of, pair)
            if label != other_label:
                differing.append(pair)
                continue
            self._budget.consume(1 + len(children))
            for child in zip(children, other_children, strict=True):
                parents[child].append(pair)
                if child not in self._results:
                    self._results[child] = True
                    pending.append(child)
                elif not self._results[child]:
                    differing.append(pair)
        while differing:
            pair = differing.pop()
            if self._results[pair]:
                self._results[pair] = False
                differing += parents[pair]


def _signature(node: SchemaNode, keywords: Iterable[str] = ()) -> tuple[bytes, list[SchemaNode]]:
    """A label for these keywords (by default all), and their children in an order that equal labels share."""
    label: dict[str, object] = {}
    children: list[SchemaNode] = []
    for keyword in keywords or sorted([*node.limits, *node.one, *node.many, *node.named]):
        if keyword in node.limits:
            label[keyword] = node.limits[keyword]
        elif keyword in node.one:
            label[keyword] = 1
            children.append(node.one[keyword])
        elif keyword in node.many:
            label[keyword] = len(node.many[keyword])
            children += node.many[keyword]
        elif keyword in node.named:
            label[keyword] = names = sorted(node.named[keyword])
            children += (node.named[keyword][name] for name in names)
    return jsontext.canonical(label), children
