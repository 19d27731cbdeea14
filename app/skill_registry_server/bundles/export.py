"""Writes a version as the folder that its author made. Equal versions give equal bytes."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from skill_registry.bundles.archives import Executable, executable_paths
from skill_registry_server.bundles.frontmatter import Typed
from skill_registry_server.bundles.header import other_keys
from skill_registry_server.bundles.reading import EXECUTABLES_KEY
from skill_registry_server.bundles.skill_md import MAX_COMPATIBILITY, MAX_DESCRIPTION
from skill_registry_server.core import jsontext
from skill_registry_server.manifest.model import Manifest

# Text that every YAML version reads as itself without quotes.
_PLAIN = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)\Z)[a-z][\w .,()/+'-]*(?<! )", re.IGNORECASE)
# What YAML cannot hold as it is, and the third hyphen in a row, at which simple readers end the header.
_NEEDS_ESCAPE = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|(?<=--)-")


def export_name(manifest: Manifest) -> str:
    return manifest.id.replace("_", "-")


def export_folder(manifest: Manifest, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the folder's files by path. `files` has the content of each path in `manifest.files`."""
    return {"SKILL.md": export_skill_md(manifest), **with_modes(manifest, files)}


def with_modes(manifest: Manifest, files: Mapping[str, bytes]) -> dict[str, bytes]:
    listed = manifest.metadata.get(EXECUTABLES_KEY)
    paths = set(map(str, listed)) if isinstance(listed, list) else executable_paths(files)
    return {
        path: Executable(files[path]) if path in paths else files[path] for path in sorted(manifest.files)
    }


def export_description(manifest: Manifest) -> str:
    return _truncate(manifest.description.strip(), MAX_DESCRIPTION)


def export_header(manifest: Manifest) -> dict[str, Any]:
    """The header of the SKILL.md. Of the manifest's `metadata`, it has only what came from a SKILL.md."""
    header = {
        "name": export_name(manifest),
        "description": export_description(manifest),
        **other_keys(manifest),
    }
    if type(header.get("compatibility")) is str:
        header["compatibility"] = _truncate(header["compatibility"], MAX_COMPATIBILITY)
    return header


def export_skill_md(manifest: Manifest) -> bytes:
    return "\n".join(["---", *_lines(export_header(manifest)), "---", export_body(manifest)]).encode()


def export_body(manifest: Manifest) -> str:
    return f"\n{_generated_body(manifest)}\n" if manifest.instructions is None else manifest.instructions


def _lines(parent: dict[str, Any] | list[Any]) -> Iterator[str]:
    """Write block-style YAML. A library would fold long lines, and quote the values that were typed bare."""
    is_mapping = isinstance(parent, dict)
    for key, value in parent.items() if isinstance(parent, dict) else (("", item) for item in parent):
        label = f"{_scalar(key)}:" if is_mapping else "-"
        if value and isinstance(value, dict | list):
            first, *rest = _lines(value)
            yield from (label, f"  {first}") if is_mapping else (f"- {first}",)
            yield from (f"  {line}" for line in rest)
        else:
            yield f"{label} {_scalar(value) if isinstance(value, str) else jsontext.dumps(value)}"


def _generated_body(manifest: Manifest) -> str:
    """The body of a skill that has no instructions of its own."""
    sections = [manifest.description.strip()]
    for title, items in [
        ("When to use", manifest.when_to_use),
        ("When not to use", manifest.when_not_to_use),
        ("Examples", [example.input for example in manifest.examples]),
        ("Fallback", [manifest.fallback] if manifest.fallback else []),
    ]:
        if items:
            sections.append(f"## {title}\n\n" + "\n".join(f"- {item}" for item in items))
    return "\n\n".join(sections)


def _truncate(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def _scalar(text: str) -> str:
    if isinstance(text, Typed) or (_PLAIN.fullmatch(text) and "---" not in text):
        return text
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", jsontext.dumps(text))
