"""Instruction skills as Agent Skills folders. Digests and sizes are kept in memory, and contents are not."""

import asyncio
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from skill_registry.bundles.archives import pack
from skill_registry_server.bundles.export import export_folder, export_header, export_name, export_skill_md
from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.views import View
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import NotFound
from skill_registry_server.db.batching import batched
from skill_registry_server.db.database import Database
from skill_registry_server.db.files import read_files, read_paths
from skill_registry_server.manifest.fields import skill_key

SKILL_MD = "SKILL.md"
INDEX_SCHEMA = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
_SKILLS_READ_AT_ONCE = 16


class File(NamedTuple):
    digest: str
    size: int


class Folder(NamedTuple):
    name: str
    version: str
    header: dict[str, Any]
    files: dict[str, File]
    archive_digest: str


_folders: WeakKeyDictionary[Release, Folder] = WeakKeyDictionary()


def instruction_skills(view: View) -> dict[str, Release]:
    """By key, in order."""

    def select() -> dict[str, Release]:
        releases = {key: access.release for key, access in view.offered.items()}
        return {key: releases[key] for key in sorted(releases) if not releases[key].manifest.is_callable}

    return view.cached("instructions", select)


def named(skills: Mapping[str, Release], name: str) -> Release:
    if release := skills.get(skill_key(name)):
        return release
    raise NotFound("You have no such instruction skill.", code="skill_not_found")


async def folders(db: Database, releases: Collection[Release]) -> list[Folder]:
    new = [release for release in releases if release not in _folders]
    for some in batched(new, _SKILLS_READ_AT_ONCE):
        # Another request may have measured some of them meanwhile.
        batch = [release for release in some if release not in _folders]
        contents = await read_files(db, {digest for each in batch for digest in each.manifest.files.values()})
        _folders.update(await asyncio.to_thread(_measure, batch, contents))
    return [_folders[release] for release in releases]


def _measure(releases: list[Release], contents: Mapping[str, bytes]) -> dict[Release, Folder]:
    measured = {}
    for release in releases:
        manifest = release.manifest
        files = export_folder(manifest, {path: contents[digest] for path, digest in manifest.files.items()})
        measured[release] = Folder(
            export_name(manifest),
            release.version,
            export_header(manifest),
            {path: File(jsontext.digest_bytes(content), len(content)) for path, content in files.items()},
            jsontext.digest_bytes(pack(files)),
        )
    return measured


async def index(db: Database, skills: Mapping[str, Release], query: str = "") -> dict[str, Any]:
    """The Agent Skills discovery index. Each address is relative to it, and ends with `query`."""
    entries = [
        {
            "name": folder.name,
            "type": "archive",
            "description": folder.header["description"],
            "url": f"{folder.name}.zip{query}",
            "digest": folder.archive_digest,
            "version": folder.version,
        }
        for folder in await folders(db, skills.values())
    ]
    return {"$schema": INDEX_SCHEMA, "skills": entries}


async def archive(db: Database, release: Release) -> bytes:
    """A zip, since `npx skills` misreads long and non-ASCII names in a tar."""
    files = await read_paths(db, release.manifest.files)
    return await asyncio.to_thread(lambda: pack(export_folder(release.manifest, files)))


async def read_file(db: Database, release: Release, path: str) -> bytes | None:
    if path == SKILL_MD:
        return export_skill_md(release.manifest)
    digest = release.manifest.files.get(path)
    return (await read_files(db, [digest]))[digest] if digest else None
