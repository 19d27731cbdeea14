"""Redacts the ids of skills that a reader may not see from the records that refer to them."""

from collections.abc import Iterable
from typing import Any, TypeVar

from sqlalchemy.ext.asyncio import AsyncSession

from skill_registry_server.access.principal import Principal
from skill_registry_server.access.visibility import Redactor
from skill_registry_server.db.tables.skills import SkillRow, VersionRow
from skill_registry_server.lifecycle.records import VersionRecord
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.stored_manifest import load_manifest
from skill_registry_server.skills.lookup import load_skills, visible_versions

Record = TypeVar("Record", bound=VersionRecord)
_STEP_TEXTS = ("id", "skill", "when", "arguments", "fallback")


async def redactor_for(session: AsyncSession, actor: Principal, skill_ids: Iterable[str]) -> Redactor:
    """A redactor for those of these skills that exist and that the actor may not see."""
    skills = (await load_skills(session, dict.fromkeys(skill_ids))).values()
    return Redactor(skill.id for skill in skills if skill and not visible_versions(actor, skill))


def needed_by(actor: Principal, rows: Iterable[VersionRow]) -> list[str]:
    """The dependencies that may need redacting. A team reads its own manifests unredacted."""
    return [needed for row in rows if not actor.is_in(row.skill.owner) for needed, _ in row.manifest.needs]


async def redacted_record(session: AsyncSession, actor: Principal, skill: SkillRow, record: Record) -> Record:
    if record.deprecation and record.deprecation.successor:
        redactor = await redactor_for(session, actor, [record.deprecation.successor])
        record = record.model_copy(update={"deprecation": record.deprecation.redacted(redactor)})
    # An earlier version's dependencies can be named in this one's changelog.
    if not (redactor := await redactor_for(session, actor, needed_by(actor, skill.versions))):
        return record
    needed = {redactor.text(name): versions for name, versions in record.dependencies.skills.items()}
    redacted = {
        "manifest": _redacted_document(redactor, record.manifest),
        "dependencies": record.dependencies.model_copy(update={"skills": needed}),
        "risks": [_redacted_finding(redactor, each) for each in record.risks],
        "findings": [_redacted_finding(redactor, each) for each in record.findings],
    }
    return record.model_copy(update=redacted)


def _redacted_finding(redactor: Redactor, finding: Finding) -> Finding:
    return finding.model_copy(update=redactor.data(finding.model_dump(include={"message", "pointer"})))


def redacted_manifest(redactor: Redactor, manifest: Manifest) -> Manifest:
    return load_manifest(_redacted_document(redactor, manifest.document()), manifest.id, manifest.version)


def _redacted_document(redactor: Redactor, document: dict[str, Any]) -> dict[str, Any]:
    """Redact dependencies, steps and the changelog, which can be generated. The author's other prose stays."""

    def redacted(fields: dict[str, Any], *names: str) -> dict[str, Any]:
        return fields | {name: redactor.data(fields[name]) for name in names if name in fields}

    document = redacted(document, "changelog")
    match document:
        case {"dependencies": {"skills": dict(needed)} as dependencies}:
            needed = {redactor.text(name): versions for name, versions in needed.items()}
            document["dependencies"] = dependencies | {"skills": needed}
    match document:
        case {"executor": {"type": "composite", "steps": list(steps)} as executor}:
            steps = [redacted(step, *_STEP_TEXTS) for step in steps]
            document["executor"] = redacted(executor, "result", "content", "headers") | {"steps": steps}
    return document
