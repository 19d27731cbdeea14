"""Finds the schemas that would loop, explode or overflow the stack, without running them."""

from typing import NamedTuple

from skill_registry_server.core.errors import FieldError, pointer
from skill_registry_server.validation.schema_graph import INNER_VALUE, Schema, SchemaGraph, subschemas

MAX_CHECKS = 20_000
MAX_CHAIN = 200
MAX_CHAIN_ON_ONE_VALUE = 40


class _Cost(NamedTuple):
    checks: int
    chain: int


class _Runaway(Exception):
    """Holds the schema at fault, and what is wrong with it."""


def looks_back(node: Schema) -> bool:
    """Such a schema runs its neighbours again, to learn what they evaluated."""
    return "unevaluatedProperties" in node or "unevaluatedItems" in node


def expansion_errors(graph: SchemaGraph) -> list[FieldError]:
    try:
        # Recursion that steps into the value ends with it; recursion on the same value never does.
        for descend in (False, True):
            meter = _Meter(graph, descend)
            for _, node in graph.nodes:
                meter.cost(node)
    except _Runaway as runaway:
        culprit, detail = runaway.args
        return [FieldError(pointer(path), detail) for path, node in graph.nodes if node is culprit]
    return []


class _Meter:
    """Counts the checks made of any one value, measuring each schema once."""

    def __init__(self, graph: SchemaGraph, descend: bool) -> None:
        self._graph, self._descend = graph, descend
        self._max_chain = MAX_CHAIN if descend else MAX_CHAIN_ON_ONE_VALUE
        self._costs: dict[int, _Cost] = {}
        self._above: set[int] = set()

    def cost(self, node: Schema) -> _Cost:
        if id(node) in self._above:
            if self._descend:
                return _Cost(0, 0)
            raise _Runaway(node, "refers to itself in a loop; recurse only inside `properties` or `items`")
        if id(node) not in self._costs:
            cost = self._measure(node) if len(self._above) <= self._max_chain else None
            if cost is None or cost.chain > self._max_chain:
                raise _Runaway(node, f"chains more than {self._max_chain} schemas; flatten its references")
            if cost.checks > MAX_CHECKS:
                raise _Runaway(node, f"expands to more than {MAX_CHECKS} checks of one value; simplify it")
            self._costs[id(node)] = cost
        return self._costs[id(node)]

    def _measure(self, node: Schema) -> _Cost:
        self._above.add(id(node))
        beside = [self.cost(other) for other in self._graph.beside(node)]
        below = [self.cost(child) for _, child in subschemas(node, INNER_VALUE if self._descend else ())]
        self._above.remove(id(node))
        repeats = 3 if looks_back(node) else 1
        return _Cost(
            1 + repeats * sum(cost.checks for cost in beside) + max((c.checks for c in below), default=0),
            1 + max((cost.chain for cost in beside + below), default=0),
        )
