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


class _TooCostly(Exception):
    """Holds the offending schema, and what is wrong with it."""


def has_unevaluated(node: Schema) -> bool:
    """Whether the schema runs its sibling keywords again, to learn what they evaluated."""
    return "unevaluatedProperties" in node or "unevaluatedItems" in node


def expansion_errors(graph: SchemaGraph) -> list[FieldError]:
    try:
        # Recursion that descends into the value ends with it; recursion on the same value never does.
        for descend in (False, True):
            counter = _CostCounter(graph, descend)
            for _, node in graph.nodes:
                counter.cost(node)
    except _TooCostly as error:
        culprit, detail = error.args
        return [FieldError(pointer(path), detail) for path, node in graph.nodes if node is culprit]
    return []


class _CostCounter:
    """Counts the checks made of any one value, measuring each schema once."""

    def __init__(self, graph: SchemaGraph, descend: bool) -> None:
        self._graph, self._descend = graph, descend
        self._max_chain = MAX_CHAIN if descend else MAX_CHAIN_ON_ONE_VALUE
        self._costs: dict[int, _Cost] = {}
        self._ancestors: set[int] = set()

    def cost(self, node: Schema) -> _Cost:
        if id(node) in self._ancestors:
            if self._descend:
                return _Cost(0, 0)
            raise _TooCostly(node, "refers to itself in a loop; recurse only inside `properties` or `items`")
        if id(node) not in self._costs:
            cost = self._measure(node) if len(self._ancestors) <= self._max_chain else None
            if cost is None or cost.chain > self._max_chain:
                raise _TooCostly(node, f"chains more than {self._max_chain} schemas; flatten its references")
            if cost.checks > MAX_CHECKS:
                raise _TooCostly(node, f"expands to more than {MAX_CHECKS} checks of one value; simplify it")
            self._costs[id(node)] = cost
        return self._costs[id(node)]

    def _measure(self, node: Schema) -> _Cost:
        self._ancestors.add(id(node))
        beside = [self.cost(other) for other in self._graph.same_value_schemas(node)]
        below = [self.cost(child) for _, child in subschemas(node, INNER_VALUE if self._descend else ())]
        self._ancestors.remove(id(node))
        repeats = 3 if has_unevaluated(node) else 1
        return _Cost(
            1 + repeats * sum(cost.checks for cost in beside) + max((c.checks for c in below), default=0),
            1 + max((cost.chain for cost in beside + below), default=0),
        )
