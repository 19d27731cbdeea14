"""The tools of an MCP server as manifests."""

from copy import deepcopy
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.importers.references import Documents
from skill_registry_server.importers.result import CannotImport, ImportResult, imported, prefix_for, text_of
from skill_registry_server.importers.schemas import SchemaConverter, Use
from skill_registry_server.manifest.naming import FindImported, callable_ids, snake_case
from skill_registry_server.manifest.parsing.shorthand import expand
from skill_registry_server.validation.schema_checks import LATEST_DRAFT, inspect_schema
from skill_registry_server.validation.schema_graph import Schema, SchemaGraph

_HINTS = ("destructiveHint", "idempotentHint", "openWorldHint")


def import_tools(
    tools: list[Any],
    *,
    server: str,
    url: str,
    executor: dict[str, Any],
    prefix: str | None = None,
    find_imported: FindImported | None = None,
    check_output: bool = False,
) -> list[ImportResult]:
    """Make a manifest of each tool. `executor` says how to reach the server: its address, and any `auth`."""
    prefix = prefix_for(server) if prefix is None else prefix
    named = [tool for tool in tools if isinstance(tool, dict) and text_of(tool.get("name"))]
    ids = callable_ids(prefix, {tool["name"]: tool["name"] for tool in named}, find_imported)
    results = [ImportResult("(no name)", skipped="A tool has no name.")] * (len(tools) - len(named))
    for tool in named:
        if skill_id := ids.pop(tool["name"], None):
            results.append(import_tool(tool, skill_id, server, f"{server} at {url}", executor, check_output))
        else:
            results.append(
                ImportResult(tool["name"], skipped="The server lists another tool with this name.")
            )
    return results


def import_tool(
    tool: dict[str, Any],
    skill_id: str,
    server: str,
    source: str,
    executor: dict[str, Any],
    check_output: bool,
) -> ImportResult:
    warnings: list[str] = []
    try:
        document = {"id": skill_id, **tool_fields(tool, server, warnings)}
    except CannotImport as reason:
        return ImportResult(tool["name"], skipped=str(reason))
    document["executor"] = {"type": "mcp", **executor, "tool": tool["name"]}
    match tool:
        case {"execution": {"taskSupport": "optional" | "required"}}:
            document["executor"].setdefault("job", {})  # So that clients know that it may take long.
    if "output" in document and not check_output:
        document["executor"]["output_schema"] = document.pop("output")
    return imported(tool["name"], source, document, warnings)


def tool_fields(tool: dict[str, Any], server: str, warnings: list[str]) -> dict[str, Any]:
    """The fields of a manifest that come from the tool itself."""
    annotations, input_schema, output = (
        tool.get(key) or {} for key in ("annotations", "inputSchema", "outputSchema")
    )
    if not all(isinstance(each, dict) for each in (annotations, input_schema, output)):
        raise CannotImport("Its `inputSchema`, `outputSchema` and `annotations` must be objects.")
    parameters = _standardised(_as_object(input_schema, warnings), warnings)
    title = text_of(tool.get("title")) or text_of(annotations.get("title"))
    description = text_of(tool.get("description"))
    if not description:
        words = title or snake_case(tool["name"]).replace("_", " ").capitalize() or tool["name"]
        listed = f" Takes {', '.join(names)}." if (names := parameters.get("properties")) else ""
        description = f"{words.rstrip('.')}, on {server}.{listed}"
        warnings.append("The tool has no description, so one was derived from its name. Write a real one.")
    document = {
        "name": title or tool["name"],
        "description": description,
        "parameters": parameters,
        **_behaviour(annotations, title, warnings),
    }
    return document | {"output": output_schema(output, warnings)} if output else document


def _behaviour(given: dict[str, Any], title: str, warnings: list[str]) -> dict[str, Any]:
    """The level and the annotations. By MCP's default, a tool that writes and does not say is destructive."""
    hints = {name: value for name in _HINTS if isinstance(value := given.get(name), bool)}
    is_read, is_destructive = given.get("readOnlyHint") is True, hints.get("destructiveHint", False)
    if is_read and is_destructive:
        warnings.append("The tool says that it is both read-only and destructive. Check its level, `read`.")
    named = {"title": text_of(given.get("title")) or title} if title else {}
    return {
        "permission_level": "read" if is_read else "admin" if is_destructive else "write",
        "annotations": {**named, "destructiveHint": not is_read, **hints},
    }


def output_schema(schema: Schema, warnings: list[str]) -> Schema:
    """An `outputSchema`, loosened as an OpenAPI reply's is: servers seldom keep to `format`, or to `oneOf`."""
    return {"$schema": LATEST_DRAFT, **_converted(schema, "reply", warnings)}


def _as_object(input_schema: Schema, warnings: list[str]) -> Schema:
    """Read `inputSchema` as an object schema. Some servers list the fields with no schema around them."""
    kind = input_schema.get("type")
    expanded = expand(input_schema, is_output=False)
    if isinstance(kind, str) and kind != "object":
        warnings.append(f"`inputSchema` has the type {kind}, and was read as an object.")
    elif input_schema and expanded.schema and expanded.schema is not input_schema and not expanded.errors:
        warnings.append("`inputSchema` is a map of fields, and was read as an object's properties.")
        return expanded.schema
    return {"type": "object", **input_schema} | {"type": "object"}


def _standardised(schema: Schema, warnings: list[str]) -> Schema:
    """Rewrite a schema that uses OpenAPI's dialect or mixes drafts. A valid one is left as it is."""
    errors, _ = inspect_schema(schema)
    if not errors and b'"nullable":true' not in jsontext.encode(schema):
        return schema
    warnings.append("A schema strays from JSON Schema, and was rewritten as draft 2020-12.")
    return _converted(schema, "parameter", warnings)


def _converted(schema: Schema, use: Use, warnings: list[str]) -> Schema:
    schema = deepcopy(schema)
    graph = SchemaGraph(schema)
    nodes = dict(graph.nodes)
    for (*path, keyword), _ in graph.unresolved:
        reference = nodes[tuple(path)].pop(str(keyword))
        warnings.append(f"{reference} is not in the schema, so any value passes there.")
    converter = SchemaConverter(Documents(schema), [schema], warnings)
    return converter.with_definitions(converter.convert(schema, use))
