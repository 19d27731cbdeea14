"""Generates the version number and the changelog for an upload that lacks them."""

from skill_registry_server.contracts.manifests import diff_manifests
from skill_registry_server.contracts.numbering import VersionPolicy
from skill_registry_server.db.tables.skills import LIVE, VersionRow
from skill_registry_server.manifest.executors.base import OldDefault
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.model import Manifest

_CHANGES_LISTED = 20


def with_next_version(manifest: Manifest, rows: list[VersionRow]) -> Manifest:
    """Number the manifest after `rows`, the skill's versions, highest first. An unpublished one is replaced."""
    if not rows:
        return manifest
    published = [row for row in rows if row.published_at]
    for row in [rows[0], *published[:1]]:
        if _is_unchanged(manifest, row):
            return row.manifest
    live = [row.semver for row in published if row.status in LIVE]
    floor = manifest.model_copy(update={"version": rows[0].version})
    version = VersionPolicy(floor, [row.manifest for row in published], live).smallest()
    return with_changelog(manifest.model_copy(update={"version": str(version)}), rows)


def with_changelog(manifest: Manifest, rows: list[VersionRow]) -> Manifest:
    if same := next((r for r in rows if r.version == manifest.version and _is_unchanged(manifest, r)), None):
        return same.manifest
    return manifest.model_copy(
        update={"changelog": manifest.changelog or generated_changelog(manifest, rows)}
    )


def generated_changelog(manifest: Manifest, rows: list[VersionRow]) -> str | None:
    """List the changes since the nearest lower version that was published, if there is one."""
    base = next((row for row in rows if row.published_at and row.semver < manifest.semver), None)
    if base is None:
        return None
    lines = [change.message for change in diff_manifests(base.manifest, manifest)]
    if len(lines) > _CHANGES_LISTED:
        lines[_CHANGES_LISTED:] = [f"And {len(lines) - _CHANGES_LISTED} more."]
    return "\n".join(lines) or f"The same as {base.version}."


def _is_unchanged(manifest: Manifest, row: VersionRow) -> bool:
    stored = row.manifest
    same = {"id": stored.id, "version": stored.version, "changelog": manifest.changelog or stored.changelog}
    return has_content(row, manifest, source_hash(manifest.model_copy(update=same)))


def has_content(row: VersionRow, manifest: Manifest, digest: str) -> bool:
    """Whether a row holds this manifest, whose hash is `digest`.

    A cap of 100 and no cap have one hash. What release 0.1.0 published could have been written either way.
    """
    if row.source_hash != digest:
        return False
    old, new = row.manifest.executor, manifest.executor
    if not (old and new) or (row.published_at and isinstance(old.max_concurrency, OldDefault)):
        return True
    return old.cap == new.cap
