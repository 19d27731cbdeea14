"""Instruction skills: through the skills extension (SEP-2640), as its resources, and as prompts."""

import base64
import mimetypes
from typing import Any
from urllib.parse import quote, unquote

from mcp.extensions.skills.types import GetSkillRequestParams, ReadResourceDirectoryRequestParams
from mcp_types import GetPromptRequestParams, ReadResourceRequestParams

from skill_registry_server.bundles.export import export_description, export_name, export_skill_md
from skill_registry_server.catalog.entries import Release
from skill_registry_server.core.errors import NotFound
from skill_registry_server.downloads import folders
from skill_registry_server.downloads.folders import SKILL_MD, Folder, find_skill, instruction_skills
from skill_registry_server.manifest.fields import skill_key
from skill_registry_server.mcp.context import McpRequestContext

SCHEME = "skill://"
Result = dict[str, Any]
# Python's own table, so that replicas agree whatever their systems say.
_MEDIA_TYPES = {**mimetypes.MimeTypes().types_map[True], ".md": "text/markdown"}


def offered(ctx: McpRequestContext) -> dict[str, Release]:
    """The instruction skills that the caller lists, by key."""
    return instruction_skills(ctx.selection.admitted(ctx.view()))


def split_uri(uri: str) -> tuple[str, str]:
    """A skill's key, and a path in its folder."""
    name, _, path = uri.removeprefix(SCHEME).partition("/")
    return (skill_key(name) if uri.startswith(SCHEME) and "_" not in name else ""), unquote(path)


async def list_skills(ctx: McpRequestContext, _: object) -> Result:
    described = await folders.describe_folders(ctx.registry.db, offered(ctx).values())
    return {"skills": [_skill_entry(folder) for folder in described]}


async def get_skill(ctx: McpRequestContext, params: GetSkillRequestParams) -> Result:
    release, path = _locate(ctx, params.uri)
    if path != SKILL_MD:
        raise _not_found(params.uri)
    return {"skill": _skill_entry(*await folders.describe_folders(ctx.registry.db, [release]))}


async def list_resources(ctx: McpRequestContext, _: object) -> Result:
    return {"resources": [_resource(release, SKILL_MD) for release in offered(ctx).values()]}


async def list_templates(*_: object) -> Result:
    return {"resourceTemplates": []}


async def read_resource(ctx: McpRequestContext, params: ReadResourceRequestParams) -> Result:
    release, path = _locate(ctx, params.uri)
    content = await folders.read_file(ctx.registry.db, release, path)
    if content is None:
        raise _not_found(params.uri)
    try:
        body = {"mimeType": _media_type(path, "text/plain"), "text": content.decode()}
    except UnicodeDecodeError:
        body = {"mimeType": _media_type(path), "blob": base64.b64encode(content).decode()}
    return {"contents": [{"uri": params.uri, **body}]}


async def read_directory(ctx: McpRequestContext, params: ReadResourceDirectoryRequestParams) -> Result:
    release, folder = _locate(ctx, params.uri)
    prefix = f"{folder}/" if folder else ""
    children = {}
    for path in (SKILL_MD, *release.manifest.files):
        if path.startswith(prefix):
            name, is_folder, _ = path.removeprefix(prefix).partition("/")
            child = _resource(release, prefix + name)
            children[name] = child | {"name": name, "mimeType": "inode/directory"} if is_folder else child
    if not children or params.uri.endswith("/"):
        raise _not_found(params.uri)
    return {"resources": list(children.values())}


async def list_prompts(ctx: McpRequestContext, _: object) -> Result:
    """A person chooses a prompt, so these include the skills that no model is offered."""
    manifests = [each.manifest for each in instruction_skills(ctx.selection.matching(ctx.view())).values()]
    return {"prompts": [{"name": export_name(m), "description": export_description(m)} for m in manifests]}


async def get_prompt(ctx: McpRequestContext, params: GetPromptRequestParams) -> Result:
    text = export_skill_md(find_skill(instruction_skills(ctx.view()), params.name).manifest).decode()
    return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}


def _locate(ctx: McpRequestContext, uri: str) -> tuple[Release, str]:
    key, path = split_uri(uri)
    if (release := instruction_skills(ctx.view()).get(key)) and not release.user_only:
        return release, path
    raise _not_found(uri)


def _not_found(uri: str) -> NotFound:
    return NotFound("You have no such skill, or it has no such file.", uri=uri)


def _uri(name: str, path: str) -> str:
    return f"{SCHEME}{name}/" + quote(path, safe="/!$&'()*+,;=:@")


def _media_type(path: str, default: str = "application/octet-stream") -> str:
    return _MEDIA_TYPES.get("." + path.rpartition(".")[2].lower(), default)


def _skill_entry(folder: Folder) -> Result:
    files = [{"uri": _uri(folder.name, path), **file._asdict()} for path, file in folder.files.items()]
    return {"uri": _uri(folder.name, SKILL_MD), "frontmatter": folder.header, "resources": files}


def _resource(release: Release, path: str) -> Result:
    name = export_name(release.manifest)
    resource = {"uri": _uri(name, path), "name": path, "mimeType": _media_type(path)}
    if path == SKILL_MD:
        resource |= {"name": name, "description": export_description(release.manifest)}
    return resource
