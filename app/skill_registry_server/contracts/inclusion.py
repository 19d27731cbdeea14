"""Proves that one schema allows all that another does, or names the gaps.

No gap means a proof. A gap may be a false alarm, but only where the rules here run out.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from skill_registry_server.contracts.budget import Budget
from skill_registry_server.contracts.equivalence import Equivalence
from skill_registry_server.contracts.gaps import Gap, below, in_words, show
from skill_registry_server.contracts.limits import NOUNS, limit_gaps, most
from skill_registry_server.contracts.nodes import ANYTHING, NOTHING, SchemaNode, reach
from skill_registry_server.contracts.shapes import (
    Shape,
    Shapes,
    kinds_of,
    options_for_extras,
    rules_for_field,
)

_STRINGS = SchemaNode({"type": ["string"]})


class Goal(NamedTuple):
    """To show that a value that meets all of `given` meets `wanted`."""

    given: tuple[SchemaNode, ...]
    wanted: SchemaNode
    path: str


Work = Iterator[Gap | Goal]


class Prover:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._same = Equivalence(budget)
        self._shapes = Shapes(budget)
        self._assumed: dict[tuple[tuple[SchemaNode, ...], SchemaNode], None] = {}

    def gaps(self, given: SchemaNode, wanted: SchemaNode, path: str) -> list[Gap]:
        return list(dict.fromkeys(self._run([Goal((given,), wanted, path)])))

    def _run(self, work: Iterable[Gap | Goal]) -> Iterator[Gap]:
        # A goal that comes up again is taken as met. That ends recursive schemas, and is sound
        # because every goal is about a part of the value that the goal before it was about.
        queue = deque([work])
        while queue:
            for item in queue.popleft():
                if isinstance(item, Gap):
                    yield item
                elif item[:2] not in self._assumed:
                    self._assumed[item.given, item.wanted] = None
                    queue.append(self._pursue(item))

    def _holds(self, work: Iterable[Gap | Goal]) -> bool:
        """Tries a proof that may fail, and then forgets what it assumed."""
        before = len(self._assumed)
        if next(self._run(work), None) is None:
            return True
        while len(self._assumed) > before:
            self._assumed.popitem()
        return False

    def _pursue(self, goal: Goal) -> Work:
        given, wanted, path = goal
        self._budget.spend(5)
        if wanted.allows_anything or any(self._same.nodes(node, wanted) for node in given):
            return
        kinds = {shape.kind for shape in self._shapes.of([wanted])}
        shapes = self._shapes.of(given)
        if strays := [shape for shape in shapes if shape.kind not in kinds]:
            yield Gap(path, "values", _name_kinds(strays))
        for shape in shapes:
            if shape.kind in kinds:
                yield from self._fit(shape, wanted, path)

    def _fit(self, shape: Shape, wanted: SchemaNode, path: str) -> Work:
        for node in reach([wanted], "allOf"):
            self._budget.spend(10)
            if any(self._same.nodes(part, node) for part in shape.parts):
                continue
            if shape.kind not in kinds_of(node):
                yield Gap(path, "values", _name_kinds([shape]))
                return
            lists = (shape.values or (), node.limits.get("enum", ()), node.limits.get("required", ()))
            self._budget.spend(sum(map(len, lists)))
            yield from limit_gaps(shape, node, path, self._shapes)
            if shape.kind == "object":
                yield from self._fit_fields(shape, node, path)
                yield from self._fit_extras(shape, node, path)
            elif shape.kind == "array":
                yield from self._fit_items(shape, node, path)
            for keyword in "anyOf", "oneOf":
                if keyword in node.many and not self._shares(shape, node, keyword):
                    yield from self._fit_union(shape, node.many[keyword], keyword, path)
            yield from (Gap(path, "unproven", f"`{rule}`") for rule in self._unproven(shape, node))

    def _fit_fields(self, shape: Shape, node: SchemaNode, path: str) -> Work:
        open_ended = node.extras is ANYTHING and not node.patterns
        for name in node.properties if open_ended else shape.declared | node.properties:
            self._budget.spend(len(shape.parts) + 5 * len(node.patterns))
            given = tuple(rule for rule in shape.field(name) if rule is not ANYTHING)
            for wanted in rules_for_field(node, name):
                goal = Goal(given, wanted, below(path, name))
                if name not in shape.declared:
                    if NOTHING not in given and not self._holds([goal]):
                        yield Gap(goal.path, "unchecked")
                elif wanted is NOTHING and self._shapes.of(given):
                    yield Gap(goal.path, "unwanted")
                else:
                    yield goal

    def _fit_extras(self, shape: Shape, node: SchemaNode, path: str) -> Work:
        """The fields that neither side names."""
        if names := node.one.get("propertyNames"):
            given = [part.one["propertyNames"] for part in shape.parts if "propertyNames" in part.one]
            if shape.is_closed:
                given.append(SchemaNode({"enum": list(shape.declared)}))
            if not self._holds([Goal((*given, _STRINGS), names, path)]):
                yield Gap(path, "unproven", "`propertyNames`")
        if shape.is_closed:
            return
        for pattern, wanted in [*node.patterns.items(), (None, node.extras)]:
            if wanted is ANYTHING:
                continue
            excluded = node.patterns if pattern is None else ()
            for options in product(*(options_for_extras(part, pattern, excluded) for part in shape.parts)):
                self._budget.spend(len(options))
                if wanted is NOTHING and self._shapes.of(options):
                    yield Gap(path, "values", "fields that it does not declare")
                else:
                    yield Goal(options, wanted, f"{path}.*")

    def _fit_items(self, shape: Shape, node: SchemaNode, path: str) -> Work:
        positions = max(len(each.many.get("prefixItems", ())) for each in (node, *shape.parts))
        for index in islice(range(positions + 1), int(min(most(shape), positions + 1))):
            place = f"{path}[{index if index < positions else ''}]"
            yield Goal(tuple(part.item(index) for part in shape.parts), node.item(index), place)

    def _fit_union(self, shape: Shape, branches: list[SchemaNode], keyword: str, path: str) -> Work:
        near = self._shapes.overlapping(shape, branches)
        if not near:
            yield Gap(path, "values", self._name_variant(shape))
        elif len(near) == 1:
            yield from self._fit(shape, near[0], path)
        elif keyword == "anyOf" and any(self._holds(self._fit(shape, branch, path)) for branch in near):
            return
        elif len(values := shape.each_value()) > 1:
            for value in values:
                yield from self._fit_union(value, near, keyword, path)
        elif keyword == "anyOf" and (counterpart := self._counterpart(shape, near)):
            yield from self._fit(shape, counterpart, path)
        else:
            yield Gap(path, "unproven", f"`{keyword}`")

    def _counterpart(self, shape: Shape, branches: list[SchemaNode]) -> SchemaNode | None:
        """The branch that shares the most fields with the shape. Its gaps say more than the union's."""
        declared = (
            {name for each in self._shapes.of([branch]) for name in each.declared} for branch in branches
        )
        shared = [len(names & shape.declared.keys()) for names in declared]
        best = max(shared)
        return branches[shared.index(best)] if shape.kind == "object" and shared.count(best) == 1 else None

    def _unproven(self, shape: Shape, node: SchemaNode) -> Iterator[str]:
        """The node's conditional rules that the shape neither shares nor plainly meets."""

        def meets(rule: SchemaNode) -> bool:
            return self._holds(self._fit(shape, rule, ""))

        banned = node.one.get("not")
        if banned and not self._shares(shape, node, "not") and self._shapes.may_overlap(shape, banned):
            yield "not"
        if "if" in node.one and not self._shares(shape, node, "if", "then", "else"):
            then, otherwise = node.one.get("then", ANYTHING), node.one.get("else", ANYTHING)
            if not meets(otherwise) or (self._shapes.may_overlap(shape, node.one["if"]) and not meets(then)):
                yield "if"
        if shape.kind == "object":
            rules = node.named.get("dependentSchemas", {}).items()
            unmet = (NOTHING not in shape.field(name) and not meets(rule) for name, rule in rules)
            if rules and not self._shares(shape, node, "dependentSchemas") and any(unmet):
                yield "dependentSchemas"
            if node.has("unevaluatedProperties"):
                yield "unevaluatedProperties"
        elif shape.kind == "array":
            if node.has("contains") and not self._shares(
                shape, node, "contains", "minContains", "maxContains"
            ):
                yield "contains"
            if node.has("unevaluatedItems"):
                yield "unevaluatedItems"

    def _shares(self, shape: Shape, node: SchemaNode, *keywords: str) -> bool:
        return any(self._same.keywords(part, node, keywords) for part in shape.parts)

    def _name_variant(self, shape: Shape) -> str:
        tags = self._shapes.tags(shape) if shape.kind == "object" else {}
        for name, values in tags.items():
            if values:
                return f"objects whose `{name}` is {in_words(sorted(value.decode() for value in values))}"
        if shape.kind == "object" and shape.required:
            return f"objects with {in_words([f'`{name}`' for name in shape.required], 'and')}"
        return _name_kinds([shape])


def _name_kinds(shapes: list[Shape]) -> str:
    words: dict[str, None] = {}
    for shape in shapes:
        words |= dict.fromkeys([NOUNS[shape.kind]] if shape.values is None else map(show, shape.values))
    if "integers" in words and "fractions" in words:
        words = {"numbers" if word == "integers" else word: None for word in words if word != "fractions"}
    return in_words(list(words))
