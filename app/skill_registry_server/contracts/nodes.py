"""A JSON Schema as a graph of nodes, with the keywords of draft 2020-12."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False, slots=True)
class SchemaNode:
    """One subschema. A `$ref` is one more member of `allOf`.

    Keywords are grouped by what they hold: a plain value (`limits`), or one, a list or a map of subschemas.
    """

    limits: dict[str, Any] = field(default_factory=dict)
    one: dict[str, "SchemaNode"] = field(default_factory=dict)
    many: dict[str, list["SchemaNode"]] = field(default_factory=dict)
    named: dict[str, dict[str, "SchemaNode"]] = field(default_factory=dict)
    annotations: dict[str, Any] = field(default_factory=dict)

    @property
    def properties(self) -> dict[str, "SchemaNode"]:
        return self.named.get("properties", {})

    @property
    def patterns(self) -> dict[str, "SchemaNode"]:
        return self.named.get("patternProperties", {})

    @property
    def extras(self) -> "SchemaNode":
        return self.one.get("additionalProperties", ANYTHING)

    @property
    def allows_anything(self) -> bool:
        return not (self.limits or self.one or self.many or self.named)

    def item(self, index: int) -> "SchemaNode":
        prefix = self.many.get("prefixItems", [])
        return prefix[index] if index < len(prefix) else self.one.get("items", ANYTHING)

    def all_of(self) -> Iterable["SchemaNode"]:
        return self.many.get("allOf", ())

    def has(self, keyword: str) -> bool:
        return any(keyword in group for group in (self.limits, self.one, self.many, self.named))


ANYTHING = SchemaNode()
NOTHING = SchemaNode(limits={"enum": []})


def reachable(
    roots: Iterable[SchemaNode], children: Callable[[SchemaNode], Iterable[SchemaNode]] = SchemaNode.all_of
) -> list[SchemaNode]:
    """The roots and their descendants, each once."""
    nodes = list(dict.fromkeys(roots))
    seen = set(nodes)
    for node in nodes:
        for child in children(node):
            if child not in seen:
                seen.add(child)
                nodes.append(child)
    return nodes
