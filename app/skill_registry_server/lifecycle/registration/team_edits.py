"""Carries a team's edits over to what a skill's source, an import or a folder, now gives."""

import asyncio
from typing import NamedTuple

from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.bundles.reading import Bundle
from skill_registry_server.core.errors import FieldError
from skill_registry_server.core.messages import comma_list
from skill_registry_server.db.tables.skills import SkillRow, VersionRow
from skill_registry_server.importers.merge import Path, Side, conflict_error, merge_manifests, parse_merged
from skill_registry_server.importers.result import origin_of
from skill_registry_server.lifecycle.registration.next_version import generated_changelog
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.traits import Restriction
from skill_registry_server.skills.merge_bases import MergeBases, edited_versions, folder_base, import_base


class Edits(NamedTuple):
    """A team's manifest, and what its source gave before the team edited it."""

    base: Manifest | None
    current: Manifest


async def find_edits(session: AsyncSession, skill: SkillRow, new: MergeBases, bundle: Bundle) -> list[Edits]:
    found = []
    for row in edited_versions(skill):
        base = await folder_base(session, row) if new.folder else None
        if new.imported and not base:
            is_same = origin_of(new.imported) == origin_of(row.manifest)
            base = new.imported if is_same else await import_base(session, row)
        elif new.folder and not base:
            base = await asyncio.to_thread(_earlier_upload, row, new.folder, bundle)
        found.append(Edits(base, row.manifest))
    return found


def unchanged_version(edits: list[Edits], source: Manifest) -> Manifest | None:
    """The team's manifest, if the source gives what it gave before."""
    (base, current), *others = edits
    return current if base and not others and source_hash(base) == source_hash(source) else None


def with_edits(
    new: Manifest, edits: list[Edits], prefer: Side | None, forced: list[Path]
) -> tuple[Manifest, list[Finding]]:
    """Merge the edits into `new`, and say which were kept or dropped. With no `prefer`, a conflict is an error."""
    kept: list[str] = []
    dropped: list[FieldError] = []
    for base, current in edits:
        merged = merge_manifests(base, current, new, prefer=prefer or "team", forced=forced)
        if merged.conflicts and not prefer:
            raise conflict_error(new.id, merged.conflicts)
        kept += merged.kept
        dropped += merged.conflicts if prefer == "source" else []
        new = parse_merged(merged.document)
    findings = []
    if kept:
        message = f"The team's edits are kept: {comma_list(dict.fromkeys(kept))}."
        findings.append(Finding(code="edits_kept", message=message))
    if dropped:
        message = f"The source replaces the team's edits: {comma_list([each.pointer for each in dropped])}."
        findings.append(Finding(code="edits_dropped", message=message))
    return new, findings


def _earlier_upload(row: VersionRow, folder: Manifest, bundle: Bundle) -> Manifest:
    """Estimate the base of a folder that has none stored, as after release 0.1.0.

    It is the last version whose changelog no person wrote. What the folder leaves unset counts as the team's:
    any field if it has only a SKILL.md, and else those that restrict the skill.
    """
    rows = [each for each in row.skill.highest_first() if each.semver <= row.semver]
    uploads = (each for each in rows if folder.changelog or _has_generated_changelog(each.manifest, rows))
    restrictions = {name for name, _ in Manifest.traits(Restriction)}
    unset = (restrictions if bundle.has_manifest else Manifest.model_fields.keys()) - bundle.document.keys()
    return next(uploads, rows[-1]).manifest.model_copy(update={name: getattr(folder, name) for name in unset})


def _has_generated_changelog(manifest: Manifest, rows: list[VersionRow]) -> bool:
    """Only the start of each line is compared, since releases word the same change differently."""
    written, generated = (
        sorted(line.split()[:2] for line in (text or "").splitlines())
        for text in (manifest.changelog, generated_changelog(manifest, rows))
    )
    return not written or written == generated
