"""Adapts a schema to a provider, which rejects a whole request over one tool that it cannot read.

What the model is shown may be wider than the skill's schema, never narrower: calls are still checked
against the original.
"""

import re
from copy import deepcopy
from typing import Any

from skill_registry_server.catalog.formats.portable import portable, quote_rules, rewritten
from skill_registry_server.core import jsontext
from skill_registry_server.validation.aliases import aliases
from skill_registry_server.validation.schema_checks import LATEST_DRAFT
from skill_registry_server.validation.schema_graph import ALWAYS, Schema, SchemaGraph

_REJECTED_AT_ROOT = frozenset({"allOf", "anyOf", "oneOf", "not", "enum", "const"})
_RULES_ON_NAMES = {"if", "then", "else", "propertyNames", "unevaluatedProperties"}
_RULES_ON_NAMES |= {"dependencies", "dependentRequired", "dependentSchemas"}
_HEADER = "x-mcp-header"


def for_mcp(schema: Schema | None) -> Schema:
    """An `inputSchema`, which a host passes on to any provider, whole or only its `properties`."""
    root = _with_aliases(for_openai(schema))
    if _HEADER.encode() in jsontext.encode(root):
        _drop_invalid_headers(root)
    return {"$schema": LATEST_DRAFT, **root} if schema and schema.get("$schema") == LATEST_DRAFT else root


def for_mcp_output(schema: Schema) -> Schema:
    """An `outputSchema`. A client throws away a result that it finds not to fit."""
    return _as_object_root(portable(schema, enforced=True))


def for_openai(schema: Schema | None) -> Schema:
    return rewritten(_with_plain_root(portable(schema or {})), _add_items)


def for_anthropic(schema: Schema | None) -> Schema:
    return _with_anthropic_names(_with_plain_root(portable(schema or {})))


def for_gemini(schema: Schema | None) -> Schema:
    return rewritten(for_openai(schema), _const_to_enum, _isolate_ref)


def _as_object_root(schema: Schema) -> Schema:
    """An object at the root, whose properties are objects too, never `true` or `false`."""
    root = {**schema, "type": "object"}
    root["properties"] = {name: _as_object(each) for name, each in _mapping(root, "properties").items()}
    return root


def _with_anthropic_names(root: Schema) -> Schema:
    """State as a pattern each name that Anthropic does not take as a property."""
    for name in aliases(root["properties"]):
        pattern = "^" + re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name) + "$"
        root.setdefault("patternProperties", {})[pattern] = root["properties"].pop(name)
    return root


def _with_aliases(root: Schema) -> Schema:
    """List each property that Anthropic does not take under its alias, which calls may use."""
    if not (renamed := aliases(root["properties"])):
        return root
    for name in renamed:
        field = root["properties"][name]
        field["description"] = f"Stands for `{name}`. {field.get('description', '')}".rstrip()
    root["properties"] = {renamed.get(name, name): each for name, each in root["properties"].items()}
    if "required" in root:
        root["required"] = [renamed.get(name, name) for name in root["required"]]
    by_pattern = {"patternProperties", "additionalProperties"} if "patternProperties" in root else set()
    quote_rules(root, _RULES_ON_NAMES | by_pattern, "The arguments")
    return root


def _with_plain_root(root: Schema) -> Schema:
    """Merge the fields of a choice or reference at the root, and quote its rule."""
    if root.keys().isdisjoint({"$ref", *_REJECTED_AT_ROOT}):
        return _as_object_root(root)
    choices, required = _fields(root, SchemaGraph(root), {})
    properties = {
        name: {"anyOf": list(forms.values())} if len(forms) > 1 else next(iter(forms.values()))
        for name, forms in choices.items()
    }
    if not root.keys().isdisjoint(_REJECTED_AT_ROOT):
        quote_rules(root, {"$ref", "unevaluatedProperties", *_REJECTED_AT_ROOT}, "The arguments")
    root.pop("$ref", None)
    return _as_object_root(root | {"properties": deepcopy(properties), "required": required})


def _drop_invalid_headers(root: Schema) -> None:
    """A client must leave out a tool that asks for a header in the wrong place, or of the wrong type."""
    from mcp.shared.inbound import find_invalid_x_mcp_header

    if find_invalid_x_mcp_header(root):
        rewritten(root, lambda node: node.pop(_HEADER, None))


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
