"""Sniffs a document's top-level fields, even in a broken one. The server does the real parsing."""

import json
import re

from skill_registry.text import decode

_SKILL_FIELDS = {"executor", "entry", "parameters", "params", "input", "inputSchema", "instructions"}


def top_fields(content: bytes) -> dict[str, str]:
    text = re.sub(r"\r\n?", "\n", decode(content, "replace"))
    try:
        return {key: str(value) for key, value in json.loads(text).items()}
    except (ValueError, AttributeError, RecursionError):
        head = re.split(r"\n---", text.lstrip(), maxsplit=1)[0] if text.lstrip().startswith("---") else text
        start = r"[{,]\s*" if head.lstrip().startswith("{") else "^"
        pairs = re.findall(start + r"""["']?(\w+)["']?[ \t]*:[ \t]*["']?([^"'\r\n#]*)""", head, re.MULTILINE)
        return {key: value.strip() for key, value in pairs}


def is_manifest(content: bytes) -> bool:
    """Tells a manifest from the other YAML and JSON files of a repository."""
    keys = top_fields(content).keys()
    return bool(
        "skill_id" in keys
        or ("id" in keys and keys & {"description", "version"})
        or (keys & {"id", "name"} and keys & _SKILL_FIELDS)
    )


def id_in(fields: dict[str, str]) -> str:
    return as_id(fields.get("id") or fields.get("skill_id") or fields.get("name") or "")


def as_id(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name.lower())
