"""Instruction skills as Agent Skills folders. Digests and sizes are cached, and contents are not."""

import asyncio
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from skill_registry.bundles.archives import pack
from skill_registry_server.bundles.export import export_folder, export_header, export_name, export_skill_md
from skill_registry_server.bundles.header import as_parsed
from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.offers import IS_CALLABLE
from skill_registry_server.catalog.views import View
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import NotFound
from skill_registry_server.db.database import Database
from skill_registry_server.db.files import read_files, read_paths
from skill_registry_server.db.paging import batched
from skill_registry_server.manifest.fields import skill_key

SKILL_MD = "SKILL.md"
INDEX_SCHEMA = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
_SKILLS_READ_AT_ONCE = 16


class FileInfo(NamedTuple):
    digest: str
    size: int


class Folder(NamedTuple):
    name: str
    version: str
    header: dict[str, Any]
    files: dict[str, FileInfo]
    archive_digest: str


_cache: WeakKeyDictionary[Release, Folder] = WeakKeyDictionary()


def instruction_skills(view: View) -> dict[str, Release]:
    """The caller's instruction skills, sorted by key."""
    skills = offered_instructions(view)
    return skills.cached("releases", lambda: {key: each.release for key, each in skills.by_key().items()}, 50)


def offered_instructions(view: View) -> View:
    return view.offered.only(~view.table.having(IS_CALLABLE))


def find_skill(skills: Mapping[str, Release], name: str) -> Release:
    if release := skills.get(skill_key(name)):
        return release
    raise NotFound("You have no such instruction skill.", code="skill_not_found")


async def describe_folders(db: Database, releases: Collection[Release]) -> list[Folder]:
    """Each release's folder, with the digests and sizes of its files."""
    uncached = [release for release in releases if release not in _cache]
    for chunk in batched(uncached, _SKILLS_READ_AT_ONCE):
        # Another request may have cached some of them meanwhile.
        batch = [release for release in chunk if release not in _cache]
        contents = await read_files(db, {digest for each in batch for digest in each.manifest.files.values()})
        _cache.update(await asyncio.to_thread(_describe, batch, contents))
    return [_cache[release] for release in releases]


def _describe(releases: list[Release], contents: Mapping[str, bytes]) -> dict[Release, Folder]:
    folders = {}
    for release in releases:
        manifest = release.manifest
        files = export_folder(manifest, {path: contents[digest] for path, digest in manifest.files.items()})
        folders[release] = Folder(
            export_name(manifest),
            release.version,
            as_parsed(export_header(manifest)),
            {path: FileInfo(jsontext.digest_bytes(content), len(content)) for path, content in files.items()},
            jsontext.digest_bytes(pack(files)),
        )
    return folders


async def discovery_index(db: Database, skills: Mapping[str, Release], query: str = "") -> dict[str, Any]:
    """Build the Agent Skills discovery index. Each URL is relative to it, and ends with `query`."""
    entries = [
        {
            "name": folder.name,
            "type": "archive",
            "description": folder.header["description"],
            "url": f"{folder.name}.zip{query}",
            "digest": folder.archive_digest,
            "version": folder.version,
        }
        for folder in await describe_folders(db, skills.values())
    ]
    return {"$schema": INDEX_SCHEMA, "skills": entries}


async def build_archive(db: Database, release: Release) -> bytes:
    """Pack a folder as a zip, since `npx skills` misreads long and non-ASCII names in a tar."""
    files = await read_paths(db, release.manifest.files)
    return await asyncio.to_thread(lambda: pack(export_folder(release.manifest, files)))


async def read_file(db: Database, release: Release, path: str) -> bytes | None:
    if path == SKILL_MD:
        return export_skill_md(release.manifest)
    digest = release.manifest.files.get(path)
    return (await read_files(db, [digest]))[digest] if digest else None
