"""Reads a SKILL.md as a manifest. What departs from the Agent Skills format is kept, with a warning."""

import re
import unicodedata
from typing import Any

from pydantic import TypeAdapter, ValidationError

from skill_registry_server.bundles.access_fields import access_fields
from skill_registry_server.bundles.frontmatter import md_error, plain, split
from skill_registry_server.bundles.header import FORMAT_KEYS, HEADER_KEY, MOVED_PREFIX, with_written
from skill_registry_server.core import jsontext
from skill_registry_server.core.semver import parse_version
from skill_registry_server.manifest.fields import Name, skill_key
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.naming import MAX_ID_LENGTH, shorten, slug, with_digest

MAX_DESCRIPTION, MAX_COMPATIBILITY = 1024, 500

_NAMES = TypeAdapter(list[Name])


class _Warnings(list[Finding]):
    def add(self, code: str, message: str) -> None:
        self.append(Finding(code=f"skill_md_{code}", message=f"SKILL.md: {message}"))


def read_skill_md(
    content: bytes, folder: str | None, manifest: dict[str, Any], plugin: str | None = None
) -> tuple[dict[str, Any], list[Finding]]:
    """Return `manifest`, from a SKILL.yaml beside it, completed from the SKILL.md, and any warnings."""
    header, body, unquoted, source = split(content, needs_header=not manifest)
    warnings = _Warnings()
    for key in unquoted:
        warnings.add("unquoted", f"`{key}` is not valid YAML, and was read as typed. Put it in quotes.")
    for key in ("name", "description"):
        spelled = next((each for each in header if each.lower() == key), None)
        if key not in header and spelled:
            header[key] = header.pop(spelled)
            warnings.add("key_case", f"`{spelled}` was read as `{key}`.")

    name = _as_string(header.pop("name", None)).strip()
    document = (
        {} if manifest.keys() & {"id", "skill_id", "name"} else _identity(name, folder, plugin, warnings)
    )
    document["description"] = _as_string(header.pop("description", None)).strip()
    if len(document["description"]) > MAX_DESCRIPTION:
        warnings.add("long", f"exports cut the description to {MAX_DESCRIPTION:,} characters.")
    if (
        re.search(r"^description: +[^\s\"'>|#][^\n]* #", source, re.MULTILINE)
        and " #" not in document["description"]
    ):
        warnings.add("comment", "YAML reads ` #` as a comment, which cuts the description. Put it in quotes.")
    if "CLAUDE_PLUGIN_ROOT" in source + body:
        warnings.add(
            "plugin_root",
            "`CLAUDE_PLUGIN_ROOT` is set only inside a plugin, and this folder is installed alone. "
            "Move what it needs into the folder, and use `CLAUDE_SKILL_DIR`.",
        )
    document["instructions"] = body
    document |= _registry_fields(header) | access_fields(header, source)
    kept = with_written(_flattened(header, warnings), header)
    if version := _version(kept.get("metadata", {}).get("version"), warnings):
        document["version"] = version
    document |= manifest
    if kept and isinstance(metadata := document.get("metadata") or {}, dict):
        document["metadata"] = {HEADER_KEY: kept, **metadata}
    return document, warnings


def _identity(name: str, folder: str | None, plugin: str | None, warnings: _Warnings) -> dict[str, Any]:
    given = [each for each in (name, folder) if each]
    if not given:
        raise md_error("give a `name` of lower-case letters, digits and hyphens, or name the folder so.")
    chosen = _as_id(next(filter(_is_latin, given), given[0]))
    skill_id = shorten(f"{_as_id(plugin)}-{chosen}" if plugin else chosen, MAX_ID_LENGTH, "-")
    if plugin:
        warnings.add("name", f"another plugin has a skill of this name, so the id is `{skill_id}`.")
    elif name != skill_id:
        cause = f"the name {name!r} is not a legal one" if name else "there is no `name`"
        warnings.add("name", f"{cause}, so the id is `{skill_id}`.")
    elif folder and skill_key(folder) != skill_key(name):
        warnings.add("folder", f"the name is unlike the folder's, {folder!r}. The id is `{skill_id}`.")
    return {"id": skill_id} | ({"name": name} if name and name != skill_id else {})


def _is_latin(name: str) -> bool:
    return bool(slug(name)) and not re.search(r"[^\W\u0000-\u024f]", name)


def _as_id(name: str) -> str:
    """Other scripts give a digest, since dropping the Chinese from "合并 PDF" and "拆分 PDF" would make them one."""
    if _is_latin(name):
        return slug(name, "-")
    return with_digest(slug(name, "-") or "skill", unicodedata.normalize("NFKC", name), separator="-")


def _registry_fields(header: dict[str, Any]) -> dict[str, Any]:
    """Keys that mean the same in a manifest. Others, such as `tier` and `context`, only look alike."""
    fields: dict[str, Any] = {}
    for key in ("when_to_use", "when_not_to_use"):
        if value := header.get(key):
            fields[key] = [_as_string(item) for item in (value if isinstance(value, list) else [value])]
    try:
        return fields | {"tags": _NAMES.validate_python(plain(header.get("tags")))}
    except ValidationError:
        return fields


def _flattened(header: dict[str, Any], warnings: _Warnings) -> dict[str, Any]:
    """The header's other keys, in the form that the format allows."""
    header = dict(header)
    kept: dict[str, Any] = {}
    for key in FORMAT_KEYS:
        value = header.pop(key, None)
        text = _as_string(value).strip()
        if isinstance(value, list) and key == "allowed-tools":
            # Spaces separate tools, unless a tool's own name has one.
            has_space = any(" " in re.sub(r"\([^()]*\)", "", _as_string(tool)) for tool in value)
            text = (", " if has_space else " ").join(map(_as_string, value))
        if text:
            kept[key] = text
    if len(kept.get("compatibility", "")) > MAX_COMPATIBILITY:
        warnings.add("long", f"exports cut `compatibility` to {MAX_COMPATIBILITY} characters.")

    metadata = dict(header.pop("metadata")) if isinstance(header.get("metadata"), dict) else {}
    for key in [key for key, value in header.items() if value is not None]:
        name = key
        while name in metadata and metadata[name] != header[key]:
            name = MOVED_PREFIX + name
        metadata[name] = header[key]
    if metadata:
        kept["metadata"] = {key: _as_string(value) for key, value in metadata.items()}
    return kept


def _version(given: str | None, warnings: _Warnings) -> str | None:
    if not given:
        return None
    text = given.strip().removeprefix("v")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        text += ".0" * (2 - text.count("."))
    try:
        version = str(parse_version(text))
    except ValueError:
        warnings.add("version", f"the version {given!r} is not SemVer, and is not used.")
        return None
    if version != given:
        warnings.add("version", f"the version {given!r} was read as {version}.")
    return version


def _as_string(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return jsontext.dumps(plain(value)) if isinstance(value, list | dict) else str(value or "")
