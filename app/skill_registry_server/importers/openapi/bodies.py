"""An operation's request body: the media type to send it as, and its fields or files."""

import re
from dataclasses import dataclass, field
from typing import Any

from skill_registry_server.importers.openapi.inputs import OperationInput, read_encoding
from skill_registry_server.importers.openapi.media import (
    FORM,
    MULTIPART,
    essence,
    is_file,
    is_json,
    merged,
    types_of,
)
from skill_registry_server.importers.references import Documents
from skill_registry_server.importers.result import CannotImport
from skill_registry_server.importers.schemas import all_of, hidden_properties
from skill_registry_server.manifest.executors.http import BodyKind
from skill_registry_server.validation.dialects import NOTES

# Keywords about an object as a whole, which cannot hold once its fields are merged into the parameters.
_WHOLE_OBJECT = {"oneOf", "anyOf", "not", "if", "enum", "const", "minProperties", "maxProperties"}
_WHOLE_OBJECT |= {"patternProperties", "propertyNames", "dependentRequired", "dependentSchemas"}
_IS_TEXT = re.compile(r"text/.*|.*[/+](xml|yaml|x-yaml|graphql|sql)").fullmatch
_IS_LINES = re.compile(r".*/(x-)?(ndjson|jsonl|jsonlines)").fullmatch
_BODY_FIELDS = ("content", "description", "summary", "required")
_SCHEMA_FIELDS = {"type", "properties", "items", "allOf", "anyOf", "oneOf"}
_FILE = {"type": "file"}
_JSON_PATCH = "application/json-patch+json"
_PATCH_OPERATION = {
    "type": "object",
    "properties": {
        "op": {"enum": ["add", "remove", "replace", "move", "copy", "test"]},
        "path": {"type": "string", "description": "A JSON Pointer, such as /tags/0."},
        "from": {"type": "string"},
        "value": {},
    },
    "required": ["op", "path"],
}


@dataclass
class RequestBody:
    kind: BodyKind = "none"
    content_type: str | None = None
    inputs: list[OperationInput] = field(default_factory=list)
    other_fields: Any = None  # the schema of fields that are allowed without being named


def read_body(documents: Documents, declared: Any, warnings: list[str]) -> RequestBody:
    """The body in the best of its media types that a valid request can be sent in."""
    request = documents.resolved(declared)
    content = {
        media: _media_object(documents, each)
        for media, each in documents.resolved(request.get("content")).items()
    }
    if not content:
        if any(key not in _BODY_FIELDS and not key.startswith("x-") for key in request):
            raise CannotImport(f"Its request body has no `content`, but {', '.join(request)}.")
        if request:
            warnings.append("Its request body has no `content`, so none is sent.")
        return RequestBody()
    ranked = sorted(
        ((*choice, media) for media in content if (choice := _choice(documents, media, content[media]))),
        key=lambda each: (each[0], not content[each[2]].get("schema") and each[1] != "binary"),
    )
    if not ranked:
        raise CannotImport(
            f"Its body is a structure written as {' or '.join(content)}. "
            "Only JSON, YAML, form fields, text and files can be sent."
        )
    bodies = [_read_as(documents, request, kind, media, content[media]) for _, kind, media in ranked]
    if files := next((body for body in bodies if body.kind == "multipart" and _files(body)), None):
        # JSON cannot carry the files, so the form is better unless it lacks some of the fields.
        names = {each.name for each in files.inputs}
        if bodies[0].kind == "binary" or all(
            each.name in names or each.place == "body" for each in bodies[0].inputs
        ):
            return files
        warnings.append(f"These files can only be sent as {MULTIPART}, and are left out: {_files(files)}.")
    if not bodies[0].inputs and not (bodies[0].kind == "json" and request.get("required") is True):
        return RequestBody()
    return bodies[0]


def _media_object(documents: Documents, declared: Any) -> dict[str, Any]:
    """Some documents put the schema itself in this place."""
    found = documents.resolved(declared)
    return {"schema": declared} if "schema" not in found and found.keys() & _SCHEMA_FIELDS else found


def _files(body: RequestBody) -> str:
    return ", ".join(each.name for each in body.inputs if each.is_file)


def _choice(documents: Documents, media: str, media_object: dict[str, Any]) -> tuple[int, BodyKind] | None:
    """The rank of a media type, best first, and the kind of body that it makes. None if it cannot be sent."""
    name, top = essence(media), merged(documents, media_object.get("schema"))
    types = types_of(top)
    is_structure = bool(types & {"object", "array"})
    if name in (FORM, MULTIPART):
        if types - {"object"} and not (is_file(top) or (name, types) == (FORM, {"string"})):
            return None
        return (2, "form") if name == FORM else (3, "multipart")
    if name.startswith("multipart/"):
        return None
    if _IS_LINES(name) or (_IS_TEXT(name) and not is_json(name) and not is_structure):
        return 4, "text"
    if is_file(top):
        return 5, "binary"
    if name == _JSON_PATCH:
        return 1 if "array" in types else 7, "json"
    if is_json(name) or name in ("*/*", "application/*"):
        return 0 if name == "application/json" else 1, "json"
    if name.endswith("yaml"):
        return 6, "json"  # JSON is YAML too.
    return None if is_structure else (5, "binary")


