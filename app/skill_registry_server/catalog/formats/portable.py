"""Restates any schema that the registry accepts in the part of draft 2020-12 that other software can read.

The result may be wider than the original, never narrower. A rule that is taken out is quoted in the description.
"""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from skill_registry_server.catalog.formats.patterns import portable_pattern
from skill_registry_server.core import jsontext
from skill_registry_server.validation.dialects import rewrite_boolean_bounds
from skill_registry_server.validation.schema_graph import (
    APPLICATORS,
    BY_NAME,
    REFERENCES,
    Schema,
    SchemaGraph,
    subschemas,
)

_UNEVALUATED = {"unevaluatedProperties", "unevaluatedItems"}
_SINCE_2019 = {"dependentRequired", "dependentSchemas", "minContains", "maxContains", *_UNEVALUATED}
_SINCE_7 = {"if", "then", "else", "prefixItems", "$dynamicRef", "$recursiveRef", *_SINCE_2019}
_IGNORED_IN_DRAFT = {
    "draft-04": {"const", "contains", "propertyNames", *_SINCE_7},
    "draft-06": _SINCE_7,
    "draft-07": _SINCE_7 - {"if", "then", "else"},
    "2019-09": {"prefixItems", "$dynamicRef"},
    "2020-12": {"$recursiveRef"},
}
_NOTE_TYPES: dict[str, type] = {
    **dict.fromkeys(("title", "description", "$comment", "contentMediaType", "contentEncoding"), str),
    **dict.fromkeys(("deprecated", "readOnly", "writeOnly"), bool),
    "examples": list,
    "default": object,
}
# Ajv gives `nullable`, `id` and the bounds on a format meanings of its own, and throws on most uses of them.
_LEFT_OUT = re.compile(
    r"\$(?!comment$).*|definitions|contentSchema|nullable|id|format(Exclusive)?M(in|ax)imum", re.DOTALL
)
_VALUES = {"const", "enum", "default", "examples", "dependentRequired"}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")

# Where one of these applies, widening another part of the schema can narrow the whole.
_NEGATING = {"not", "if", "then", "else", "maxContains", *_UNEVALUATED}
# Clients round numbers, have formats of their own, and may read the schema as draft 7.
_CHECKED_DIFFERENTLY = {"format", "multipleOf", "uniqueItems", "contains", "minContains"}
_INHERITED_IN_JAVASCRIPT = re.compile(
    r"constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|__\w+__"
)
# Ajv nests the code for each branch inside that for the one before, and runs out of stack.
_MAX_BRANCHES = 500


def portable(schema: Schema, *, enforced: bool = False) -> Schema:
    """A copy whose references all name entries of its `$defs`.

    If clients check values against it, it is `enforced`, and keeps only rules that they check as we do.
    """
    copier = _Copier(schema)
    root = copier.document()
    if enforced:
        return rewritten(root, _drop_negations, _keep_enforceable)
    return rewritten(root, _drop_negations) if copier.has_widened else root


def rewritten(schema: Schema, *changes: Callable[[Schema], object]) -> Schema:
    """Change each part of the schema in place, from the root down."""
    for change in changes:
        change(schema)
    for _, child in subschemas(schema):
        rewritten(child, *changes)
    return schema


def quote_rules(node: Schema, keywords: Iterable[str], subject: str = "The value") -> None:
    """Move these keywords into the description, where a model still reads them."""
    moved = set(keywords)
    if rule := {keyword: node.pop(keyword) for keyword in list(node) if keyword in moved}:
        quoted = f"{subject} must also fit this JSON Schema: {jsontext.dumps(rule)}"
        node["description"] = f"{node.get('description', '')}\n{quoted}".lstrip()


