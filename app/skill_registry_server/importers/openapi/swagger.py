"""Rewrites the parts of a Swagger 2.0 document as OpenAPI 3 has them. Schemas need no change."""

from typing import Any
from urllib.parse import urlsplit

from skill_registry_server.importers.openapi.media import FORM, MULTIPART, essence
from skill_registry_server.importers.references import Documents
from skill_registry_server.importers.result import CannotImport
from skill_registry_server.validation.dialects import LIMITS

_SCHEMA_KEYS = LIMITS - {"required"} | {"items", "default", "x-nullable"}
_DELIMITED = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def upgrade_operation(
    documents: Documents, operation: dict[str, Any], parameters: list[dict[str, Any]], url: str | None
) -> dict[str, Any]:
    """`parameters` are the path's and then the operation's. `url` is where the document was fetched."""

    def inherited(key: str) -> list[str]:
        return list(operation.get(key, documents.root.get(key)) or [])

    produces = inherited("produces") or ["*/*"]
    replies = {
        code: _reply(documents, reply, produces)
        for code, reply in documents.resolved(operation.get("responses")).items()
    }
    return operation | {
        "servers": _servers(documents.root, inherited("schemes"), url),
        "parameters": [_parameter(each) for each in parameters if each.get("in") not in ("body", "formData")],
        "requestBody": _body(parameters, inherited("consumes")) or operation.get("requestBody"),
        "responses": replies,
    }


def schema_of(parameter: dict[str, Any]) -> Any:
    """A parameter's schema. Swagger 2.0 has its keywords in the parameter itself."""
    inline = {key: value for key, value in parameter.items() if key in _SCHEMA_KEYS}
    return parameter.get("schema", inline or {"type": "string"})


def _servers(root: dict[str, Any], schemes: list[str], url: str | None) -> list[dict[str, str]]:
    base_path = "/" + (root.get("basePath") or "").lstrip("/")
    if not (host := root.get("host")):
        return [{"url": base_path}]
    fetched = urlsplit(url or "")
    if fetched.netloc == host and (fetched.scheme in schemes or not schemes):
        scheme = fetched.scheme
    else:
        scheme = "http" if "http" in schemes and "https" not in schemes else "https"
    return [{"url": f"{scheme}://{host.rpartition('://')[2].rstrip('/')}{base_path}"}]


def _parameter(parameter: dict[str, Any]) -> dict[str, Any]:
    delimiters = _delimiters(parameter)
    if parameter.get("in") == "query" and len(delimiters) < 2:
        return parameter | _encoding(parameter)
    if delimiters in ([], ["commas"]):
        return parameter
    # No style joins nested arrays, or has these delimiters in a path or a header, so the caller joins the values.
    is_repeated = parameter.get("collectionFormat") == "multi"
    note = f"Separate the values with {', and theirs with '.join(delimiters[is_repeated:])}."
    return parameter | {
        "schema": {"type": "array", "items": {"type": "string"}} if is_repeated else {"type": "string"},
        "description": f"{parameter.get('description', '')} {note}",
    }


def _delimiters(node: Any) -> list[str]:
    """What separates the values of an array, and those of the arrays within it."""
    if not (isinstance(node, dict) and node.get("type") == "array"):
        return []
    style = _DELIMITED.get(node.get("collectionFormat", ""), "comma")
    return [f"{style.removesuffix('Delimited')}s", *_delimiters(node.get("items"))]


def _encoding(parameter: dict[str, Any]) -> dict[str, Any]:
    kind = parameter.get("collectionFormat", "csv")
    if parameter.get("type") != "array" or kind == "multi":
        return {}
    return {"style": _DELIMITED.get(kind, "form"), "explode": False}


def _body(parameters: list[dict[str, Any]], consumes: list[str]) -> dict[str, Any] | None:
    fields = {each["name"]: each for each in parameters if each.get("in") == "formData"}
    bodies = [each for each in parameters if each.get("in") == "body"]
    if bodies and fields:
        raise CannotImport("It has both a body and form fields, which Swagger 2.0 forbids.")
    if bodies:
        media_object = {"schema": bodies[-1].get("schema", {})}
        return bodies[-1] | {"content": dict.fromkeys(consumes or ["*/*"], media_object)}
    if not fields:
        return None
    schemas = {name: schema_of(each) for name, each in fields.items()}
    form = {
        "schema": {
            "properties": {
                name: {"allOf": [schemas[name]], "description": each["description"]}
                if "description" in each
                else schemas[name]
                for name, each in fields.items()
            },
            "required": [name for name, each in fields.items() if each.get("required") is True],
        },
        "encoding": {name: _encoding(each) for name, each in fields.items()},
    }
    has_files = any(
        "file" in (each.get("type"), each.get("items", {}).get("type")) for each in fields.values()
    )
    is_multipart = has_files or {FORM, MULTIPART} & set(map(essence, consumes)) == {MULTIPART}
    return {"content": {MULTIPART if is_multipart else FORM: form}}


def _reply(documents: Documents, declared: Any, produces: list[str]) -> Any:
    try:
        reply = documents.resolved(declared)
    except CannotImport:
        return declared  # It matters only for a success, and is reported there.
    return reply | {"content": {media: {"schema": reply.get("schema")} for media in produces}}
