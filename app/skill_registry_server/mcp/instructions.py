"""Instruction skills: through the skills extension (SEP-2640), as its resources, and as prompts."""

import base64
import mimetypes
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from mcp.extensions.skills.types import GetSkillRequestParams, ReadResourceDirectoryRequestParams
from mcp_types import GetPromptRequestParams, ReadResourceRequestParams

from skill_registry_server.bundles.export import export_header, export_name, export_skill_md
from skill_registry_server.catalog.entries import Release
from skill_registry_server.core.errors import NotFound
from skill_registry_server.downloads.folders import (
    SKILL_MD,
    Folder,
    describe_folders,
    find_skill,
    instruction_skills,
    read_file,
)
from skill_registry_server.manifest.fields import skill_key
from skill_registry_server.mcp.context import McpRequestContext

SCHEME = "skill://"
Result = dict[str, Any]
# Python's own table, so that replicas agree whatever their systems say.
_MEDIA_TYPES = {**mimetypes.MimeTypes().types_map[True], ".md": "text/markdown"}


def offered(asker: McpRequestContext) -> dict[str, Release]:
    view = asker.view()

    def select() -> dict[str, Release]:
        skills = instruction_skills(view)
        return {key: release for key, release in skills.items() if asker.selection.admits(view.offered[key])}

    return view.cached(("instructions", asker.selection), select)


def split_uri(uri: str) -> tuple[str, str]:
    """A skill's key, and a path in its folder."""
    name, _, path = uri.removeprefix(SCHEME).partition("/")
    return (skill_key(name) if uri.startswith(SCHEME) and "_" not in name else ""), unquote(path)


async def list_skills(asker: McpRequestContext, _: object) -> Result:
    return {
        "skills": [
            _entry(folder) for folder in await describe_folders(asker.registry.db, offered(asker).values())
        ]
    }


async def get_skill(asker: McpRequestContext, params: GetSkillRequestParams) -> Result:
    release, path = _locate(asker, params.uri)
    if path != SKILL_MD:
        raise _unknown(params.uri)
    return {"skill": _entry(*await describe_folders(asker.registry.db, [release]))}


async def list_resources(asker: McpRequestContext, _: object) -> Result:
    return {"resources": [_file(release, SKILL_MD) for release in offered(asker).values()]}


async def list_templates(*_: object) -> Result:
    return {"resourceTemplates": []}


async def read(asker: McpRequestContext, params: ReadResourceRequestParams) -> Result:
    release, path = _locate(asker, params.uri)
    content = await read_file(asker.registry.db, release, path)
    if content is None:
        raise _unknown(params.uri)
    with suppress(UnicodeDecodeError):
        return {
            "contents": [{"uri": params.uri, "mimeType": _type(path, "text/plain"), "text": content.decode()}]
        }
    return {
        "contents": [{"uri": params.uri, "mimeType": _type(path), "blob": base64.b64encode(content).decode()}]
    }


async def read_directory(asker: McpRequestContext, params: ReadResourceDirectoryRequestParams) -> Result:
    release, folder = _locate(asker, params.uri)
    prefix = f"{folder}/" if folder else ""
    children = {}
    for path in (SKILL_MD, *release.manifest.files):
        if path.startswith(prefix):
            name, is_folder, _ = path.removeprefix(prefix).partition("/")
            child = _file(release, prefix + name)
            children[name] = child | {"name": name, "mimeType": "inode/directory"} if is_folder else child
    if not children or params.uri.endswith("/"):
        raise _unknown(params.uri)
    return {"resources": list(children.values())}


async def list_prompts(asker: McpRequestContext, _: object) -> Result:
    headers = [export_header(release.manifest) for release in offered(asker).values()]
    return {"prompts": [{"name": header["name"], "description": header["description"]} for header in headers]}


async def get_prompt(asker: McpRequestContext, params: GetPromptRequestParams) -> Result:
    text = export_skill_md(find_skill(instruction_skills(asker.view()), params.name).manifest).decode()
    return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}


def _locate(asker: McpRequestContext, uri: str) -> tuple[Release, str]:
    key, path = split_uri(uri)
    if release := instruction_skills(asker.view()).get(key):
        return release, path
    raise _unknown(uri)


def _unknown(uri: str) -> NotFound:
    return NotFound("You have no such skill, or it has no such file.", uri=uri)


def _uri(name: str, path: str) -> str:
    return f"{SCHEME}{name}/" + quote(path, safe="/!$&'()*+,;=:@")


def _type(path: str, default: str = "application/octet-stream") -> str:
    return _MEDIA_TYPES.get("." + path.rpartition(".")[2].lower(), default)


def _entry(folder: Folder) -> Result:
    files = [{"uri": _uri(folder.name, path), **file._asdict()} for path, file in folder.files.items()]
    return {"uri": _uri(folder.name, SKILL_MD), "frontmatter": folder.header, "resources": files}


def _file(release: Release, path: str) -> Result:
    name = export_name(release.manifest)
    resource = {"uri": _uri(name, path), "name": path, "mimeType": _type(path)}
    if path == SKILL_MD:
        resource |= {"name": name, "description": export_header(release.manifest)["description"]}
    return resource
