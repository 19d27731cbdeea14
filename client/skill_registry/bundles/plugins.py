"""Tells which plugin of a marketplace a skill's folder belongs to."""

import json
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

MARKETPLACE = ".claude-plugin/marketplace.json"
_PLUGIN_FILES = [
    f"{folder}/plugin.json"
    for folder in (".claude-plugin", ".codex-plugin", ".cursor-plugin", ".github/plugin")
]

Read = Callable[[PurePath], bytes | None]


def plugin_of(folder: PurePath, read: Read) -> str | None:
    """The name of the nearest plugin around a folder. `read` gives a file's content, if it exists."""
    for root in (folder, *folder.parents):
        if listed := _listed(root, _load(read(root / MARKETPLACE)), folder):
            return listed
        for path in _PLUGIN_FILES:
            if (content := read(root / path)) is not None:
                return str(_load(content).get("name") or root.name)
    return None


def _listed(root: PurePath, marketplace: dict[str, Any], folder: PurePath) -> str | None:
    """The marketplace's closest entry for a folder. A plugin that it lists needs no plugin.json."""
    names = {}
    try:
        base = marketplace.get("metadata", {}).get("pluginRoot", "")
        for entry in marketplace.get("plugins", []):
            if isinstance(source := entry.get("source"), str):
                skills = entry.get("skills")
                for path in skills if isinstance(skills, list) else [""]:
                    names[root / source / path] = names[root / base / source / path] = str(entry["name"])
    except (AttributeError, KeyError, TypeError):
        return None
    return next((names[each] for each in (folder, *folder.parents) if each in names), None)


def _load(content: bytes | None) -> dict[str, Any]:
    try:
        return dict(json.loads(content or "{}"))
    except (ValueError, TypeError, RecursionError):
        return {}
