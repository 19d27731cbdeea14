"""Schemas in OpenAPI's dialects, as JSON Schema 2020-12 that stands alone."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, Literal

from skill_registry_server.core import jsontext
from skill_registry_server.importers.references import Documents, is_reference
from skill_registry_server.validation.dialects import NOTES, VALUE_KEYWORDS, or_null, rewrite_boolean_bounds
from skill_registry_server.validation.schema_checks import inspect_schema
from skill_registry_server.validation.schema_graph import HOLDS_LIST, HOLDS_MAP, HOLDS_ONE, Schema, subschemas

_COPIED = VALUE_KEYWORDS | {"x-mcp-header"}
_UNCHECKED = {"$dynamicRef", "$recursiveRef", "dependencies"}
_MAY_BE_REFERENCES = ("properties", "required", "enum", "description", "allOf", "anyOf", "oneOf")
_MAX_INLINE_DEPTH = 10
_ADDS_FIELDS = {"properties", "required", "allOf"}
_KEYWORDS = {*_COPIED, *_UNCHECKED, *HOLDS_ONE, *HOLDS_LIST, *HOLDS_MAP, "example", "nullable", "readOnly"}
_KEYWORDS |= {"writeOnly", "discriminator", "externalDocs", "xml", "contentMediaType", "contentEncoding"}

Use = Literal["parameter", "body", "reply"]
Names = frozenset[str]
_NONE: Names = frozenset()


class SchemaConverter:
    """Converts the schemas that go into one root. What is used twice, or by itself, goes in `$defs`."""

    def __init__(self, documents: Documents, roots: list[Any], warnings: list[str]) -> None:
        self._documents = documents
        self._warnings = warnings
        self._names: dict[str, str] = {}
        self._pending: deque[tuple[str, Any, Use]] = deque()
        self._uses: Counter[str] = Counter()
        unvisited = list(roots)
        while unvisited:
            node = unvisited.pop()
            if isinstance(node, dict):
                unvisited += _children(_with_values(documents, node))
                if is_reference(node):
                    reference, referred = documents.locate(node)
                    self._uses[reference] += 1
                    if self._uses[reference] == 1:
                        unvisited.append(referred)

    def with_definitions(self, root: Schema) -> Schema:
        definitions = {}
        while self._pending:
            reference, node, use = self._pending.popleft()
            definitions[self._names[reference]] = self.convert(node, use, within=frozenset({reference}))
        return root | {"$defs": definitions} if definitions else root

    def convert(
        self, node: Any, use: Use, depth: int = 0, hidden: Names = _NONE, within: Names = _NONE
    ) -> Schema:
        """Convert one schema. `within` are the references that already apply to the same value."""
        if not (isinstance(node, dict) and has_any_of(node, _KEYWORDS)):
            if node and node is not True:
                self._warnings.append(f"{str(node)[:60]!r} is not a schema, so any value passes there.")
            return {"not": {}} if node is False else {}
        hidden |= hidden_properties(self._documents, node, use)
        schema: Schema = {}
        for key, value in _modernised(_with_values(self._documents, node), use).items():
            if key in HOLDS_ONE:
                schema[key] = value if isinstance(value, bool) else self.convert(value, use, depth + 1)
            elif key in HOLDS_LIST and isinstance(value, list) and value:
                shared = (_NONE, _NONE) if key == "prefixItems" else (hidden, within)
                schema[key] = [self.convert(item, use, depth + 1, *shared) for item in value]
            elif key in HOLDS_MAP and isinstance(value, dict):
                visible = {name: child for name, child in value.items() if name not in hidden}
                schema[key] = {name: self.convert(child, use, depth + 1) for name, child in visible.items()}
            elif key == "required" and isinstance(value, list):
                schema[key] = [name for name in dict.fromkeys(map(str, value)) if name not in hidden]
            elif key in _COPIED and _is_valid(key, value):
                schema[key] = value
            elif key in _COPIED - NOTES - {"required"}:
                self._warnings.append(f"`{key}: {value}` is not valid JSON Schema, and is not checked.")
            elif key in _UNCHECKED:
                self._warnings.append(f"`{key}` is not checked.")
        if is_reference(node):
            referred = self._referred(node, use, depth, hidden, within)
            if schema.keys() <= NOTES or "$ref" in referred:
                schema = referred | schema
            else:
                schema["allOf"] = [referred, *schema.get("allOf", [])]
        if list(schema.keys() - NOTES) == ["allOf"] and len(schema["allOf"]) == 1:
            schema = schema.pop("allOf")[0] | schema
        return or_null(schema) if True in (node.get("nullable"), node.get("x-nullable")) else schema

    def _referred(self, holder: Schema, use: Use, depth: int, hidden: Names, within: Names) -> Schema:
        reference, node = self._documents.locate(holder)
        # A parent often lists its children in `oneOf`, while each includes the parent through `allOf`.
        if reference in within:
            return {}
        if within and not within.isdisjoint(_applied_references(self._documents, node)):
            return self.convert(node, use, depth + 1, hidden, within | {reference})
        is_leaf = not isinstance(node, dict) or not ("$ref" in node or any(_children(node)))
        if is_leaf or (self._uses[reference] == 1 and depth < _MAX_INLINE_DEPTH):
            return self.convert(node, use, depth + 1, hidden)
        if reference not in self._names:
            last = re.sub(r"(\.(json|ya?ml))?#$", "", reference).rpartition("/")[2].rpartition("#")[2]
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", last) or "_"
            self._names[reference] = f"{name}_{len(self._names)}" if name in self._names.values() else name
            self._pending.append((reference, node, use))
        return {"$ref": f"#/$defs/{self._names[reference]}"}


def has_any_of(node: dict[str, Any], fields: Collection[str]) -> bool:
    """Whether it has one of these fields, or else nothing but extensions. If not, it is something else."""
    names = [name for name in node if not name.startswith("x-")]
    return not names or any(name in fields or name.startswith("$") for name in names)


def all_of(documents: Documents, node: Any) -> list[dict[str, Any]]:
    """A schema and all that it includes through `allOf`, parents first."""
    parts: list[dict[str, Any]] = []
    seen = set()

    def visit(part: Any) -> None:
        extends = is_reference(part) and not _ADDS_FIELDS.isdisjoint(part)
        identity = documents.locate(part)[0] if is_reference(part) and not extends else id(part)
        if isinstance(part, dict) and identity not in seen:
            seen.add(identity)
            if extends:
                visit(documents.locate(part)[1])
                part = {key: value for key, value in part.items() if key != "$ref"}
            part = _with_values(documents, documents.resolved(part))
            for parent in part["allOf"] if isinstance(part.get("allOf"), list) else []:
                visit(parent)
            parts.append(part)

    visit(node)
    return parts


def hidden_properties(documents: Documents, node: Any, use: Use) -> frozenset[str]:
    """The properties to leave out: `readOnly` ones from a request, and `writeOnly` ones from a reply."""
    flag = "writeOnly" if use == "reply" else "readOnly"
    return frozenset(
        name
        for part in all_of(documents, node)
        if isinstance(part.get("properties"), dict)
        for name, child in part["properties"].items()
        if any(each.get(flag) is True for each in all_of(documents, child))
    )


def _applied_references(documents: Documents, node: Any) -> set[str]:
    """The references that a schema applies to its own value, however indirectly."""
    references: set[str] = set()
    parts = [node]
    for part in (each for each in parts if isinstance(each, dict)):
        parts += [child for _, child in subschemas(part, ("allOf", "anyOf", "oneOf"))]
        if is_reference(part):
            reference, referred = documents.locate(part)
            if reference not in references:
                references.add(reference)
                parts.append(referred)
    return references


def _with_values(documents: Documents, node: Schema) -> Schema:
    """Follows references that stand for a keyword's value, as in `properties: {$ref: fields.yaml}`."""
    keys = [key for key in _MAY_BE_REFERENCES if is_reference(node.get(key))]
    return node | {key: documents.follow(node[key]) for key in keys} if keys else node


