"""Whether two subschemas say the same, annotations aside, however their references are named."""

from collections import defaultdict
from collections.abc import Iterable

from skill_registry_server.contracts.budget import Budget
from skill_registry_server.contracts.nodes import SchemaNode
from skill_registry_server.core import jsontext

Pair = tuple[SchemaNode, SchemaNode]


class Equivalence:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._known: dict[Pair, bool] = {}
        self._known_in_part: dict[tuple[SchemaNode, SchemaNode, tuple[str, ...]], bool] = {}
        self._outlines: dict[SchemaNode, tuple[bytes, list[SchemaNode]]] = {}

    def nodes(self, one: SchemaNode, other: SchemaNode) -> bool:
        if one is other:
            return True
        if (one, other) not in self._known:
            self._settle((one, other))
        return self._known[one, other]

    def keywords(self, one: SchemaNode, other: SchemaNode, keywords: tuple[str, ...]) -> bool:
        """The same question, about some keywords alone."""
        if (key := (one, other, keywords)) not in self._known_in_part:
            self._known_in_part[key] = self._compare_keywords(*key)
        return self._known_in_part[key]

    def _compare_keywords(self, one: SchemaNode, other: SchemaNode, keywords: tuple[str, ...]) -> bool:
        if any(one.has(keyword) != other.has(keyword) for keyword in keywords):
            return False
        (label, children), (other_label, other_children) = _outline(one, keywords), _outline(other, keywords)
        self._budget.spend(1 + len(children))
        return label == other_label and all(map(self.nodes, children, other_children))

    def _settle(self, start: Pair) -> None:
        """Takes every pair below to be the same, then carries each difference up, so that cycles end."""
        parents: dict[Pair, list[Pair]] = defaultdict(list)
        self._known[start] = True
        unseen, differing = [start], []
        while unseen:
            pair = unseen.pop()
            (label, children), (other_label, other_children) = map(self._whole_outline, pair)
            if label != other_label:
                differing.append(pair)
                continue
            self._budget.spend(1 + len(children))
            for child in zip(children, other_children, strict=True):
                parents[child].append(pair)
                if child not in self._known:
                    self._known[child] = True
                    unseen.append(child)
                elif not self._known[child]:
                    differing.append(pair)
        while differing:
            pair = differing.pop()
            if self._known[pair]:
                self._known[pair] = False
                differing += parents[pair]

    def _whole_outline(self, node: SchemaNode) -> tuple[bytes, list[SchemaNode]]:
        if node not in self._outlines:
            self._outlines[node] = _outline(node, sorted([*node.limits, *node.one, *node.many, *node.named]))
        return self._outlines[node]


def _outline(node: SchemaNode, keywords: Iterable[str]) -> tuple[bytes, list[SchemaNode]]:
    """What the node says by itself, and its children in an order that equal labels share."""
    label: dict[str, object] = {}
    children: list[SchemaNode] = []
    for keyword in keywords:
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
