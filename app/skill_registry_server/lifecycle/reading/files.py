"""Reading and comparing a version's files, for the people who can see it."""

import asyncio

from pydantic import Field

from skill_registry.bundles.archives import pack
from skill_registry_server.access.principal import Principal
from skill_registry_server.bundles.diff import FileChange, diff_contents
from skill_registry_server.bundles.export import export_skill_md
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import NotFound
from skill_registry_server.core.model import Model
from skill_registry_server.db.database import Database
from skill_registry_server.db.files import read_paths
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.skills.lookup import version_for, visible_versions


class FileEntry(Model):
    path: str
    digest: str


class FileList(Model):
    items: list[FileEntry]


class FileDiff(Model):
    against: str | None = Field(description="None if there is no earlier release, so that all is new.")
    items: list[FileChange]


async def list_files(db: Database, actor: Principal, skill_id: str, version: str) -> FileList:
    manifest = await _manifest(db, actor, skill_id, version)
    written = {path: jsontext.digest_bytes(content) for path, content in _skill_md(manifest).items()}
    return FileList(
        items=[FileEntry(path=p, digest=digest) for p, digest in (written | manifest.files).items()]
    )


async def read_file(db: Database, actor: Principal, skill_id: str, version: str, path: str) -> bytes:
    manifest = await _manifest(db, actor, skill_id, version)
    found = (
        await read_paths(db, {path: manifest.files[path]}) if path in manifest.files else _skill_md(manifest)
    )
    if path not in found:
        raise NotFound(f"{manifest.id} {manifest.version} has no file {path}.", code="file_not_found")
    return found[path]


async def download_bundle(db: Database, actor: Principal, skill_id: str, version: str) -> bytes:
    """A zip of exactly the files that the manifest lists."""
    manifest = await _manifest(db, actor, skill_id, version)
    return await asyncio.to_thread(pack, await read_paths(db, manifest.files))


async def diff_files(
    db: Database, actor: Principal, skill_id: str, version: str, against: str | None = None
) -> FileDiff:
    """By default, against the nearest lower version that was ever published."""
    async with db.read() as session:
        row = await version_for(session, actor, skill_id, version)
        lower = (
            other
            for other in visible_versions(actor, row.skill)
            if other.published_at and other.semver < row.semver
        )
        base = await version_for(session, actor, skill_id, against) if against else next(lower, None)

    async def differing(manifest: Manifest, other: Manifest | None) -> dict[str, bytes]:
        files = dict(manifest.files.items() - (other.files if other else {}).items())
        return _skill_md(manifest) | await read_paths(db, files)

    old = await differing(base.manifest, row.manifest) if base else {}
    new = await differing(row.manifest, base.manifest if base else None)
    return FileDiff(
        against=base.version if base else None, items=await asyncio.to_thread(diff_contents, old, new)
    )


async def _manifest(db: Database, actor: Principal, skill_id: str, version: str) -> Manifest:
    async with db.read() as session:
        return (await version_for(session, actor, skill_id, version)).manifest


def _skill_md(manifest: Manifest) -> dict[str, bytes]:
    """Instructions live in the manifest. Reviewers read them as the file that agents will get."""
    return {"SKILL.md": export_skill_md(manifest)} if manifest.instructions else {}