def _children(node: dict[str, Any]) -> Iterator[Any]:
    for key, value in node.items():
        if key in HOLDS_MAP and isinstance(value, dict):
            yield from value.values()
        elif key in HOLDS_ONE or key in HOLDS_LIST:
            yield from value if isinstance(value, list) else [value]


def _modernised(node: dict[str, Any], use: Use) -> dict[str, Any]:
    node = dict(node)
    rewrite_boolean_bounds(node)
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.get("additionalItems", True)
    # In YAML, `enum: [1, true]` lacks its quotes, and no string could pass it.
    if node.get("type") == "string" and isinstance(node.get("enum"), list):
        node["enum"] = [jsontext.dumps(v) if isinstance(v, int | float) else v for v in node["enum"]]
    # Swagger 2.0 cannot name two types, so Kubernetes says it in the format.
    if node.get("format") == "int-or-string":
        node["type"] = ["string", "integer"]
    if node.get("type") == "file":
        node["type"] = "string"
    if "example" in node:
        node.setdefault("examples", [node["example"]])
    # Documents often list alternatives that overlap, and then no value could pass a strict `oneOf`.
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if use == "reply":
        return {key: value for key, value in node.items() if key not in ("format", "default", "examples")}
    # The registry fills in defaults. In an update, that would overwrite fields that the caller left out.
    if use == "body":
        node.pop("default", None)
    return node


def _is_valid(key: str, value: Any) -> bool:
    if key in ("default", "const", "examples", "enum"):
        return isinstance(value, list) or key in ("default", "const")
    if key in ("title", "description", "format"):
        return isinstance(value, str)
    return _is_valid_schema(jsontext.encode({key: value}))


@lru_cache(maxsize=1024)
def _is_valid_schema(text: bytes) -> bool:
    return not inspect_schema(jsontext.decode(text)).errors
