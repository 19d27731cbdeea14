"""The parts of a JSON Schema, and which of them apply to a value, following references."""

from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import unquote, urljoin

Schema = dict[str, Any]
Path = tuple[str | int, ...]

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")

# The keywords of any draft that apply subschemas, by what they apply them to.
ALWAYS = frozenset({"allOf"})
POSSIBLY = ALWAYS | {"anyOf", "oneOf", "if", "then", "else", "dependentSchemas", "dependencies"}
SAME_VALUE = POSSIBLY | {"not"}
ANY_MEMBER = frozenset(
    {"patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames"}
)
ANY_ITEM = frozenset({"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"})
INNER_VALUE = ANY_MEMBER | ANY_ITEM | {"properties"}
BY_NAME = {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
APPLICATORS = SAME_VALUE | INNER_VALUE | BY_NAME | {"contentSchema"}

# Draft 2020-12's keywords that apply subschemas, by how they hold them.
HOLDS_ONE = {"items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"}
HOLDS_ONE |= {"unevaluatedProperties", "unevaluatedItems"}
HOLDS_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
HOLDS_MAP = {"properties", "patternProperties", "dependentSchemas"}


def subschemas(node: Schema, keywords: Collection[str] = APPLICATORS) -> Iterator[tuple[Path, Schema]]:
    """The schemas directly inside `node`, leaving out `true` and `false`."""
    for keyword, value in node.items():
        if keyword not in keywords:
            continue
        if isinstance(value, dict) and keyword not in BY_NAME:
            yield (keyword,), value
        elif isinstance(value, dict | list):
            for key, child in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(child, dict):
                    yield (keyword, key), child


def follow_pointer(value: Any, pointer: str) -> tuple[Path, Any]:
    """Return a JSON Pointer's path, and the value there. Raises LookupError, TypeError or ValueError."""
    parts: list[str | int] = []
    for part in pointer.split("/")[1:]:
        parts.append(int(part) if isinstance(value, list) else part.replace("~1", "/").replace("~0", "~"))
        value = value[parts[-1]]
    return tuple(parts), value


class SchemaGraph:
    """Indexes every subschema of a document, and resolves the references between them."""

    def __init__(self, root: Any) -> None:
        self.root: Schema = root if isinstance(root, dict) else {}
        self.nodes: list[tuple[Path, Schema]] = []
        self.unresolved: list[tuple[Path, str]] = []
        self.has_references = False
        self._id_keyword = "id" if "draft-04" in str(self.root.get("$schema")) else "$id"
        # Up to draft 7, nothing beside a `$ref` counts.
        self._ref_hides_id = "draft-0" in str(self.root.get("$schema"))
        self._seen: set[int] = set()
        self._named: dict[str, tuple[Path, Schema]] = {"": ((), self.root)}
        self._dynamic: dict[str, list[Schema]] = {}
        self._targets: dict[int, list[Schema]] = {}
        self._references: list[tuple[Path, Schema, str, str]] = []
        self._index((), self.root, "")
        for reference in self._references:  # Grows, as a target may lie outside the known keywords.
            self._resolve(*reference)

    def same_value_schemas(self, node: Schema, keywords: Collection[str] = SAME_VALUE) -> list[Schema]:
        """The schemas that `node` directly applies to its own value."""
        return [child for _, child in subschemas(node, keywords)] + self._targets.get(id(node), [])

    def reachable(self, node: Schema, keywords: Collection[str]) -> list[Schema]:
        """`node`, and all that it leads to through references and `keywords`."""
        reached, seen = [node], {id(node)}
        for current in reached:
            for other in self.same_value_schemas(current, keywords):
                if id(other) not in seen:
                    seen.add(id(other))
                    reached.append(other)
        return reached

    def required_names(self) -> list[str]:
        """The fields that every valid object has."""
        return [name for part in self.reachable(self.root, ALWAYS) for name in part.get("required", ())]

    def visits_at_most(self, value: Any, budget: int) -> bool:
        """Whether trying every alternative on `value` stays within `budget` visits."""
        pending = [(self.root, value)]
        for node, current in pending:
            pending += [(other, current) for other in self.same_value_schemas(node)]
            if isinstance(current, dict):
                declared = node.get("properties", {})
                pending += [(declared[k], v) for k, v in current.items() if type(declared.get(k)) is dict]
            if isinstance(current, dict | list):
                budget -= len(current)
                children = current.values() if isinstance(current, dict) else current
                for _, inner in subschemas(node, ANY_MEMBER if isinstance(current, dict) else ANY_ITEM):
                    if len(pending) > budget:
                        return False
                    pending += [(inner, child) for child in children]
            if len(pending) > budget:
                return False
        return True

    def _index(self, path: Path, node: Schema, base: str) -> None:
        self._seen.add(id(node))
        self.nodes.append((path, node))
        identifier = None if self._ref_hides_id and "$ref" in node and path else node.get(self._id_keyword)
        if isinstance(identifier, str):
            base, fragment = _split_reference(base, identifier)
            self._named.setdefault(f"{base}#{fragment}" if fragment else base, (path, node))
        for keyword in ("$anchor", "$dynamicAnchor"):
            if isinstance(anchor := node.get(keyword), str):
                self._named[f"{base}#{anchor}"] = (path, node)
        if isinstance(anchor := node.get("$dynamicAnchor"), str):
            self._dynamic.setdefault(anchor, []).append(node)
        if node.get("$recursiveAnchor") is True:
            self._dynamic.setdefault("", []).append(node)
        for keyword in REFERENCES:
            if isinstance(node.get(keyword), str):
                self.has_references = True
                self._references.append((path, node, keyword, base))
        for subpath, child in subschemas(node):
            self._index(path + subpath, child, base)

    def _resolve(self, path: Path, node: Schema, keyword: str, base: str) -> None:
        uri, fragment = _split_reference(base, node[keyword])
        is_pointer = fragment[:1] in ("", "/")
        target: Any
        try:
            target_path, target = self._named[uri if is_pointer else f"{uri}#{fragment}"]
            if is_pointer:
                subpath, target = follow_pointer(target, fragment)
                target_path += subpath
            if not isinstance(target, dict | bool):
                raise TypeError
        except (LookupError, TypeError, ValueError):
            is_local = uri in self._named
            why = "names no schema in this document" if is_local else "points outside the document"
            self.unresolved.append(((*path, keyword), f"{why}; put the schema under $defs, as #/$defs/NAME"))
            return
        if isinstance(target, dict):
            if id(target) not in self._seen:
                self._index(target_path, target, uri)
            dynamic = self._dynamic.get(fragment, []) if keyword != "$ref" else []
            self._targets.setdefault(id(node), []).extend([target, *(d for d in dynamic if d is not target)])


def _split_reference(base: str, reference: str) -> tuple[str, str]:
    uri, _, fragment = reference.partition("#")
    try:
        return urljoin(base, uri) if uri else base, unquote(fragment)
    except ValueError:
        return uri, fragment
