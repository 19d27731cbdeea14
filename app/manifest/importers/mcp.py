"""The tools of an MCP server as manifests."""

from typing import Any

from app.manifest.importers.result import Imported, imported, prefix_for, text_of
from app.manifest.naming import callable_ids, snake_case


def import_tools(
    tools: list[dict[str, Any]], *, server: str, url: str, executor: dict[str, Any], prefix: str | None = None
) -> list[Imported]:
    """`executor` says how the registry reaches the server: its address, and any `auth`."""
    prefix = prefix_for(server) if prefix is None else prefix
    ids = callable_ids(prefix, {tool["name"]: tool["name"] for tool in tools})
    results = []
    for tool in tools:
        if skill_id := ids.pop(tool["name"], None):
            document, warnings = _manifest(tool, skill_id, server)
            document["executor"] = {"type": "mcp", **executor, "tool": tool["name"]}
            results.append(imported(tool["name"], f"{server} at {url}", document, warnings))
        else:
            results.append(Imported(tool["name"], skipped="The server lists another tool with this name."))
    return results


def _manifest(tool: dict[str, Any], skill_id: str, server: str) -> tuple[dict[str, Any], list[str]]:
    warnings = []
    annotations = tool.get("annotations") or {}
    parameters = {"type": "object", **(tool.get("inputSchema") or {})}
    title = text_of(tool.get("title")) or text_of(annotations.get("title"))
    description = text_of(tool.get("description"))
    if not description:
        words = title or snake_case(tool["name"]).replace("_", " ").capitalize() or tool["name"]
        arguments = parameters.get("properties")
        takes = f" Takes {', '.join(arguments)}." if isinstance(arguments, dict) and arguments else ""
        description = f"{words.rstrip('.')}, on {server}.{takes}"
        warnings.append("The tool has no description, so one was derived from its name. Write a real one.")
    document = {
        "id": skill_id,
        "name": title or tool["name"],
        "description": description,
        "parameters": parameters,
        "permission_level": "read" if annotations.get("readOnlyHint") is True else "write",
    }
    if output := tool.get("outputSchema"):
        document["output"] = {"$schema": "https://json-schema.org/draft/2020-12/schema", **output}
    return document, warnings
