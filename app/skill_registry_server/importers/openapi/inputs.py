"""What an operation takes in its path, query, headers and cookies."""

from dataclasses import dataclass, field
from typing import Any

from skill_registry_server.importers.openapi.swagger import schema_of
from skill_registry_server.importers.references import Documents
from skill_registry_server.importers.result import CannotImport
from skill_registry_server.manifest.executors.http import (
    PLACEHOLDER,
    STYLES,
    TOKEN,
    Place,
    is_reserved_header,
)

_ALLOW_RESERVED = ("allowReserved", "x-ms-skip-url-encoding")  # Azure's, since Swagger 2.0 has no word for it


@dataclass
class OperationInput:
    place: Place
    name: str
    schema: Any
    required: bool
    description: str = ""
    encoding: dict[str, Any] = field(default_factory=dict)  # `style`, `explode` and `allow_reserved`
    is_file: bool = False  # If so, `schema` is the manifest's own.


def read_parameters(
    documents: Documents, path: str, declared: list[dict[str, Any]], warnings: list[str]
) -> list[OperationInput]:
    """Read the parameters. `declared` has the path's and then the operation's, which override them."""
    placeholders = PLACEHOLDER.findall(path)
    inputs = {("path", name): OperationInput("path", name, {"type": "string"}, True) for name in placeholders}
    for parameter in declared:
        place, name = parameter.get("in"), parameter.get("name")
        if place not in ("path", "query", "header", "cookie"):
            raise CannotImport(
                f"Its parameter {name!r} is `in: {place}`, which this version of OpenAPI lacks."
            )
        if not (isinstance(name, str) and name):
            warnings.append(f"A {place} parameter has no name, and is left out.")
            continue
        if place == "header" and name.lower() in ("content-type", "authorization"):
            continue  # The body and the security scheme set these.
        if place == "path" and name not in placeholders:
            warnings.append(f"The path has no {{{name}}}, so that parameter is left out.")
        elif place == "header" and is_reserved_header(name):
            warnings.append(f"Only the registry sets the header {name}, so that parameter is left out.")
        elif place in ("header", "cookie") and not TOKEN.fullmatch(name):
            raise CannotImport(f"{name!r} cannot be the name of a {place}.")
        else:
            key = (place, name.lower() if place == "header" else name)
            inputs[key] = _parameter(documents, parameter, place, name)
    return list(inputs.values())


def _parameter(documents: Documents, parameter: dict[str, Any], place: Place, name: str) -> OperationInput:
    schema, encoding = schema_of(parameter), read_encoding(parameter, place)
    for media, content in documents.resolved(parameter.get("content")).items():
        schema = documents.resolved(content).get("schema", {})
        encoding = {"style": "json"} if "json" in media else {}
    required = place == "path" or parameter.get("required") is True
    return OperationInput(
        place, name, schema, required, documents.text(parameter.get("description")), encoding
    )


def read_encoding(declared: dict[str, Any], place: Place) -> dict[str, Any]:
    if (place, declared.get("style")) == ("cookie", "cookie"):
        declared = declared | {"style": "form", "allowReserved": True}
    if declared.get("style", STYLES[place][0]) not in STYLES[place]:
        raise CannotImport(
            f"It uses `style: {declared['style']}`, which OpenAPI does not allow in a {place}."
        )
    encoding: dict[str, Any] = {key: declared[key] for key in ("style", "explode") if key in declared}
    if place != "header" and any(declared.get(key) is True for key in _ALLOW_RESERVED):
        encoding["allow_reserved"] = True
    return encoding
