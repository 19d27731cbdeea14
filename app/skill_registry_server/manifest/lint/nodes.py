"""The subschemas of a parameter schema, each visited once."""

from typing import NamedTuple

from skill_registry_server.core.errors import pointer
from skill_registry_server.validation.schema_graph import HOLDS_LIST, Path, Schema, subschemas

# A name is repeated in the pointer of everything below it.
_MAX_NAME = 128
_FOLLOWED = HOLDS_LIST | {"properties", "additionalProperties", "items", "$defs", "definitions"}


class ParameterNode(NamedTuple):
    """A subschema. `name` is empty unless the node is a property; `depth` counts the properties that lead to it."""

    path: Path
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


def walk(root: Schema) -> list[ParameterNode]:
    nodes = [ParameterNode((), root, "", 0)]
    for path, schema, _, depth in nodes:
        for keys, child in subschemas(schema, _FOLLOWED):
            if len(last := str(keys[-1])) <= _MAX_NAME:
                name = last if keys[0] == "properties" else ""
                nodes.append(ParameterNode((*path, *keys), child, name, depth + bool(name)))
    return nodes
