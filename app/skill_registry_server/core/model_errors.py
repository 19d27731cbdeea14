"""Words pydantic's errors for the person who wrote the document."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from skill_registry_server.core.errors import FieldError, pointer
from skill_registry_server.core.messages import kind_of, listing, nearest, quote

_EXPECTED = {
    "string": "text",
    "list": "a list",
    "dict": "a mapping",
    "model": "a mapping",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
}


def model_errors(error: ValidationError, model: type[BaseModel], document: Any) -> Iterator[FieldError]:
    for found in error.errors(include_url=False):
        path = _written_path(found, document)
        if found["type"] == "extra_forbidden":
            yield FieldError(pointer(path), _unknown_field(model, found["loc"]))
        elif found["type"] == "union_tag_invalid":
            yield FieldError(pointer([*path, "type"]), f"must be one of {found['ctx']['expected_tags']}")
        else:
            yield FieldError(pointer(path), _detail(found))


def _written_path(found: ErrorDetails, value: Any) -> list[str | int]:
    """The error's location without the names that pydantic gives to the members of a union."""
    path: list[str | int] = []
    for position, part in enumerate(found["loc"], start=1):
        if (isinstance(value, dict) and part in value) or (isinstance(value, list) and type(part) is int):
            path.append(part)
            value = value[part]  # type: ignore[index]
        elif found["type"] == "missing" and position == len(found["loc"]):
            path.append(part)
    return path


def _detail(found: ErrorDetails) -> str:
    kind, value = found["type"], found["input"]
    if kind == "missing":
        return "is required; add it"
    if kind == "value_error":
        return str(found["ctx"]["error"])
    if kind == "string_type" and isinstance(value, int | float):
        if found["loc"] == ("version",):
            return 'is a number, where 1.10 would be 1.1; write three numbers in quotes, like "1.10.0"'
        return f"must be text; got {kind_of(value)}, so put it in quotes"
    if kind.endswith(("_type", "_parsing")) and (expected := _EXPECTED.get(kind.split("_")[0])):
        return f"must be {expected}; got {quote(value)}"
    return found["msg"].replace("Input should", "must", 1)


def _unknown_field(model: type[BaseModel], location: Sequence[str | int]) -> str:
    models = [model]
    for part in location[:-1]:
        fields = [each.model_fields[part] for each in models if part in each.model_fields]
        tagged = [each for each in models if getattr(each.model_fields.get("type"), "default", None) == part]
        models = [inner for each in fields for inner in _models_in(each.annotation)] or tagged or models
    known = [field.alias or name for each in models for name, field in each.model_fields.items()]
    if guess := nearest(str(location[-1]), known):
        return f"unknown field; did you mean `{guess}`?"
    if len(location) == 1 and "metadata" in known:
        guess = nearest(str(location[-1]), known, cutoff=0)
        return f"unknown field; the nearest is `{guess}`, and `metadata` holds anything else"
    return f"unknown field; the known ones here are {listing(known)}"


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if inner := get_args(annotation):
        return [model for each in inner for model in _models_in(each)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []
