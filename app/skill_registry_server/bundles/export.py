"""Writes a version as a valid Agent Skills folder. Equal versions give equal bytes."""

import re
from collections.abc import Mapping
from typing import Any

from skill_registry_server.bundles.skill_md import HEADER_KEY, MAX_COMPATIBILITY, MAX_DESCRIPTION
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
    return {"SKILL.md": export_skill_md(manifest), **{path: files[path] for path in sorted(manifest.files)}}


def export_header(manifest: Manifest) -> dict[str, Any]:
    """The header of the SKILL.md. Of the manifest's `metadata`, it has only what came from a SKILL.md."""
    kept = manifest.metadata.get(HEADER_KEY)
    kept = kept if isinstance(kept, dict) else {}
    header: dict[str, Any] = {
        "name": export_name(manifest),
        "description": _truncate(manifest.description.strip(), MAX_DESCRIPTION),
    }
    for key in ("license", "compatibility", "allowed-tools"):
        if isinstance(value := kept.get(key), str) and value:
            header[key] = _truncate(value, MAX_COMPATIBILITY) if key == "compatibility" else value
    metadata = kept["metadata"] if isinstance(kept.get("metadata"), dict) else {}
    if texts := {key: value for key, value in metadata.items() if isinstance(value, str) and len(key) < 128}:
        header["metadata"] = dict(sorted(texts.items()))
    return header


def export_skill_md(manifest: Manifest) -> bytes:
    lines = []
    for key, value in export_header(manifest).items():
        if isinstance(value, dict):
            lines += [f"{key}:", *(f"  {_scalar(name)}: {_scalar(text)}" for name, text in value.items())]
        else:
            lines.append(f"{key}: {_scalar(value)}")
    body = f"\n{_generated_body(manifest)}\n" if manifest.instructions is None else manifest.instructions
    return "\n".join(["---", *lines, "---", body]).encode()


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
    if _PLAIN.fullmatch(text) and "---" not in text:
        return text
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", jsontext.dumps(text))