def _read_as(
    documents: Documents, request: dict[str, Any], kind: BodyKind, media: str, media_object: dict[str, Any]
) -> RequestBody:
    schema, description = media_object.get("schema") or {}, documents.text(request.get("description"))
    top, required = merged(documents, schema), request.get("required") is True
    is_usual = kind in ("form", "multipart") or "*" in media or media == "application/json"
    body = RequestBody(kind, None if is_usual and not (kind == "binary" and "*" not in media) else media)
    if kind == "binary":
        if len(offered := documents.resolved(request["content"])) > 1:
            # The file's own type then says which it is.
            body.content_type = None
            description = f"{description} One of {', '.join(offered)}.".strip()
        body.inputs = [OperationInput("body", "body", _FILE, required, description, is_file=True)]
        return body
    if kind == "multipart" and is_file(top):
        body.inputs = [OperationInput("field", "file", _FILE, required, description, is_file=True)]
        return body
    if _IS_LINES(essence(media)):
        item = media_object.get("itemSchema") or top.get("items") or schema
        names = ", ".join(merged(documents, item).get("properties") or ())
        description = (
            f"{description} One JSON value on each line{f', with {names}' if names else ''}.".strip()
        )
        schema = {"type": "string"}
    elif kind == "text":
        schema = {"type": "string"} | documents.resolved(schema)
    elif essence(media) == _JSON_PATCH and "array" not in types_of(top):
        # A JSON Patch is an array, whatever the document says.
        schema = {"type": "array", "items": schema if "op" in top.get("properties", ()) else _PATCH_OPERATION}
    elif _flatten(documents, body, media_object):
        return body
    elif kind != "json" and not types_of(top):
        schema = {"type": "object", "allOf": [schema]} if schema else {"type": "object"}
    body.inputs = [OperationInput("body", "body", schema, required, description)]
    return body


def _flatten(documents: Documents, body: RequestBody, media_object: dict[str, Any]) -> bool:
    """Add an input to `body` for each field. Returns False if the body is not a plain object."""
    parts = all_of(documents, media_object.get("schema"))
    fields: dict[str, list[Any]] = {}
    required: list[Any] = []
    other_fields = None
    for part in parts:
        for name, schema in (part.get("properties") or {}).items():
            fields.setdefault(name, []).append(schema)
        required += part["required"] if isinstance(part.get("required"), list) else []
        if part.get("additionalProperties", False) is not False:
            other_fields = part["additionalProperties"]
    encodings = documents.resolved(media_object.get("encoding")) if body.kind != "json" else {}

    def files_among(named: dict[str, list[Any]]) -> dict[str, dict[str, Any]]:
        found = {
            name: _as_file(documents, each[0], encodings.get(name) or {}) for name, each in named.items()
        }
        return {name: schema for name, schema in found.items() if schema}

    files = {}
    if body.kind == "multipart":
        # A file must be an argument of its own, so the fields of alternatives are merged too, as optional ones.
        with_alternatives = _alternative_fields(documents, parts) | fields
        if files := files_among(with_alternatives):
            fields = with_alternatives
    is_plain = all(
        not part.keys() & _WHOLE_OBJECT and "object" in (types_of(part) or {"object"}) for part in parts
    )
    is_closed = any(part.get("additionalProperties") is False for part in parts)
    if not (files or (is_plain and (fields or is_closed))):
        return False

    # Subtypes add fields that their parent does not name.
    body.other_fields = True if other_fields is None and "discriminator" in parts[-1] else other_fields
    hidden = hidden_properties(documents, media_object.get("schema"), "body")
    for name in dict.fromkeys([*fields, *map(str, required)]):
        if name in hidden:
            continue
        schemas, declared = fields.get(name, [{}]), encodings.get(name) or {}
        schema = schemas[0] if len(schemas) == 1 else {"allOf": schemas}
        if name in files:
            description = documents.text(merged(documents, schema).get("description"))
            each = OperationInput("field", name, files[name], name in required, description, is_file=True)
        else:
            encoding = read_encoding(declared, "field")
            if not encoding and "json" in declared.get("contentType", ""):
                encoding = {"style": "json"}
            each = OperationInput("field", name, schema, name in required, encoding=encoding)
        body.inputs.append(each)
    return True


def _alternative_fields(documents: Documents, parts: list[dict[str, Any]]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for branch in (each for part in parts for key in ("oneOf", "anyOf") for each in part.get(key) or ()):
        for part in all_of(documents, branch):
            for name, schema in (part.get("properties") or {}).items():
                found.setdefault(name, []).append(schema)
    return {
        name: [{"anyOf": schemas}] if schemas.count(schemas[0]) < len(schemas) else schemas[:1]
        for name, schemas in found.items()
    }


def _as_file(documents: Documents, schema: Any, encoding: dict[str, Any]) -> dict[str, Any] | None:
    """The manifest's schema for a field of a multipart body, if it takes a file or several."""
    top = merged(documents, schema)
    one = merged(documents, top["items"]) if "items" in top else top
    # From 3.1 on, a part with no type is raw bytes.
    is_untyped = (
        one.keys() <= NOTES and str(documents.root.get("openapi")) >= "3.1" and "openapi" in documents.root
    )
    alternatives = [merged(documents, each) for key in ("oneOf", "anyOf") for each in one.get(key) or ()]
    if not (
        any(map(is_file, [one, *alternatives]))
        or (is_untyped and "json" not in encoding.get("contentType", ""))
    ):
        return None
    limits: dict[str, Any] = {key: top[key] for key in ("minItems", "maxItems") if key in top}
    return {"type": "array", "items": _FILE, **limits} if "items" in top else _FILE
