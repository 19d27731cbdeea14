"""Reads a JSON Schema of any draft into nodes, following its references."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import jsonschema_rs

from skill_registry_server.contracts.budget import Budget, Unprovable
from skill_registry_server.contracts.nodes import ANYTHING, NOTHING, SchemaNode, reachable
from skill_registry_server.core import jsontext
from skill_registry_server.validation.arguments import ArgumentChecker
from skill_registry_server.validation.dialects import LIMITS, rewrite_boolean_bounds
from skill_registry_server.validation.schema_graph import HOLDS_LIST, HOLDS_MAP, HOLDS_ONE, Schema
from skill_registry_server.validation.validator import fetch_nothing

_FOR_ALL_DRAFTS = LIMITS | {"allOf", "anyOf", "oneOf", "not", "dependencies", "$ref"}
_FOR_ALL_DRAFTS |= {"items", "properties", "patternProperties", "additionalProperties"}
_SINCE_6 = {"const", "contains", "propertyNames"}
_SINCE_7 = _SINCE_6 | {"if", "then", "else"}
_SINCE_2019 = _SINCE_7 | {"dependentRequired", "dependentSchemas", "minContains", "maxContains"}
_SINCE_2019 |= {"unevaluatedProperties", "unevaluatedItems"}
_CONTENT = {"contentEncoding", "contentMediaType"}
# The keywords that can reject a value. To its draft, any other is an annotation.
_ASSERTIONS = {
    jsonschema_rs.Draft4: _FOR_ALL_DRAFTS | {"additionalItems"},
    jsonschema_rs.Draft6: _FOR_ALL_DRAFTS | _SINCE_6 | _CONTENT | {"additionalItems"},
    jsonschema_rs.Draft7: _FOR_ALL_DRAFTS | _SINCE_7 | _CONTENT | {"additionalItems"},
    jsonschema_rs.Draft201909: _FOR_ALL_DRAFTS | _SINCE_2019 | {"additionalItems", "$recursiveRef"},
    jsonschema_rs.Draft202012: _FOR_ALL_DRAFTS | _SINCE_2019 | {"prefixItems", "$dynamicRef"},
}
_CORE_KEYWORDS = {"$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$defs", "definitions", "$ref"}


def read_graph(schema: Schema, budget: Budget) -> SchemaNode:
    try:
        return _Reader(schema, budget).read()
    except (jsonschema_rs.ReferencingError, ValueError):
        raise Unprovable("a reference in it cannot be followed") from None


def as_arguments(root: SchemaNode, schema: Schema) -> SchemaNode:
    """Add the registry's own rule for a call: an object, with no argument that the schema does not name."""
    try:
        checker = ArgumentChecker(schema)
    except ValueError:
        raise Unprovable("it is no valid schema") from None
    call = SchemaNode({"type": ["object"]}, many={"allOf": [root]})
    if not checker.allows_extras:
        call.named["properties"] = dict.fromkeys(checker.accepted, ANYTHING)
        call.named["patternProperties"] = dict.fromkeys(checker.patterns, ANYTHING)
        call.one["additionalProperties"] = NOTHING
    return call


