"""Proves that one schema allows all that another does, or names the gaps.

No gap means a proof. A gap may be a false alarm, but only where the rules here run out.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from skill_registry_server.contracts.budget import Budget
from skill_registry_server.contracts.equivalence import Equivalence
from skill_registry_server.contracts.gaps import Gap, child_path, join_words, show
from skill_registry_server.contracts.limits import NOUNS, limit_gaps, max_size
from skill_registry_server.contracts.nodes import ANYTHING, NOTHING, SchemaNode, reachable
from skill_registry_server.contracts.shapes import Shape, Shapes, kinds_of, rules_for_field

_STRINGS = SchemaNode({"type": ["string"]})


class Goal(NamedTuple):
    """To prove: a value that is valid under all of `source` is valid under `target`."""

    source: tuple[SchemaNode, ...]
    target: SchemaNode
    path: str


Obligations = Iterator[Gap | Goal]


class Prover:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._equivalent = Equivalence(budget)
        self._shapes = Shapes(budget)
        self._assumed: dict[tuple[tuple[SchemaNode, ...], SchemaNode], None] = {}

    def gaps(self, source: SchemaNode, target: SchemaNode, path: str) -> list[Gap]:
        return list(dict.fromkeys(self._run([Goal((source,), target, path)])))

    def _run(self, obligations: Iterable[Gap | Goal]) -> Iterator[Gap]:
        # A goal that comes up again is assumed to hold. That ends recursive schemas, and is sound
        # because every goal is about a part of the value that the goal before it was about.
        queue = deque([obligations])
        while queue:
            for item in queue.popleft():
                if isinstance(item, Gap):
                    yield item
                elif item[:2] not in self._assumed:
                    self._assumed[item.source, item.target] = None
                    queue.append(self._expand(item))

    def _provable(self, obligations: Iterable[Gap | Goal]) -> bool:
        """Try a proof. If it fails, undo its assumptions."""
        before = len(self._assumed)
        if next(self._run(obligations), None) is None:
            return True
        while len(self._assumed) > before:
            self._assumed.popitem()
        return False

    def _expand(self, goal: Goal) -> Obligations:
        source, target, path = goal
        self._budget.consume(5)
        if target.allows_anything or any(self._equivalent.nodes(node, target) for node in source):
            return
        kinds = {shape.kind for shape in self._shapes.of([target])}
        shapes = self._shapes.of(source)
        if excess := [shape for shape in shapes if shape.kind not in kinds]:
            yield Gap(path, "values", _name_kinds(excess))
        for shape in shapes:
            if shape.kind in kinds:
                yield from self._check(shape, target, path)

    def _check(self, shape: Shape, target: SchemaNode, path: str) -> Obligations:
        for node in reachable([target]):
            self._budget.consume(10)
            if any(self._equivalent.nodes(part, node) for part in shape.parts):
                continue
            if shape.kind not in kinds_of(node):
                yield Gap(path, "values", _name_kinds([shape]))
                return
            lists = (shape.values or (), node.limits.get("enum", ()), node.limits.get("required", ()))
            self._budget.consume(sum(map(len, lists)))
            yield from limit_gaps(shape, node, path, self._shapes)
            if shape.kind == "object":
                yield from self._check_fields(shape, node, path)
                yield from self._check_extras(shape, node, path)
            elif shape.kind == "array":
                yield from self._check_items(shape, node, path)
            for keyword in "anyOf", "oneOf":
                if keyword in node.many and not self._shares(shape, node, keyword):
                    yield from self._check_union(shape, node.many[keyword], keyword, path)
            yield from (Gap(path, "unproven", f"`{rule}`") for rule in self._unproven(shape, node))

    def _check_fields(self, shape: Shape, node: SchemaNode, path: str) -> Obligations:
        open_ended = node.extras is ANYTHING and not node.patterns
        for name in node.properties if open_ended else shape.declared | node.properties:
            self._budget.consume(len(shape.parts) + 5 * len(node.patterns))
            source = tuple(rule for rule in shape.field(name) if rule is not ANYTHING)
            for target in rules_for_field(node, name):
                goal = Goal(source, target, child_path(path, name))
                if name not in shape.declared:
                    if NOTHING not in source and not self._provable([goal]):
                        yield Gap(goal.path, "unchecked")
                elif target is NOTHING and self._shapes.of(source):
                    yield Gap(goal.path, "forbidden")
                else:
                    yield goal

    def _check_extras(self, shape: Shape, node: SchemaNode, path: str) -> Obligations:
        """Check the fields that neither side declares."""
        if names := node.one.get("propertyNames"):
            source = [part.one["propertyNames"] for part in shape.parts if "propertyNames" in part.one]
            if shape.is_closed:
                source.append(SchemaNode({"enum": list(shape.declared)}))
            if not self._provable([Goal((*source, _STRINGS), names, path)]):
                yield Gap(path, "unproven", "`propertyNames`")
        if shape.is_closed:
            return
        for pattern, target in [*node.patterns.items(), (None, node.extras)]:
            if target is ANYTHING:
                continue
            excluded = node.patterns if pattern is None else ()
            for options in product(*(_options_for_extras(part, pattern, excluded) for part in shape.parts)):
                self._budget.consume(len(options))
                if target is NOTHING and self._shapes.of(options):
                    yield Gap(path, "values", "fields that it does not declare")
                else:
                    yield Goal(options, target, f"{path}.*")

    def _check_items(self, shape: Shape, node: SchemaNode, path: str) -> Obligations:
        positions = max(len(each.many.get("prefixItems", ())) for each in (node, *shape.parts))
        for index in islice(range(positions + 1), int(min(max_size(shape), positions + 1))):
            item_path = f"{path}[{index if index < positions else ''}]"
            yield Goal(tuple(part.item(index) for part in shape.parts), node.item(index), item_path)

    def _check_union(self, shape: Shape, branches: list[SchemaNode], keyword: str, path: str) -> Obligations:
        matches = self._shapes.overlapping(shape, branches)
        if not matches:
            yield Gap(path, "values", self._name_variant(shape))
        elif len(matches) == 1:
            yield from self._check(shape, matches[0], path)
        elif keyword == "anyOf" and any(self._provable(self._check(shape, each, path)) for each in matches):
            return
        elif len(values := shape.each_value()) > 1:
            for value in values:
                yield from self._check_union(value, matches, keyword, path)
        elif keyword == "anyOf" and (closest := self._closest_branch(shape, matches)):
            yield from self._check(shape, closest, path)
        else:
            yield Gap(path, "unproven", f"`{keyword}`")

    def _closest_branch(self, shape: Shape, branches: list[SchemaNode]) -> SchemaNode | None:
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
            return self._provable(self._check(shape, rule, ""))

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
            keywords = ("contains", "minContains", "maxContains")
            if node.has("contains") and not self._shares(shape, node, *keywords):
                yield "contains"
            if node.has("unevaluatedItems"):
                yield "unevaluatedItems"

    def _shares(self, shape: Shape, node: SchemaNode, *keywords: str) -> bool:
        return any(self._equivalent.keywords(part, node, keywords) for part in shape.parts)

    def _name_variant(self, shape: Shape) -> str:
        tags = self._shapes.tags(shape) if shape.kind == "object" else {}
        for name, values in tags.items():
            if values:
                return f"objects whose `{name}` is {join_words(sorted(value.decode() for value in values))}"
        if shape.kind == "object" and shape.required:
            return f"objects with {join_words([f'`{name}`' for name in shape.required], 'and')}"
        return _name_kinds([shape])


def _options_for_extras(node: SchemaNode, pattern: str | None, excluded: Iterable[str]) -> list[SchemaNode]:
    """One of these holds for an undeclared field that matches `pattern` and none of `excluded`."""
    if pattern in node.patterns:
        return [node.patterns[pattern]]
    if node.extras is ANYTHING:
        return [ANYTHING]
    return [node.extras, *(rule for each, rule in node.patterns.items() if each not in excluded)]


def _name_kinds(shapes: list[Shape]) -> str:
    words: dict[str, None] = {}
    for shape in shapes:
        words |= dict.fromkeys([NOUNS[shape.kind]] if shape.values is None else map(show, shape.values))
    if "integers" in words and "fractions" in words:
        words = {"numbers" if word == "integers" else word: None for word in words if word != "fractions"}
    return join_words(list(words))
