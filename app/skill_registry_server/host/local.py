"""Skills on this machine, read as the registry would read them. None of them has been reviewed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skill_registry import terminal
from skill_registry.bundles.sources import Describe, SkillSource, find_sources
from skill_registry_server.bundles.reading import read_bundle
from skill_registry_server.core.documents import load_document
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.host.functions import describe, find_functions
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.parser import parse_manifest

_MAX_DEPTH = 64


@dataclass(frozen=True)
class LocalSkill:
    label: str
    manifest: Manifest
    files: dict[str, bytes] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    folder: dict[str, bytes] = field(default_factory=dict)
    """The files as they are on disk, with the manifest and the SKILL.md."""


@dataclass(frozen=True)
class Unreadable:
    label: str
    problem: str


def read_local(path: Path, describe: Describe = describe) -> list[LocalSkill | Unreadable]:
    return [_read(source) for source in find_sources(path, describe)]


def _read(source: SkillSource) -> LocalSkill | Unreadable:
    if source.problem:
        return Unreadable(source.label, source.problem)
    try:
        if source.manifest is None:
            bundle = read_bundle(source.files, source.folder)
            document, files, findings = bundle.document, bundle.files, bundle.findings
        else:
            document, files, findings = load_document(source.manifest, _MAX_DEPTH), {}, []
        parsed = parse_manifest(_with_placeholders(document))
    except RegistryError as error:
        errors = [str(field_error) for field_error in error.errors if field_error.detail not in error.detail]
        return Unreadable(source.label, "\n".join([error.detail, *errors]))
    return LocalSkill(source.label, parsed.manifest, files, [*findings, *parsed.findings], source.files)


def _with_placeholders(document: Any) -> Any:
    """Fill in what registration supplies: the next version, and the host's address."""
    if not isinstance(document, dict):
        return document
    executor = document.get("executor")
    if "entry" in document and isinstance(executor, dict) and not executor.keys() & {"url", "service"}:
        document = {**document, "executor": {**executor, "url": "http://127.0.0.1"}}
    return {"version": "0.1.0", **document}


def hosted_keys(folder: Path) -> set[str]:
    """The keys of a folder's skills that have code. None of it is run to find out."""

    def names_only(scripts: Path) -> list[dict[str, Any]]:
        return [
            {"id": each.id, "description": each.id, "entry": {"script": each.script, "method": each.method}}
            for each in find_functions(scripts)
        ]

    keys = set()
    for skill in read_local(folder, names_only):
        if isinstance(skill, Unreadable):
            terminal.warn(f"{skill.label}: {skill.problem}")
        elif skill.manifest.entry:
            keys.add(skill.manifest.key)
    return keys
