"""A JSON Schema as a graph, in the words of draft 2020-12."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False, slots=True)
class SchemaNode:
    """One subschema. A `$ref` is one more member of `allOf`."""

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

    def has(self, keyword: str) -> bool:
        return any(keyword in group for group in (self.limits, self.one, self.many, self.named))


ANYTHING = SchemaNode()
NOTHING = SchemaNode(limits={"enum": []})


def reach(nodes: Iterable[SchemaNode], *keywords: str) -> list[SchemaNode]:
    """The nodes, and all that they lead to through lists such as `allOf`."""
    found = list(dict.fromkeys(nodes))
    seen = set(found)
    for node in found:
        for keyword in keywords:
            for child in node.many.get(keyword, ()):
                if child not in seen:
                    seen.add(child)
                    found.append(child)
    return found
