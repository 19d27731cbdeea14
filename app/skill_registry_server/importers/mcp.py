"""The tools of an MCP server as manifests."""

from copy import deepcopy
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.importers.result import CannotImport, ImportResult, imported, prefix_for, text_of
from skill_registry_server.importers.schemas import SchemaConverter, Use
from skill_registry_server.manifest.naming import callable_ids, snake_case
from skill_registry_server.manifest.parsing.shorthand import expand
from skill_registry_server.validation.schema_checks import LATEST_DRAFT, inspect_schema
from skill_registry_server.validation.schema_graph import Schema, SchemaGraph


def import_tools(
    tools: list[Any], *, server: str, url: str, executor: dict[str, Any], prefix: str | None = None
) -> list[ImportResult]:
    """`executor` says how the registry reaches the server: its address, and any `auth`."""
    prefix = prefix_for(server) if prefix is None else prefix
    named = [tool for tool in tools if isinstance(tool, dict) and text_of(tool.get("name"))]
    ids = callable_ids(prefix, {tool["name"]: tool["name"] for tool in named})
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
            results.append(imported(tool["name"], f"{server} at {url}", document, warnings))
    return results


def _manifest(tool: dict[str, Any], server: str, warnings: list[str]) -> dict[str, Any]:
    annotations, takes, output = (
        tool.get(key) or {} for key in ("annotations", "inputSchema", "outputSchema")
    )
    if not all(isinstance(each, dict) for each in (annotations, takes, output)):
        raise CannotImport("Its `inputSchema`, `outputSchema` and `annotations` must be objects.")
    parameters = _standard(_as_object(takes, warnings), "parameter", warnings)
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
        document["output"] = {"$schema": LATEST_DRAFT, **_standard(output, "reply", warnings)}
    return document


def _as_object(takes: Schema, warnings: list[str]) -> Schema:
    """Arguments are always an object. Some servers list the fields with no schema around them."""
    kind = takes.get("type")
    read = expand(takes, is_output=False)
    if isinstance(kind, str) and kind != "object":
        warnings.append(f"`inputSchema` has the type {kind}, and was read as an object.")
    elif takes and read.schema and read.schema is not takes and not read.errors:
        warnings.append("`inputSchema` is a map of fields, and was read as an object's properties.")
        return read.schema
    return {"type": "object", **takes} | {"type": "object"}


def _standard(schema: Schema, use: Use, warnings: list[str]) -> Schema:
    """Some servers write OpenAPI's dialect, or mix drafts. A valid schema is left as it is."""
    errors, _ = inspect_schema(schema)
    if not errors and b'"nullable":true' not in jsontext.encode(schema):
        return schema
    warnings.append("A schema strays from JSON Schema, and was rewritten as draft 2020-12.")
    schema = deepcopy(schema)
    graph = SchemaGraph(schema)
    nodes = dict(graph.nodes)
    for (*path, keyword), _ in graph.unresolved:
        warnings.append(
            f"{nodes[tuple(path)].pop(str(keyword))} is not in the schema, so any value passes there."
        )
    converter = SchemaConverter(schema, [schema], warnings)
    return converter.with_definitions(converter.convert(schema, use))
