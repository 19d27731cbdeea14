"""Which files a manifest may list. Knowing a digest gives nobody the file."""

from collections.abc import Collection

from skill_registry_server.core.errors import FieldError, Invalid
from skill_registry_server.db.tables.skills import SkillRow
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest


def check_listed_files(manifest: Manifest, skill: SkillRow, uploaded: Collection[str]) -> None:
    """Without an upload, a manifest may keep files of one of its own skill's versions, at the same paths."""
    if all(digest in uploaded for digest in manifest.files.values()):
        return
    if not any(manifest.files.items() <= row.manifest.files.items() for row in skill.versions):
        detail = "lists files that no version of this skill has; register the skill's folder instead"
        raise Invalid(f"`files` {detail}.", code="invalid_manifest", errors=[FieldError("/files", detail)])


def entry_findings(manifest: Manifest) -> list[Finding]:
    if manifest.entry is None or manifest.entry.script in manifest.files:
        return []
    message = (
        f"{manifest.entry.script} is not stored with this version, so reviewers cannot read the code "
        "and `skill-registry host` will not run it. Register the skill's folder."
    )
    return [Finding(code="entry_not_stored", message=message, pointer="/entry/script")]
