"""Everything that an operation takes, from its parameters and its body, as one flat list."""

import re
from dataclasses import dataclass, field
from typing import Any

from skill_registry_server.importers.references import resolved
from skill_registry_server.importers.result import CannotImport, text_of
from skill_registry_server.importers.schemas import all_of, hidden_properties
from skill_registry_server.manifest.executors.http import (
    PLACEHOLDER,
    STYLES,
    TOKEN,
    BodyKind,
    Place,
    is_reserved_header,
)

# Keywords about an object as a whole, which cannot hold once its fields are merged into the parameters.
_WHOLE_OBJECT = {"oneOf", "anyOf", "not", "if", "enum", "const", "minProperties", "maxProperties"}
_WHOLE_OBJECT |= {"patternProperties", "propertyNames", "dependentRequired", "dependentSchemas"}
_MEDIA: list[tuple[BodyKind, str]] = [
    ("json", r"application/json"),
    ("json", r".*[/+]json|\*/\*"),
    ("form", r"application/x-www-form-urlencoded"),
    ("multipart", r"multipart/form-data"),
    ("text", r"text/.*|.*[/+](xml|yaml|x-yaml|x-ndjson|graphql|sql)"),
]


@dataclass
class OperationInput:
    place: Place
    name: str
    schema: Any
    required: bool
    description: str = ""
    encoding: dict[str, Any] = field(default_factory=dict)  # `style` and `explode`


@dataclass
class RequestBody:
    kind: BodyKind = "none"
    content_type: str | None = None
    inputs: list[OperationInput] = field(default_factory=list)
    other_fields: Any = None  # the schema of fields that are allowed without being named


def read_parameters(
    document: dict[str, Any], path: str, declared: list[Any], warnings: list[str]
) -> list[OperationInput]:
    """Read the parameters. `declared` has the path's and then the operation's, which override them."""
    placeholders = PLACEHOLDER.findall(path)
    inputs = {("path", name): OperationInput("path", name, {"type": "string"}, True) for name in placeholders}
    for parameter in (resolved(document, each) for each in declared):
        place, name = parameter.get("in"), parameter.get("name")
        if place not in ("path", "query", "header", "cookie") or not isinstance(name, str) or not name:
            raise CannotImport(f"Its parameter {name!r} is `in: {place}`, which OpenAPI 3.0 and 3.1 lack.")
        if place == "header" and name.lower() in ("accept", "content-type", "authorization"):
            continue  # as the specification says
        if place == "path" and name not in placeholders:
            warnings.append(f"The path has no {{{name}}}, so that parameter is left out.")
        elif place == "header" and is_reserved_header(name):
            warnings.append(f"Only the registry sets the header {name}, so that parameter is left out.")
        elif place in ("header", "cookie") and not TOKEN.fullmatch(name):
            raise CannotImport(f"{name!r} cannot be the name of a {place}.")
        else:
            key = (place, name.lower() if place == "header" else name)
            inputs[key] = _parameter(parameter, place, name)
    return list(inputs.values())


def _parameter(parameter: dict[str, Any], place: Place, name: str) -> OperationInput:
    schema, encoding = parameter.get("schema", {"type": "string"}), _encoding(parameter, place)
    for media, content in (parameter.get("content") or {}).items():
        schema, encoding = (content or {}).get("schema", {}), {"style": "json"} if "json" in media else {}
    required = place == "path" or parameter.get("required") is True
    return OperationInput(place, name, schema, required, text_of(parameter.get("description")), encoding)


def _encoding(declared: dict[str, Any], place: Place) -> dict[str, Any]:
    if declared.get("style", STYLES[place][0]) not in STYLES[place]:
        raise CannotImport(
            f"It uses `style: {declared['style']}`, which OpenAPI does not allow in a {place}."
        )
    return {key: declared[key] for key in ("style", "explode") if key in declared}


def read_body(document: dict[str, Any], declared: Any, warnings: list[str]) -> RequestBody:
    request = resolved(document, declared)
    content = {media: resolved(document, each) for media, each in (request.get("content") or {}).items()}
    for kind, pattern in _MEDIA:
        for media, media_object in content.items():
            if not re.fullmatch(pattern, media.partition(";")[0].strip().lower()):
                continue
            schema = media_object.get("schema", {})
            top = resolved(document, schema)
            is_text = top.get("type") not in ("object", "array") and not top.keys() & {"properties", "allOf"}
            if (kind == "text" and not is_text) or (kind != "text" and top.get("format") == "binary"):
                continue
            content_type = None if kind in ("form", "multipart") or "*" in media else media
            body = RequestBody(kind, None if content_type == "application/json" else content_type)
            if not _flatten(document, body, media_object, warnings):
                whole = {"type": "string"} | top if kind == "text" else schema
                description = text_of(request.get("description"))
                body.inputs = [
                    OperationInput("body", "body", whole, request.get("required") is True, description)
                ]
            return body
    if content:
        raise CannotImport(
            f"Its body is a file, or a structure written as {' or '.join(content)}. "
            "Only JSON, form fields and plain text can be sent."
        )
    return RequestBody()


def _flatten(
    document: dict[str, Any], body: RequestBody, media_object: dict[str, Any], warnings: list[str]
) -> bool:
    """Add an input to `body` for each field. Returns False if the body is not a plain object."""
    parts = all_of(document, media_object.get("schema"))
    fields: dict[str, list[Any]] = {}
    required: list[Any] = []
    for part in parts:
        kinds = part.get("type", "object")
        if part.keys() & _WHOLE_OBJECT or "object" not in (kinds if isinstance(kinds, list) else [kinds]):
            return False
        for name, schema in (part.get("properties") or {}).items():
            fields.setdefault(name, []).append(schema)
        required += part["required"] if isinstance(part.get("required"), list) else []
        if part.get("additionalProperties", False) is not False:
            body.other_fields = part["additionalProperties"]
    if not fields or body.kind == "text":
        body.other_fields = None
        return False

    hidden = hidden_properties(document, media_object.get("schema"), "body")
    files = [n for n, schemas in fields.items() if body.kind != "json" and _is_file(document, schemas[0])]
    if files and (set(files) & set(required) or len(files) == len(fields)):
        raise CannotImport(f"It uploads a file ({', '.join(files)}), which JSON arguments cannot carry.")
    if files:
        warnings.append(f"Optional file uploads are left out: {', '.join(files)}.")
    for name in dict.fromkeys([*fields, *map(str, required)]):
        if name not in hidden and name not in files:
            schemas = fields.get(name, [{}])
            encodings = media_object.get("encoding") if body.kind != "json" else None
            declared = (encodings or {}).get(name) or {}
            encoding = _encoding(declared, "field")
            if not encoding and "json" in declared.get("contentType", ""):
                encoding = {"style": "json"}
            schema = schemas[0] if len(schemas) == 1 else {"allOf": schemas}
            body.inputs.append(OperationInput("field", name, schema, name in required, encoding=encoding))
    return True


def _is_file(document: dict[str, Any], schema: Any) -> bool:
    schema = resolved(document, schema)
    schema = resolved(document, schema.get("items", schema))
    is_raw = "contentMediaType" in schema and "contentEncoding" not in schema
    return is_raw or schema.get("format") == "binary" or schema.get("type") == "file"
