"""Registering a version from an archive of its folder."""

import asyncio

from pydantic import Field

from skill_registry.bundles.archives import unpack
from skill_registry.bundles.paths import BundleError, BundleTooLarge
from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.bundles.reading import Bundle, bundle_error, read_bundle
from skill_registry_server.core.errors import Conflict, TooLarge
from skill_registry_server.core.offload import LARGE_COST, offload
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.tables.skills import SkillRow
from skill_registry_server.importers.result import import_findings, origin_of
from skill_registry_server.lifecycle.registration.next_version import with_changelog, with_next_version
from skill_registry_server.lifecycle.registration.register import (
    RegisterOptions,
    RegisterResult,
    read_submission,
    register_submission,
)
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.registry import Registry
from skill_registry_server.skills.lookup import find_skill

FIRST_VERSION = "1.0.0"


class UploadOptions(RegisterOptions):
    folder: str | None = Field(
        default=None, max_length=255, description="The folder's name, for a SKILL.md that gives no legal one."
    )
    adopt: bool = Field(default=False, description="Let an import continue a skill from another source.")


def max_archive_bytes(settings: Settings) -> int:
    """The size limit of an upload. Files that do not compress are a little larger in an archive."""
    return settings.max_bundle_bytes + 2048 * settings.max_bundle_files


async def upload(
    registry: Registry, actor: Principal, archive: bytes, options: UploadOptions
) -> RegisterResult:
    actor.require(Role.AUTHOR)
    # A small archive may unpack to the limit.
    bundle = await offload(LARGE_COST, _read_archive, registry.settings, archive, options.folder)
    has_version = bundle.document.get("version") is not None
    document = bundle.document if has_version else {**bundle.document, "version": FIRST_VERSION}
    submission = await read_submission(registry, actor, document, options)
    manifest = submission.manifest
    if manifest.entry and manifest.entry.script not in bundle.files and submission.goes_to_review:
        raise bundle_error(f"The entry's script, {manifest.entry.script}, is not among the skill's files.")
    submission.files = {manifest.files[path]: content for path, content in bundle.files.items()}
    submission.findings += bundle.findings + import_findings(manifest)

    # A SKILL.md has no place for a changelog, so it gets one even when it names its version.
    if not (has_version and bundle.has_manifest):
        async with registry.db.read() as session:
            skill = await find_skill(session, manifest.id)
        if skill and actor.owns(skill.owner):
            if not options.adopt:
                _check_same_source(manifest, skill)
            complete = with_changelog if has_version else with_next_version
            submission.manifest = await asyncio.to_thread(complete, manifest, skill.highest_first())
            submission.source_hash = source_hash(submission.manifest)
    return await register_submission(registry, actor, submission)


def _read_archive(settings: Settings, archive: bytes, folder: str | None) -> Bundle:
    try:
        files = unpack(archive, max_files=settings.max_bundle_files, max_bytes=settings.max_bundle_bytes)
    except BundleTooLarge as error:
        raise TooLarge(str(error)) from None
    except BundleError as error:
        raise bundle_error(str(error)) from None
    return read_bundle(files, folder, settings.max_depth, settings.max_body_bytes)


def _check_same_source(manifest: Manifest, skill: SkillRow) -> None:
    """Raise if the skill came from another source: two that share an id are not versions of each other."""
    source = origin_of(manifest).get("source")
    known = [origin_of(row.manifest).get("source") for row in skill.highest_first()]
    if source and source not in known:
        first = next((f"imported from {each}" for each in known if each), "not imported")
        raise Conflict(
            f"{skill.id} exists, and was {first}. Import with another --prefix to keep both, "
            "or with --adopt to propose this as its next version.",
            code="other_source",
        )
