"""File parameters: the JSON Schema that `type: file` stands for, and where the arguments hold files."""

from collections.abc import Callable, Sequence
from typing import Any

from skill_registry.files import file_in
from skill_registry_server.validation.schema_graph import Path, Schema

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


def _expanded(node: Any, in_arrays: bool = True) -> Any:
    match node:
        case {"type": "file" | ["file", "null"] as kind}:
            fields = {name: {"type": "string", "description": text} for name, text in _FIELDS.items()}
            kind = "object" if kind == "file" else ["object", "null"]
            return node | {"type": kind, "properties": fields, "additionalProperties": False, _MARK: True}
        case {"items": items} if in_arrays:
            return node | {"items": _expanded(items, in_arrays=False)}
        case {"anyOf": [_, {"type": "null"}] | [{"type": "null"}, _] as branches}:
            return node | {"anyOf": [_expanded(each, in_arrays) for each in branches]}
    return node


def file_parameters(schema: Any) -> tuple[str, ...]:
    """The parameters that take a file, or an array of files."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return (
        tuple(name for name, each in properties.items() if takes_files(each))
        if isinstance(properties, dict)
        else ()
    )


def is_file(node: Any) -> bool:
    """Whether it takes one file, and no array."""
    return takes_files(node, in_arrays=False)


def takes_files(node: Any, in_arrays: bool = True) -> bool:
    """Whether it takes a file, or an array of files."""
    match node:
        case {"items": items}:
            return in_arrays and is_file(items)
        case {"anyOf": [_, {"type": "null"}] | [{"type": "null"}, _] as branches}:
            return any(takes_files(each, in_arrays) for each in branches)
        case {
            "type": "object" | ["object", "null"],
            "properties": dict(fields),
            "additionalProperties": False,
        }:
            return node.get(_MARK) is True and fields.keys() == _FIELDS.keys()
    return False


def map_files(arguments: Any, names: Sequence[str], change: Callable[[Any, Path], Any]) -> Any:
    """A copy of the arguments, with each file changed."""
    if not (names and isinstance(arguments, dict)):
        return arguments
    changed = dict(arguments)
    for name in names:
        if isinstance(value := arguments.get(name), list):
            changed[name] = [
                each if each is None else change(each, (name, index)) for index, each in enumerate(value)
            ]
        elif value is not None:
            changed[name] = change(value, (name,))
    return changed


def unwrap_files(arguments: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Puts content blocks, and files that a composite passes on, in the form that the schema describes."""

    def unwrap(value: Any, _: Path) -> Any:
        match value:
            case {"type": "text", "text": str(text)}:
                return {"text": text}
            case {"sha256": _, "base64": _, **about}:
                return about | {"base64": value["base64"]}
        return file_in(value) or value

    unwrapped: dict[str, Any] = map_files(arguments, names, unwrap)
    return unwrapped
