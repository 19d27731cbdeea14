"""Adapts a schema to a provider, which rejects a whole request over one tool that it cannot read.

What the model is shown may be wider than the skill's schema, never narrower: calls are still checked
against the original.
"""

import re
from collections.abc import Callable
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.validation.dialects import rewrite_boolean_bounds
from skill_registry_server.validation.schema_graph import ALWAYS, Schema, SchemaGraph

_REJECTED_AT_ROOT = ("allOf", "anyOf", "oneOf", "not", "enum", "const", "$ref")
_ANTHROPIC_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def for_mcp(schema: Schema | None) -> Schema:
    """An object at the root, whose properties are objects too, never `true` or `false`."""
    root = {**(schema or {}), "type": "object"}
    root["properties"] = {name: _as_object(each) for name, each in _mapping(root, "properties").items()}
    return root


def for_openai(schema: Schema | None) -> Schema:
    return _rewritten(_with_plain_root(schema), _add_items)


def for_anthropic(schema: Schema | None) -> Schema:
    root = _with_plain_root(schema)
    # A name that Anthropic does not take as a property can still be stated as a pattern.
    for name in [name for name in root["properties"] if not _ANTHROPIC_NAME.fullmatch(name)]:
        pattern = "^" + re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name) + "$"
        root["patternProperties"] = {
            **_mapping(root, "patternProperties"),
            pattern: root["properties"].pop(name),
        }
    return root


def for_gemini(schema: Schema | None) -> Schema:
    return _rewritten(_with_plain_root(schema), _add_items, _const_to_enum, _isolate_ref)


def _with_plain_root(schema: Schema | None) -> Schema:
    """A copy in draft 2020-12. A choice at the root has its fields merged, and its rule quoted."""
    root = _rewritten(jsontext.decode(jsontext.encode(schema or {})), _upgrade_to_2020)
    rule = {keyword: root[keyword] for keyword in _REJECTED_AT_ROOT if keyword in root}
    if not rule:
        return for_mcp(root)
    choices, required = _fields(root, SchemaGraph(root), {})
    properties = {
        name: {"anyOf": list(forms.values())} if len(forms) > 1 else next(iter(forms.values()))
        for name, forms in choices.items()
    }
    plain = {key: value for key, value in root.items() if key not in rule}
    plain |= {"properties": properties, "required": required}
    if rule.keys() != {"$ref"}:
        quoted = f"The arguments must also fit this JSON Schema: {jsontext.dumps(rule)}"
        plain["description"] = f"{root.get('description', '')}\n{quoted}".lstrip()
    return for_mcp(plain)


_Fields = tuple[dict[str, dict[bytes, Any]], list[str]]
"""Each property's distinct forms stay flat: nested, they would double with each level of shared references."""


def _fields(node: Any, graph: SchemaGraph, known: dict[int, _Fields]) -> _Fields:
    """The properties that an object may have through any branch, and those that it always needs."""
    if not isinstance(node, dict):
        return {}, []
    if id(node) in known:
        return known[id(node)]
    known[id(node)] = {}, []
    own = {name: {jsontext.canonical(each): each} for name, each in _mapping(node, "properties").items()}
    parts = [(own, node.get("required", []))]
    parts += [_fields(each, graph, known) for each in graph.same_value_schemas(node, ALWAYS)]
    for keyword in ("anyOf", "oneOf"):
        if branches := [_fields(each, graph, known) for each in node.get(keyword, [])]:
            parts.append(_union(branches))
    properties: dict[str, Any] = {}
    for declared, _ in parts:
        properties |= {name: each for name, each in declared.items() if name not in properties}
    known[id(node)] = properties, list(dict.fromkeys(name for _, names in parts for name in names))
    return known[id(node)]


def _union(branches: list[_Fields]) -> _Fields:
    choices: dict[str, dict[bytes, Any]] = {}
    for declared, _ in branches:
        for name, forms in declared.items():
            choices.setdefault(name, {}).update(forms)
    return choices, [name for name in branches[0][1] if all(name in names for _, names in branches)]


def _rewritten(schema: Schema, *changes: Callable[[Schema], None]) -> Schema:
    for _, node in SchemaGraph(schema).nodes:
        for change in changes:
            change(node)
    return schema


def _upgrade_to_2020(node: Schema) -> None:
    node.pop("$schema", None)
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    rewrite_boolean_bounds(node)


def _add_items(node: Schema) -> None:
    kind = node.get("type")
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        node["items"] = _as_object(node.get("items", True))


def _const_to_enum(node: Schema) -> None:
    if "const" in node:
        node["enum"] = [node.pop("const")]


def _isolate_ref(node: Schema) -> None:
    if "$ref" in node and "anyOf" not in node and not all(key.startswith("$") for key in node):
        node["anyOf"] = [{"$ref": node.pop("$ref")}]


def _as_object(schema: Any) -> Any:
    if isinstance(schema, dict):
        return schema
    return {} if schema else {"not": {}}


def _mapping(node: Schema, keyword: str) -> dict[str, Any]:
    return dict(node.get(keyword) or {})
