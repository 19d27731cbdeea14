"""What has changed in a tool since review, and whether that must stop the version. Tools are compared as manifests."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from skill_registry_server.contracts.changes import MAJOR, ContractChange, change
from skill_registry_server.contracts.manifests import diff_manifests
from skill_registry_server.contracts.schemas import ARGUMENTS, OUTPUT, REWRITTEN, schema_changes
from skill_registry_server.core.errors import Invalid
from skill_registry_server.core.messages import clip, comma_list
from skill_registry_server.importers.mcp import output_schema, tool_fields
from skill_registry_server.importers.result import CannotImport, origin_of
from skill_registry_server.manifest.executors.mcp import McpExecutor
from skill_registry_server.manifest.fields import Level
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.validation.schema_graph import Schema, SchemaGraph

_TOOL_FIELDS = ("name", "description", "parameters", "output", "permission_level", "annotations")
_IDENTITY: dict[str, Any] = {"id": "tool", "version": "1.0.0"}
_MAX_CHANGES = 100


class Drift(NamedTuple):
    changes: list[ContractChange]
    reason: str | None = None
    """Why the version must stop. Agents read it, so it quotes nothing that was not reviewed."""


def server_name(manifest: Manifest) -> str:
    return str(origin_of(manifest).get("source", "")).rpartition(" at ")[0] or "the MCP server"


def read_tool(tool: dict[str, Any] | None, manifest: Manifest) -> Manifest | Drift:
    """The tool that a manifest calls, or the drift that it is if there is none to read."""
    if tool is None:
        return _lost("is no longer listed by its server")
    try:
        return _tool(parse_manifest(tool_fields(tool, server_name(manifest), []) | _IDENTITY).manifest)
    except (CannotImport, Invalid) as error:
        return _lost("now has a definition that cannot be read", str(error))


def _lost(predicate: str, detail: str = "") -> Drift:
    found = change(MAJOR, "executor.tool", f"{predicate}. {detail}".strip(), subject="The tool")
    return Drift([found], f"its tool {predicate}")


def _tool(manifest: Manifest, **fields: Any) -> Manifest:
    """Only those fields of a manifest that come from the tool."""
    own = {name: getattr(manifest, name) for name in _TOOL_FIELDS}
    return Manifest.model_construct(**_IDENTITY | own | fields, requires_approval=False)


def recorded_tool(base: Manifest | None) -> Manifest | None:
    """The tool as it was imported, if the import recorded all of it. Release 0.1.0 kept no annotations."""
    if base is None or base.annotations.destructiveHint is None:
        return None
    assert isinstance(base.executor, McpExecutor)
    return _tool(base, output=base.output or base.executor.output_schema)


def first_baseline(
    base: Manifest | None, manifest: Manifest, now: Manifest, hints: dict[str, Any]
) -> Manifest:
    """Take from the tool as it is now whatever no import recorded, unless it contradicts the reviewed manifest.

    `hints` are the tool's own annotations. One that gives none contradicts no level.
    """
    is_read = manifest.permission_level is Level.READ
    if base:
        level = base.permission_level
        if level is Level.WRITE and now.permission_level is Level.ADMIN and not is_read:
            level = Level.ADMIN  # Release 0.1.0 imported destructive tools as `write`.
        output = base.output and output_schema(base.output, [])
        return _tool(base, permission_level=level, annotations=now.annotations, output=output)
    fields: dict[str, Any] = {}
    if is_read and (now.permission_level is Level.ADMIN or hints.get("readOnlyHint") is False):
        fields["permission_level"] = Level.READ
    declared = (manifest.parameters or {}).get("properties")
    if declared and set((now.parameters or {}).get("required", ())) - declared.keys():
        fields["parameters"] = manifest.parameters
    return _tool(now, **fields)


def compare(reviewed: Manifest, now: Manifest, manifest: Manifest) -> Drift:
    """Compare the tool at review with the tool now. `manifest` is the version, with its team's edits."""
    changes = [each for each in diff_manifests(reviewed, now) if not each.message.endswith(REWRITTEN)]
    if not changes:
        return Drift([])
    reasons = list(_dangers(reviewed, now))
    if broken := broken_parameters(reviewed, now, manifest):
        declared = (manifest.parameters or {}).get("properties", {})
        names = [clip(name) for name in declared if f"parameters.{name}" in broken]
        reasons.append("no longer takes the same arguments" + (f" ({comma_list(names)})" if names else ""))
    if _breaks_output(reviewed.output, now.output, is_checked=manifest.output is not None):
        reasons.append("no longer gives the same result")
    return Drift(changes[:_MAX_CHANGES], f"its tool {' and '.join(reasons)}" if reasons else None)


def _dangers(old: Manifest, new: Manifest) -> Iterator[str]:
    before, after = old.annotations, new.annotations
    became_admin = new.permission_level is Level.ADMIN and old.permission_level is not Level.ADMIN
    if old.permission_level is Level.READ and new.permission_level is not Level.READ:
        yield "is no longer read-only" + " and is destructive" * became_admin
    elif became_admin or (after.destructiveHint and not before.destructiveHint):
        yield "has become destructive"
    elif before.idempotentHint and not after.idempotentHint and new.permission_level is not Level.READ:
        yield "is no longer idempotent"
    if before.openWorldHint is False and after.openWorldHint is not False:
        yield "may now reach outside systems"


def broken_parameters(old: Manifest, new: Manifest, manifest: Manifest) -> set[str]:
    """The paths at which the manifest's calls fitted the old tool, and do not fit the new one."""

    def misfits(tool: Manifest) -> set[tuple[str, str]]:
        sent, taken = (each.parameters or {"type": "object"} for each in (manifest, tool))
        changes = schema_changes(sent, taken, "parameters", ARGUMENTS)
        return {(each.path, each.message) for each in changes if _breaks_calls(each)}

    return {path for path, _ in misfits(new) - misfits(old)}


def _breaks_calls(found: ContractChange) -> bool:
    """Agents send the reviewed fields and defaults. So a new field harms no call, and a lost one does."""
    if "changed its default" in found.message or ARGUMENTS.breaking["unchecked"] in found.message:
        return False
    return found.step is MAJOR or found.message.endswith("was removed.")


def _breaks_output(old: Schema | None, new: Schema | None, *, is_checked: bool) -> bool:
    if old is None or new is None:
        return old is not None
    if not is_checked:
        old = _open(old)
    return any(each.step is MAJOR for each in schema_changes(old, new, "output", OUTPUT))


def _open(schema: Schema) -> Schema:
    """The schema with room for new fields, which harm nobody unless results are checked."""
    schema = deepcopy(schema)
    for _, node in SchemaGraph(schema).nodes:
        if node.get("additionalProperties") is False:
            del node["additionalProperties"]
    return schema
