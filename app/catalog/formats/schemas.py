"""Adapts a schema to a provider, which refuses a whole request over one tool that it cannot read.

What the model is shown may be wider than the skill's schema, never narrower: calls are still checked
against the original.
"""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from app import jsontext
from app.manifest.fields import Schema

_MAPS = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_NESTED = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_REFUSED_AT_ROOT = ("allOf", "anyOf", "oneOf", "not", "enum", "const", "$ref")
_ANTHROPIC_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def for_mcp(schema: Schema | None) -> Schema:
    """An object at the root, whose properties are schemas in the long form."""
    root = {**(schema or {}), "type": "object"}
    root["properties"] = {name: _spelled_out(each) for name, each in _mapping(root, "properties").items()}
    return root


def for_openai(schema: Schema | None) -> Schema:
    return _rewritten(_with_plain_root(schema), _with_items)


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
    return _rewritten(_with_plain_root(schema), lambda node: _with_lone_ref(_with_items(_with_enum(node))))


def _with_plain_root(schema: Schema | None) -> Schema:
    """Draft 2020-12, with no choice at the root: its branches' fields are merged, and its rule is quoted."""
    root = _rewritten(schema or {}, _in_draft_2020)
    rule = {keyword: root[keyword] for keyword in _REFUSED_AT_ROOT if keyword in root}
    if not rule:
        return for_mcp(root)
    properties, required = _fields(root, root, {})
    plain = {key: value for key, value in root.items() if key not in rule}
    plain |= {"properties": properties, "required": required}
    if rule.keys() != {"$ref"}:
        quoted = f"The arguments must also fit this JSON Schema: {jsontext.dumps(rule)}"
        plain["description"] = f"{root.get('description', '')}\n{quoted}".lstrip()
    return for_mcp(plain)


_Fields = tuple[dict[str, Any], list[str]]


def _fields(node: Any, root: Schema, known: dict[int, _Fields]) -> _Fields:
    """The properties that an object may have through any branch, and those that it always needs."""
    if not isinstance(node, dict):
        return {}, []
    if id(node) in known:
        return known[id(node)]
    known[id(node)] = {}, []
    parts = [(_mapping(node, "properties"), node.get("required", []))]
    parts += [_fields(each, root, known) for each in [_target(node, root), *node.get("allOf", [])]]
    for keyword in ("anyOf", "oneOf"):
        if branches := [_fields(each, root, known) for each in node.get(keyword, [])]:
            parts.append(_either(branches))
    properties: dict[str, Any] = {}
    for declared, _ in parts:
        properties |= {name: each for name, each in declared.items() if name not in properties}
    known[id(node)] = properties, list(dict.fromkeys(name for _, names in parts for name in names))
    return known[id(node)]


def _either(branches: list[_Fields]) -> _Fields:
    choices: dict[str, dict[bytes, Any]] = {}
    for declared, _ in branches:
        for name, each in declared.items():
            choices.setdefault(name, {})[jsontext.canonical(each)] = each
    properties = {
        name: {"anyOf": list(forms.values())} if len(forms) > 1 else next(iter(forms.values()))
        for name, forms in choices.items()
    }
    return properties, [name for name in branches[0][1] if all(name in names for _, names in branches)]


def _target(node: Schema, root: Schema) -> Any:
    if not node.get("$ref", "").startswith("#/"):
        return None
    target: Any = root
    for part in unquote(node["$ref"]).split("/")[1:]:
        target = target.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def _rewritten(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """A copy with `change` applied to each subschema. Values such as `default` and `enum` are left alone."""

    def visit(value: Any) -> Any:
        if isinstance(value, list):
            return [visit(each) for each in value]
        return _rewritten(value, change) if isinstance(value, dict) else value

    node = dict(schema)
    for keyword, value in schema.items():
        if keyword in _MAPS and isinstance(value, dict):
            node[keyword] = {name: visit(each) for name, each in value.items()}
        elif keyword in _NESTED:
            node[keyword] = visit(value)
    return change(node)


def _in_draft_2020(node: Schema) -> Schema:
    node.pop("$schema", None)
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    return node


def _with_items(node: Schema) -> Schema:
    kind = node.get("type")
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        node["items"] = _spelled_out(node.get("items", True))
    return node


def _with_enum(node: Schema) -> Schema:
    if "const" in node:
        node["enum"] = [node.pop("const")]
    return node


def _with_lone_ref(node: Schema) -> Schema:
    if "$ref" in node and "anyOf" not in node and not all(key.startswith("$") for key in node):
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
    return node


def _spelled_out(schema: Any) -> Any:
    return schema if isinstance(schema, dict) else {} if schema else {"not": {}}


def _mapping(node: Schema, keyword: str) -> dict[str, Any]:
    return dict(node.get(keyword) or {})
