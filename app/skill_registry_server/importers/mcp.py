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


def import_tools(
    tools: list[Any],
    *,
    server: str,
    url: str,
    executor: dict[str, Any],
    prefix: str | None = None,
    find_imported: FindImported | None = None,
) -> list[ImportResult]:
    """Make a manifest of each tool. `executor` says how to reach the server: its address, and any `auth`."""
    prefix = prefix_for(server) if prefix is None else prefix
    named = [tool for tool in tools if isinstance(tool, dict) and text_of(tool.get("name"))]
    ids = callable_ids(prefix, {tool["name"]: tool["name"] for tool in named}, find_imported)
    results = [ImportResult("(no name)", skipped="A tool has no name.")] * (len(tools) - len(named))
    for tool in named:
        warnings: list[str] = []
        try:
            if tool["name"] not in ids:
                raise CannotImport("The server lists another tool with this name.")
            document = {"id": ids.pop(tool["name"]), **_manifest(tool, server, warnings)}
        except CannotImport as reason:
            results.append(ImportResult(tool["name"], skipped=str(reason)))
        else:
            document["executor"] = {"type": "mcp", **executor, "tool": tool["name"]}
            match tool:
                case {"execution": {"taskSupport": "optional" | "required"}}:
                    document["executor"]["job"] = {}  # So that clients know that it may take long.
            results.append(imported(tool["name"], f"{server} at {url}", document, warnings))
    return results


def _manifest(tool: dict[str, Any], server: str, warnings: list[str]) -> dict[str, Any]:
    annotations, input_schema, output = (
        tool.get(key) or {} for key in ("annotations", "inputSchema", "outputSchema")
    )
    if not all(isinstance(each, dict) for each in (annotations, input_schema, output)):
        raise CannotImport("Its `inputSchema`, `outputSchema` and `annotations` must be objects.")
    parameters = _standardised(_as_object(input_schema, warnings), "parameter", warnings)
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
        "permission_level": "read" if annotations.get("readOnlyHint") is True else "write",
    }
    if output:
        document["output"] = {"$schema": LATEST_DRAFT, **_standardised(output, "reply", warnings)}
    return document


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


def _standardised(schema: Schema, use: Use, warnings: list[str]) -> Schema:
    """Rewrite a schema that uses OpenAPI's dialect or mixes drafts. A valid one is left as it is."""
    errors, _ = inspect_schema(schema)
    if not errors and b'"nullable":true' not in jsontext.encode(schema):
        return schema
    warnings.append("A schema strays from JSON Schema, and was rewritten as draft 2020-12.")
    schema = deepcopy(schema)
    graph = SchemaGraph(schema)
    nodes = dict(graph.nodes)
    for (*path, keyword), _ in graph.unresolved:
        reference = nodes[tuple(path)].pop(str(keyword))
        warnings.append(f"{reference} is not in the schema, so any value passes there.")
    converter = SchemaConverter(Documents(schema), [schema], warnings)
    return converter.with_definitions(converter.convert(schema, use))
