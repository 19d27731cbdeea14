"""The subschemas of a parameter schema, each visited once."""

from typing import Any, NamedTuple

from app.errors import pointer
from app.manifest.fields import Schema

# A name is repeated in the pointer of everything below it.
_MAX_NAME = 128


class Node(NamedTuple):
    """`name` is empty unless the node is a property; `depth` counts the properties that lead to it."""

    path: tuple[str | int, ...]
    schema: Schema
    name: str
    depth: int

    @property
    def pointer(self) -> str:
        return pointer(("parameters", *self.path))

    @property
    def description(self) -> str:
        return str(self.schema.get("description") or "").strip()

    @property
    def is_parameter(self) -> bool:
        return len(self.path) == 2 and self.path[0] == "properties"


def walk(root: Schema) -> list[Node]:
    nodes = [Node((), root, "", 0)]
    for path, schema, _, depth in nodes:
        children: list[tuple[tuple[str | int, ...], Any, str]] = []
        for keyword, value in schema.items():
            if keyword in ("properties", "$defs", "definitions") and isinstance(value, dict):
                is_field = keyword == "properties"
                children += [((keyword, key), sub, key if is_field else "") for key, sub in value.items()]
            elif keyword in ("allOf", "anyOf", "oneOf", "prefixItems") and isinstance(value, list):
                children += [((keyword, index), sub, "") for index, sub in enumerate(value)]
            elif keyword in ("items", "additionalProperties"):
                children.append(((keyword,), value, ""))
        nodes.extend(
            Node((*path, *steps), child, name, depth + bool(name))
            for steps, child, name in children
            if isinstance(child, dict) and len(str(steps[-1])) <= _MAX_NAME
        )
    return nodes
