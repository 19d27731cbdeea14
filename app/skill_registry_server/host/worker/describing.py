"""Derives manifests from decorated functions. Run as `describing FOLDER OUTPUT SCRIPT METHOD...`."""

import dataclasses
import inspect
import re
import sys
import typing
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import to_json
from typing_extensions import is_typeddict

from skill_registry_server.host.worker import docstrings, loading
from skill_registry_server.host.worker.calling import CONTEXT_NAMES, VARIADIC


class _WithoutTitles(GenerateJsonSchema):
    """Leaves out titles, which repeat a name and cost every agent tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        for schema in (value, *value.get("$defs", {}).values()):
            schema.pop("title", None)
        return value


def default_id(method: str) -> str:
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", method.rpartition(".")[2])
    return name.lower().strip("_")


def manifest_of(target: loading.EntryFunction, script: str, method: str) -> dict[str, Any]:
    fields = dict(target.fields or {})
    docstring = docstrings.parse(inspect.getdoc(target.function) or "")
    if not (docstring.description or "description" in fields):
        raise ValueError("write a docstring that tells the model when to use the skill")
    derived = {
        "id": default_id(method),
        "description": docstring.description,
        "when_to_use": docstring.when_to_use,
        "when_not_to_use": docstring.when_not_to_use,
        "parameters": None if "parameters" in fields else _parameters(target, docstring),
        "output": None if "output" in fields else _output(target.hints().get("return", Any)),
        "entry": {"script": script, "method": method},
    }
    if "timeout_seconds" in fields:
        timeout = {"timeout_seconds": fields.pop("timeout_seconds")}
        fields["executor"] = {"type": "http", **fields.get("executor", {}), **timeout}
    return {name: value for name, value in derived.items() if value} | fields


def _parameters(target: loading.EntryFunction, docstring: docstrings.Docstring) -> dict[str, Any]:
    hints = target.hints()
    definitions: dict[str, Any] = {}
    for position, parameter in enumerate(target.parameters):
        name, hint = parameter.name, hints.get(parameter.name, Any)
        if parameter.kind in VARIADIC or (name in CONTEXT_NAMES and _is_untyped_mapping(hint)):
            continue
        if isinstance(parameter.default, FieldInfo):
            raise TypeError(f"write `{name}: Annotated[TYPE, Field(...)] = DEFAULT`, not `= Field(...)`")
        remarks = [each for each in getattr(hint, "__metadata__", ()) if isinstance(each, str)]
        if description := docstring.parameters.get(name) or " ".join(remarks):
            hint = Annotated[hint, Field(description=description)]
        default = ... if parameter.default is parameter.empty else parameter.default
        # Under an alias, a parameter may be named `json` or `schema`, as a model's field may not.
        definitions[f"field_{position}"] = Annotated[hint, Field(alias=name)], default
    is_open = any(parameter.kind is parameter.VAR_KEYWORD for parameter in target.parameters)
    config = ConfigDict(extra="allow" if is_open else "forbid")
    model = create_model("Parameters", __config__=config, **definitions)
    schema: dict[str, Any] = model.model_json_schema(schema_generator=_WithoutTitles)
    return _flattened(schema, hints)


def _flattened(schema: dict[str, Any], hints: dict[str, Any]) -> dict[str, Any]:
    """A lone record, as in `def book(request: Booking)`, gives its fields as the parameters."""
    names = list(schema["properties"])
    if len(names) != 1 or "required" not in schema or not _is_record(hint := hints.get(names[0], Any)):
        return schema
    flat = TypeAdapter(hint).json_schema(schema_generator=_WithoutTitles)
    flat.pop("description", None)
    # With a field of the argument's own name, a call could not tell which of the two was meant.
    return flat if flat.get("properties") and names[0] not in flat["properties"] else schema


def _is_record(hint: Any) -> bool:
    is_model = inspect.isclass(hint) and typing.get_origin(hint) is None and issubclass(hint, BaseModel)
    return is_model or dataclasses.is_dataclass(hint) or is_typeddict(hint)


def _is_untyped_mapping(hint: Any) -> bool:
    """`context: str` is an ordinary parameter; `context` and `context: dict` ask for the call's context."""
    return hint is Any or any(
        each is dict or typing.get_origin(each) is dict for each in (hint, *typing.get_args(hint))
    )


def _output(hint: Any) -> dict[str, Any] | None:
    if hint is type(None):
        return None
    return TypeAdapter(hint).json_schema(mode="serialization", schema_generator=_WithoutTitles)


def main(folder: str, output: str, *entries: str) -> None:
    documents = []
    for script, method in zip(entries[::2], entries[1::2], strict=True):
        try:
            target = loading.find_target(loading.import_script(Path(folder), script), method)
            documents.append(to_json(manifest_of(target, script, method)))
        except BaseException as error:
            message = f"{script}:{method}: {type(error).__name__}: {error}"
            Path(output).write_bytes(to_json(message))
            return
    Path(output).write_bytes(b"[" + b",".join(documents) + b"]")


if __name__ == "__main__":
    main(*sys.argv[1:])
