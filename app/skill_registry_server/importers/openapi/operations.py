"""Makes a manifest of each operation in an OpenAPI document."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args
from urllib.parse import quote

from skill_registry_server.core.errors import Invalid
from skill_registry_server.importers.openapi.access import auth_for, server_url
from skill_registry_server.importers.openapi.inputs import (
    OperationInput,
    RequestBody,
    read_body,
    read_parameters,
)
from skill_registry_server.importers.openapi.replies import (
    declared_headers,
    media_to_accept,
    output_schema,
    successful_replies,
)
from skill_registry_server.importers.references import resolved
from skill_registry_server.importers.result import CannotImport, ImportResult, imported, prefix_for, text_of
from skill_registry_server.importers.schemas import SchemaConverter
from skill_registry_server.manifest.executors.http import STYLES, Method
from skill_registry_server.manifest.naming import callable_ids, snake_case
from skill_registry_server.validation.schema_graph import Schema

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_LEVELS = {"GET": "read", "DELETE": "admin"}
# Filters such as `DateSent<` and `DateSent>` differ in nothing else.
_COMPARISONS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte", "!": "not", "!=": "not"}


@dataclass(frozen=True)
class ImportOptions:
    prefix: str | None = None
    base_url: str | None = None
    service: str | None = None
    document_url: str | None = None
    secret: str | None = None
    check_output: bool = False


class _Operation(NamedTuple):
    method: str
    path: str
    item: dict[str, Any]
    fields: dict[str, Any]


def import_operations(document: Any, options: ImportOptions) -> list[ImportResult]:
    title = _title(document)
    results = []
    operations = {}
    for path, item in (document.get("paths") or {}).items():
        try:
            item = {} if path.startswith("x-") else resolved(document, item)
        except CannotImport as reason:
            results.append(ImportResult(path, skipped=str(reason)))
            continue
        for method in (key for key in item if key in _METHODS):
            fields = item[method] if isinstance(item[method], dict) else {}
            operations[f"{method.upper()} {path}"] = _Operation(method.upper(), path, item, fields)

    names = {label: text_of(each.fields.get("operationId")) or label for label, each in operations.items()}
    ids = callable_ids(prefix_for(title) if options.prefix is None else options.prefix, names)
    for label, operation in operations.items():
        warnings: list[str] = []
        try:
            manifest = {"id": ids[label], **_manifest(document, operation, options, warnings)}
            results.append(imported(label, title, manifest, warnings))
        except CannotImport as reason:
            results.append(ImportResult(label, skipped=str(reason)))
        except (AttributeError, TypeError, KeyError, ValueError, RecursionError) as error:
            # One operation with a list where an object belongs must not stop the others.
            results.append(ImportResult(label, skipped=f"It is not shaped as OpenAPI requires ({error!r})."))
    return results


def _title(document: Any) -> str:
    fields = document if isinstance(document, dict) else {}
    if "swagger" in fields:
        raise Invalid("This is a Swagger 2.0 document. Convert it to OpenAPI 3.0 or 3.1 first.")
    if not re.match(r"3\.[01](\.|$)", str(fields.get("openapi"))):
        raise Invalid(f"This is not OpenAPI 3.0 or 3.1: its `openapi` is {fields.get('openapi', 'missing')}.")
    if not isinstance(fields.get("paths") or {}, dict):
        raise Invalid("The document's `paths` must be a mapping.")
    info = fields.get("info")
    return text_of(info.get("title") if isinstance(info, dict) else None) or "API"


def _manifest(
    document: dict[str, Any], operation: _Operation, options: ImportOptions, warnings: list[str]
) -> dict[str, Any]:
    method, path, item, fields = operation
    if method not in get_args(Method):
        raise CannotImport(f"{method} echoes the request with its credentials, so it is never sent.")
    if not path.startswith("/"):
        raise CannotImport("Its path does not start with /.")
    # A fragment only tells apart operations on one path, and is never sent.
    path = re.sub(r"\{[^{}]+\}|(\s)", lambda m: quote(m[1]) if m[1] else m[0], path.partition("#")[0])
    executor: dict[str, Any] = {"type": "http", "method": method}
    if options.service:
        executor |= {"service": options.service, "path": path}
    else:
        servers = fields.get("servers") or item.get("servers") or document.get("servers") or []
        executor["url"] = (options.base_url or server_url(servers, options.document_url)).rstrip("/") + path

    declared = [*(item.get("parameters") or []), *(fields.get("parameters") or [])]
    inputs = read_parameters(document, path, declared, warnings)
    if auth := auth_for(document, fields, options.secret, warnings):
        executor["auth"] = auth
        auth_header = auth.get("header", "").lower()
        inputs = [each for each in inputs if (each.place, each.name.lower()) != ("header", auth_header)]
    body = read_body(document, fields.get("requestBody"), warnings)
    arguments = _name_arguments([*inputs, *body.inputs])
    executor["body"] = body.kind
    if body.content_type:
        executor["content_type"] = body.content_type
    placements = {name: _placement(name, each) for name, each in arguments.items()}
    # A body field under its own name needs no mapping.
    if send := {name: placement for name, placement in placements.items() if placement != {"to": "field"}}:
        executor["send"] = send

    replies = successful_replies(document, fields, warnings)
    if accept := media_to_accept(replies):
        executor["headers"] = {"Accept": accept}
    if headers := declared_headers(document, fields):
        executor["reply_headers"] = headers

    manifest = {
        "description": _description(operation, warnings),
        "parameters": _parameters(document, arguments, body, warnings),
        "permission_level": _LEVELS.get(method, "write"),
        "executor": executor,
    }
    if options.check_output and (output := output_schema(document, replies, warnings)):
        manifest["output"] = output
    return manifest


def _description(operation: _Operation, warnings: list[str]) -> str:
    summary, details = (text_of(operation.fields.get(key)) for key in ("summary", "description"))
    text = details if details.startswith(summary) else f"{summary}\n\n{details}".strip()
    if not text:
        words = snake_case(text_of(operation.fields.get("operationId"))).replace("_", " ").capitalize()
        about = text_of(operation.item.get("summary")) or text_of(operation.item.get("description"))
        call = f"{operation.method} {operation.path}"
        text = f"{words} ({call}). {about}".strip() if words else f"Calls {call}. {about}".strip()
        warnings.append("The operation has no description, so one was derived. Write a real one.")
    if operation.fields.get("deprecated") is True:
        warnings.append("The API marks this operation as deprecated.")
    return text


def _name_arguments(inputs: list[OperationInput]) -> dict[str, OperationInput]:
    """Argument names that model providers accept. In a clash, the later input is named after its location."""
    arguments: dict[str, OperationInput] = {}
    originals = {each.name for each in inputs}
    for each in inputs:
        name = re.sub(r"[<>!]=?", lambda sign: f" {_COMPARISONS[sign[0]]} ", each.name)
        name = re.sub(r"[^\w.-]+", " ", name).strip().replace(" ", "_")[:56] or "value"
        while name in arguments or (name != each.name and name in originals):
            name = f"{'body' if each.place == 'field' else each.place}_{name}"
        arguments[name] = each
    return arguments


def _placement(name: str, each: OperationInput) -> dict[str, Any]:
    placement = {"to": each.place, **each.encoding}
    if each.place != "field" and placement.get("style") == STYLES[each.place][0]:
        del placement["style"]
    return placement | ({"name": each.name} if name != each.name and each.place != "body" else {})


def _parameters(
    document: dict[str, Any], arguments: dict[str, OperationInput], body: RequestBody, warnings: list[str]
) -> Schema:
    roots = [*(each.schema for each in arguments.values()), body.other_fields]
    converter = SchemaConverter(document, roots, warnings)
    properties = {}
    for name, each in arguments.items():
        schema = converter.convert(each.schema, "body" if each.place in ("field", "body") else "parameter")
        properties[name] = schema | ({"description": each.description} if each.description else {})
    root: Schema = {"type": "object", "properties": properties}
    if required := [name for name, each in arguments.items() if each.required]:
        root["required"] = required
    if body.other_fields is not None:
        root["additionalProperties"] = converter.convert(body.other_fields, "body") or True
    return converter.with_definitions(root)
