"""The draft that follows a tool's change: the tool as it is now, with the team's edits."""

import asyncio
from typing import Any, NamedTuple

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.catalog.entries import Release
from skill_registry_server.contracts.changes import PATCH, smallest_after
from skill_registry_server.contracts.numbering import VersionPolicy
from skill_registry_server.core.errors import FieldError
from skill_registry_server.db.database import SYSTEM, Change
from skill_registry_server.db.tables.skills import LIVE, VersionRow
from skill_registry_server.drift.comparison import broken_parameters, server_name
from skill_registry_server.importers.mcp import import_tool
from skill_registry_server.importers.merge import Merged, merge_manifests
from skill_registry_server.importers.result import origin_of
from skill_registry_server.lifecycle.registration.next_version import with_changelog
from skill_registry_server.lifecycle.registration.register import (
    RegisterOptions,
    Submission,
    read_submission,
    store_submission,
)
from skill_registry_server.manifest.executors.mcp import McpExecutor
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.registry import Registry
from skill_registry_server.skills.lookup import find_skill
from skill_registry_server.skills.merge_bases import MergeBases, is_proposal


class Proposal(NamedTuple):
    """A draft that has yet to get its number."""

    author: Principal
    submission: Submission


async def prepare_proposal(
    registry: Registry, release: Release, base: Manifest | None, reviewed: Manifest, tool: dict[str, Any]
) -> Proposal:
    current = release.manifest
    if base is None:
        # Whatever in the manifest differs from the tool as it was first seen is the team's.
        fields = {
            "id": current.id,
            "executor": current.executor,
            "output": current.output and reviewed.output,
        }
        base = reviewed.model_copy(update=fields | {"requires_approval": reviewed.permission_level != "read"})
    new = await asyncio.to_thread(_import_again, base, current, tool)
    merged = await asyncio.to_thread(_merge, base, current, new)
    author = Principal(SYSTEM, frozenset({release.skill.owner}), frozenset({Role.AUTHOR}))
    submission = await read_submission(registry, author, merged.document, RegisterOptions(draft=True))
    submission.bases = MergeBases(imported=new)
    submission.findings += [
        Finding(
            code="merge_conflict", pointer=each.pointer, message=f"Both sides changed this: {each.detail}."
        )
        for each in merged.conflicts
    ]
    return Proposal(author, submission)


def _import_again(base: Manifest, current: Manifest, tool: dict[str, Any]) -> Manifest:
    """What `import mcp` would now give, with the options that it had then."""
    executor = base.executor
    assert isinstance(executor, McpExecutor)
    left_out: set[str] = {"output_schema"} if executor.cap else {"output_schema", "max_concurrency"}
    address, server = executor.model_dump(exclude=left_out, exclude_defaults=True), server_name(current)
    source = origin_of(current).get("source") or f"{server} at {executor.service or executor.url}"
    result = import_tool(tool, current.id, server, source, address, check_output=base.output is not None)
    return parse_manifest({**(result.document or {}), "version": current.version}).manifest


def _merge(base: Manifest, current: Manifest, new: Manifest) -> Merged:
    """The team wins a conflict, unless the draft would then understate the risk, or not fit the tool."""
    merged = merge_manifests(base, current, new)
    forced: set[tuple[str, ...]] = set() if current.annotations.model_fields_set else {("annotations",)}
    if new.permission_level.rank > max(base.permission_level.rank, current.permission_level.rank):
        forced |= {("permission_level",), ("requires_approval",)}
    unfit = ["/output", "/annotations"]
    if broken_parameters(
        base, new, current.model_copy(update={"parameters": merged.document.get("parameters")})
    ):
        unfit.append("/parameters")
    forced |= {_path(each) for each in merged.conflicts if each.pointer.startswith(tuple(unfit))}
    return merge_manifests(base, current, new, forced=forced)._replace(conflicts=merged.conflicts)


def _path(conflict: FieldError) -> tuple[str, ...]:
    return tuple(part.replace("~1", "/").replace("~0", "~") for part in conflict.pointer.split("/")[1:])


async def store_proposal(registry: Registry, change: Change, proposal: Proposal) -> str:
    """Store the draft, and return its version. It replaces only an earlier proposal that nobody has touched."""
    author, submission = proposal
    skill = await find_skill(change.session, submission.manifest.id)
    assert skill
    rows = skill.highest_first()
    digest = origin_of(submission.manifest)["digest"]
    waiting = [row for row in rows if not row.published_at and row.semver > submission.manifest.semver]
    if same := next((row for row in waiting if origin_of(row.manifest).get("digest") == digest), None):
        return same.version
    submission.manifest = await asyncio.to_thread(_numbered, submission.manifest, rows)
    submission.source_hash = source_hash(submission.manifest)
    return (await store_submission(registry, change, author, submission)).record.version


def _numbered(manifest: Manifest, rows: list[VersionRow]) -> Manifest:
    """Give it the smallest version that its changes allow above all others, and a changelog."""
    published = [row for row in rows if row.published_at]
    floor = rows[0].semver if is_proposal(rows[0]) else smallest_after(rows[0].semver, PATCH)
    live = [row.semver for row in published if row.status in LIVE]
    lowest = manifest.model_copy(update={"version": str(floor)})
    version = VersionPolicy(lowest, [row.manifest for row in published], live).smallest()
    return with_changelog(manifest.model_copy(update={"version": str(version)}), published)