class _Reader:
    def __init__(self, schema: Schema, budget: Budget) -> None:
        self._budget = budget
        self._start = _resolve(schema)
        self._draft = self._start.draft
        self._targets: dict[tuple[str, str], SchemaNode] = {}
        self._unread: list[tuple[SchemaNode, Any, jsonschema_rs.Resolver]] = []

    def read(self) -> SchemaNode:
        root = self._node(self._start.contents, self._start.resolver)
        nodes = []
        while self._unread:
            nodes.append(self._unread[-1][0])
            self._fill(*self._unread.pop())
        for node in nodes:
            _rewrite_unevaluated(node, self._budget)
        return root

    def _node(self, schema: Any, resolver: jsonschema_rs.Resolver) -> SchemaNode:
        if isinstance(schema, bool):
            return ANYTHING if schema else NOTHING
        node = SchemaNode()
        self._unread.append((node, schema, resolver))
        return node

    def _child(self, schema: Any, resolver: jsonschema_rs.Resolver) -> SchemaNode:
        if isinstance(schema, dict):
            own_id = schema.get("id" if self._draft == jsonschema_rs.Draft4 else "$id")
            if isinstance(own_id, str) and not self._is_bare_reference(schema):
                resolver = resolver.lookup(own_id).resolver
        return self._node(schema, resolver)

    def _target(self, reference: str, resolver: jsonschema_rs.Resolver) -> SchemaNode:
        key = (resolver.base_uri, reference)
        if key not in self._targets:
            resolved = resolver.lookup(reference)
            # Each spelling of a reference reads its target anew.
            self._budget.consume(len(jsontext.encode(resolved.contents)) // 4)
            self._targets[key] = self._node(resolved.contents, resolved.resolver)
        return self._targets[key]

    def _is_bare_reference(self, schema: Schema) -> bool:
        """Up to draft 7, whatever stands beside a `$ref` is ignored."""
        return "$ref" in schema and self._draft <= jsonschema_rs.Draft7

    def _fill(self, node: SchemaNode, schema: Schema, resolver: jsonschema_rs.Resolver) -> None:
        known = {"$ref"} if self._is_bare_reference(schema) else _ASSERTIONS[self._draft]
        rules = {keyword: value for keyword, value in schema.items() if keyword in known}
        if "format" in rules and rules["format"] not in _formats(self._draft):
            del rules["format"]
        node.annotations = {k: v for k, v in schema.items() if k not in rules and k not in _CORE_KEYWORDS}
        if "$dynamicRef" in rules or "$recursiveRef" in rules:
            raise Unprovable("the meaning of a dynamic reference depends on the path to it")
        if "$schema" in schema and _resolve({"$schema": schema["$schema"]}).draft != self._draft:
            raise Unprovable("it mixes drafts of JSON Schema")
        reference = rules.pop("$ref", None)
        for keyword, value in _modernised(rules, self._draft):
            if keyword in HOLDS_ONE:
                node.one[keyword] = self._child(value, resolver)
            elif keyword in HOLDS_LIST:
                node.many.setdefault(keyword, []).extend(self._child(each, resolver) for each in value)
            elif keyword in HOLDS_MAP:
                node.named[keyword] = {name: self._child(each, resolver) for name, each in value.items()}
            else:
                node.limits[keyword] = value
        if reference is not None:
            node.many.setdefault("allOf", []).append(self._target(reference, resolver))


def _modernised(rules: Schema, draft: int) -> Iterator[tuple[str, Any]]:
    if isinstance(rules.get("type"), str):
        rules["type"] = [rules["type"]]
    further_items = rules.pop("additionalItems", True)
    if isinstance(rules.get("items"), list):
        rules["prefixItems"], rules["items"] = rules["items"], further_items
    if draft == jsonschema_rs.Draft4:
        rewrite_boolean_bounds(rules)
        if {"integer", "number"} & set(rules.get("type", ())) == {"integer"}:
            rules["integers of draft 4"] = True  # It rejects 1.0, which later drafts accept.
    for name, needs in rules.pop("dependencies", {}).items():
        keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
        if name in rules.setdefault(keyword, {}):
            raise Unprovable("it mixes drafts of JSON Schema")
        rules[keyword] = rules[keyword] | {name: needs}
    if "const" in rules:
        only = [rules.pop("const")]
        yield ("allOf", [{"enum": only}]) if "enum" in rules else ("enum", only)
    yield from rules.items()


def _rewrite_unevaluated(node: SchemaNode, budget: Budget) -> None:
    """Rewrite `unevaluatedProperties` as `additionalProperties`, unless the names depend on the value."""
    if "unevaluatedProperties" not in node.one:
        return
    parts = reachable([node])
    budget.consume(sum(3 + len(part.properties) for part in parts))
    conditional = ("anyOf", "oneOf", "if", "dependentSchemas", "additionalProperties")
    if any(part.has(keyword) for part in parts for keyword in conditional):
        return
    if any(part.has("unevaluatedProperties") for part in parts[1:]):
        return
    for keyword in "properties", "patternProperties":
        names = {name: ANYTHING for part in parts for name in part.named.get(keyword, ())}
        node.named[keyword] = names | node.named.get(keyword, {})
    node.one["additionalProperties"] = node.one.pop("unevaluatedProperties")


def _resolve(schema: Schema) -> jsonschema_rs.Resolved:
    registry = jsonschema_rs.Registry([("urn:root", schema)], retriever=fetch_nothing)
    return registry.resolver("urn:root").lookup("")


@cache
def _formats(draft: int) -> frozenset[str]:
    return frozenset(jsonschema_rs.known_formats(draft))
