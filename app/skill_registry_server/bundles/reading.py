"""Reads a skill's folder into a manifest document that lists the digests of its files."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from skill_registry.bundles.archives import executable_paths
from skill_registry.bundles.paths import (
    INSTRUCTIONS_NAME,
    MANIFEST_NAMES,
    BundleError,
    check_distinct,
    is_ignored,
    marks_a_skill,
    skill_folders,
)
from skill_registry_server.bundles.files import normalise
from skill_registry_server.bundles.header import AS_WRITTEN, HEADER_KEY
from skill_registry_server.bundles.skill_md import read_skill_md
from skill_registry_server.core import jsontext
from skill_registry_server.core.documents import load_document
from skill_registry_server.core.errors import FieldError, Invalid, TooLarge
from skill_registry_server.core.settings import MIB
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest

EXECUTABLES_KEY = (
    "executables"  # in a manifest's `metadata`, unless they are just the files that start with `#!`
)


class Bundle(NamedTuple):
    document: dict[str, Any]  # may lack `version`
    files: dict[str, bytes]  # as they are stored; the manifest and SKILL.md are in `document` instead
    findings: list[Finding]
    has_manifest: bool  # False if a SKILL.md is all that describes it


def read_bundle(
    files: Mapping[str, bytes],
    folder: str | None = None,
    max_depth: int = 64,
    max_manifest_bytes: int = MIB,
    plugin: str | None = None,
) -> Bundle:
    """Read `files`, which are keyed by clean path and may sit in a wrapper folder. SKILL.yaml wins over SKILL.md."""
    skill_files, folder = _unwrap(files, folder)
    for path, content in skill_files.items():
        if marks_a_skill(path) and len(content) > max_manifest_bytes:
            raise TooLarge(f"{path} may have {max_manifest_bytes} bytes.")
    manifests = [path for path in skill_files if path.lower() in MANIFEST_NAMES]
    if len(manifests) > 1:
        raise bundle_error(f"The folder has two manifests, {' and '.join(manifests)}. Keep one.")
    document = load_document(skill_files.pop(manifests[0]), max_depth) if manifests else {}
    if not isinstance(document, dict):
        raise bundle_error(f"{manifests[0]} must be a mapping, with `id` and `description`.")

    findings: list[Finding] = []
    if skill_md := next((path for path in skill_files if path.lower() == INSTRUCTIONS_NAME), None):
        document, findings = read_skill_md(skill_files.pop(skill_md), folder, document, plugin)
    stored = {path: normalise(path, bytes(content)) for path, content in skill_files.items()}
    document["files"] = {path: jsontext.digest_bytes(content) for path, content in stored.items()}
    executables, metadata = executable_paths(skill_files), document.get("metadata") or {}
    is_installed = not document.keys() & {"entry", "executor"}
    if is_installed and executables != executable_paths(stored) and isinstance(metadata, dict):
        document["metadata"] = {**metadata, EXECUTABLES_KEY: sorted(executables)}
    entry = document.get("entry")
    if isinstance(entry, dict) and isinstance(entry.get("script"), str):
        entry["script"] = _script_path(entry["script"], stored)
    return Bundle(document, stored, findings, bool(manifests))


def without_modes_and_layout(manifest: Manifest) -> Manifest:
    """The manifest that 0.1.0 made of the same folder, with no file modes and only the flattened header."""
    metadata = {key: value for key, value in manifest.metadata.items() if key != EXECUTABLES_KEY}
    if isinstance(header := metadata.get(HEADER_KEY), dict):
        metadata[HEADER_KEY] = {key: value for key, value in header.items() if key != AS_WRITTEN}
        if not metadata[HEADER_KEY]:
            del metadata[HEADER_KEY]
    return manifest.model_copy(update={"metadata": metadata})


def bundle_error(detail: str) -> Invalid:
    return Invalid(detail, code="invalid_bundle", errors=[FieldError("/files", detail)])


def _unwrap(files: Mapping[str, bytes], folder: str | None) -> tuple[dict[str, bytes], str | None]:
    folders = skill_folders([path for path in files if not is_ignored(path)])
    if not folders:
        raise bundle_error("There is no SKILL.md or SKILL.yaml among the files.")
    if len(folders) > 1:
        raise bundle_error(
            f"There are {len(folders)} skills among the files. Send one at a time, "
            "or give the archive to `skill-registry register`."
        )
    [(prefix, paths)] = folders.items()
    skill_files = {path.removeprefix(prefix): files[path] for path in paths}
    try:
        check_distinct(skill_files)
    except BundleError as error:
        raise bundle_error(str(error)) from None
    return skill_files, prefix.rstrip("/").rpartition("/")[2] or folder


def _script_path(script: str, paths: Collection[str]) -> str:
    """Shorten a path from the repository's root to the path from the skill's folder."""
    parts = script.replace("\\", "/").split("/")
    if ".." in parts:
        return script
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((ending for ending in endings if ending in paths), script)