class _Copier:
    """Copies a schema into draft 2020-12, and notes whether any rule had to go."""

    def __init__(self, schema: Schema) -> None:
        self._graph = graph = SchemaGraph(schema)
        declared = [str(node["$schema"]) for _, node in graph.nodes if "$schema" in node]
        drafts = {draft for draft in _IGNORED_IN_DRAFT if any(draft in uri for uri in declared)}
        if not any(draft in str(schema.get("$schema")) for draft in drafts):
            drafts.add("2020-12")
        # In a mix of drafts, only what all of them enforce is kept.
        self._ignored = {keyword for draft in drafts for keyword in _IGNORED_IN_DRAFT[draft]}
        self._ref_hides_siblings = any(draft.startswith("draft") for draft in drafts)
        self.has_widened = len(drafts) > 1
        self._paths = {id(node): path for path, node in graph.nodes}
        self._names: dict[int, str] = {}
        self._targets: dict[str, Schema] = {}
        self._uncopied: list[str] = []

    def document(self) -> Schema:
        root: Schema = self._copy(self._graph.root)
        anchors = set()
        for name in self._uncopied:  # Grows, as a target may refer to others.
            target = self._targets[name]
            copy = root.setdefault("$defs", {})[name] = self._copy(target)
            if _NAME.fullmatch(anchor := str(target.get("$anchor", ""))) and anchor not in anchors:
                anchors.add(anchor)
                copy["$anchor"] = target["$anchor"]
        return root

    def _copy(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self._copy(each) for each in node]
        if not isinstance(node, dict):
            return node
        only_notes = self._ref_hides_siblings and "$ref" in node
        copy: Schema = {}
        for keyword, value in node.items():
            if keyword in _NOTE_TYPES:
                if isinstance(value, _NOTE_TYPES[keyword]):
                    copy[keyword] = value
            elif only_notes or keyword in self._ignored or _LEFT_OUT.fullmatch(keyword):
                continue
            elif _has_too_many_branches(keyword, value):
                copy[keyword] = value  # To be quoted as it was written.
            elif keyword in BY_NAME:
                copy[keyword] = {name: self._copy(each) for name, each in value.items()}
            elif keyword in APPLICATORS:
                copy[keyword] = self._copy(value)
            # Ajv looks for ids and anchors inside keywords that it does not know.
            elif keyword in _VALUES or not isinstance(value, dict) or b'"$' not in jsontext.encode(value):
                copy[keyword] = value
        rewrite_boolean_bounds(copy)
        self._restate_tuple(node, copy)
        self._restate_values(copy)
        self._restate_references(node, copy)
        return copy

    def _restate_tuple(self, node: Schema, copy: Schema) -> None:
        rest = copy.pop("additionalItems", None)
        if isinstance(copy.get("items"), list):
            if first := copy.pop("items"):
                copy["prefixItems"] = first
            if rest is not None:
                copy["items"] = rest
        elif "prefixItems" in node and "prefixItems" in self._ignored:
            self._widen(copy, "items")

    def _restate_values(self, copy: Schema) -> None:
        if "pattern" in copy:
            if (pattern := portable_pattern(copy["pattern"])) is None:
                self._widen(copy, "pattern")
            else:
                copy["pattern"] = pattern
        if by_pattern := copy.get("patternProperties"):
            restated = {portable_pattern(pattern): each for pattern, each in by_pattern.items()}
            if None in restated or len(restated) < len(by_pattern):
                copy["patternProperties"] = dict.fromkeys(by_pattern, True)
                copy.pop("additionalProperties", None)
                self._widen(copy, "patternProperties")
            else:
                copy["patternProperties"] = restated
        if copy.get("enum") == []:
            self._widen(copy, "enum")
        for keyword, value in list(copy.items()):
            if (keyword in _BOUNDS and isinstance(value, Decimal)) or _has_too_many_branches(keyword, value):
                self._widen(copy, keyword)

    def _restate_references(self, node: Schema, copy: Schema) -> None:
        if not (used := node.keys() & REFERENCES):
            return
        targets = [] if used & self._ignored else self._graph.same_value_schemas(node, ())
        references = [{"$ref": f"#/$defs/{self._name(target)}"} for target in targets]
        if len(references) == 1:
            copy |= references[0]
        elif references:
            # Which target of a dynamic reference applies depends on the way there.
            copy["allOf"] = [*copy.get("allOf", ()), {"anyOf": references}]
        self.has_widened |= len(references) != 1 or len(used) > 1

    def _name(self, target: Schema) -> str:
        if id(target) not in self._names:
            name = "_".join(_NAME.findall(str(("root", *self._paths[id(target)])[-1]))) or "part"
            while name in self._targets or _INHERITED_IN_JAVASCRIPT.fullmatch(name):
                name += f"_{len(self._names)}"
            self._names[id(target)], self._targets[name] = name, target
            self._uncopied.append(name)
        return self._names[id(target)]

    def _widen(self, copy: Schema, keyword: str) -> None:
        self.has_widened = True
        quote_rules(copy, [keyword])


def _has_too_many_branches(keyword: str, value: Any) -> bool:
    return keyword in ("anyOf", "oneOf") and len(value) > _MAX_BRANCHES


def _drop_negations(node: Schema) -> None:
    quote_rules(node, _NEGATING)
    if "oneOf" in node and "anyOf" in node:
        node["allOf"] = [*node.get("allOf", ()), {"anyOf": node.pop("oneOf")}]
    elif "oneOf" in node:
        node["anyOf"] = node.pop("oneOf")


def _keep_enforceable(node: Schema) -> None:
    unsafe = set(_CHECKED_DIFFERENTLY)
    if portable_pattern(node.get("pattern", ""), enforced=True) is None:
        unsafe.add("pattern")
    if "patternProperties" in node:
        unsafe |= {"patternProperties", "additionalProperties"}
    if "prefixItems" in node:
        unsafe.add("items")
    if any(isinstance(each, dict | list) for each in (*node.get("enum", ()), node.get("const"))):
        unsafe |= {"enum", "const"}
    # Ajv finds a field such as `constructor` on every object.
    for keyword in ("properties", "dependencies"):
        for name in list(filter(_INHERITED_IN_JAVASCRIPT.fullmatch, node.get(keyword, ()))):
            del node[keyword][name]
            unsafe.add("additionalProperties")
    quote_rules(node, unsafe)
