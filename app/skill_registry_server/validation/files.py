"""File parameters: the JSON Schema that `type: file` stands for, and which parameters have it."""

from typing import Any

from skill_registry_server.validation.schema_graph import Schema

_MARK = "x-file"
_FIELDS = {
    "name": "The file's name, such as report.pdf.",
    "media_type": "Such as application/pdf. By default it follows from the name.",
    "text": "The content of a text file. Give either this or base64.",
    "base64": "The content of any other file, in base64.",
}


def expand_files(schema: Schema) -> Schema:
    """Replace `type: file` in the parameters with plain JSON Schema, which any model or client can fill in."""
    if not isinstance(properties := schema.get("properties"), dict):
        return schema
    return schema | {"properties": {name: _expanded(each) for name, each in properties.items()}}


def _expanded(node: Any) -> Any:
    match node:
        case {"type": "file" | ["file", "null"] as kind}:
            fields = {name: {"type": "string", "description": text} for name, text in _FIELDS.items()}
            kind = "object" if kind == "file" else ["object", "null"]
            return node | {"type": kind, "properties": fields, "additionalProperties": False, _MARK: True}
        case {"items": items}:
            return node | {"items": _expanded(items)}
        case {"anyOf": list(branches)}:
            return node | {"anyOf": list(map(_expanded, branches))}
    return node


def file_parameters(schema: Any) -> tuple[str, ...]:
    """The parameters that take a file, or an array of files."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return (
        tuple(name for name, each in properties.items() if _has_file(each))
        if isinstance(properties, dict)
        else ()
    )


def is_file(node: Any) -> bool:
    """Whether it takes one file, and no array."""
    return _has_file(node, in_arrays=False)


def _has_file(node: Any, in_arrays: bool = True) -> bool:
    match node:
        case {"items": items}:
            return in_arrays and is_file(items)
        case {"anyOf": list(branches)}:
            return any(_has_file(each, in_arrays) for each in branches)
    return isinstance(node, dict) and node.get(_MARK) is True
