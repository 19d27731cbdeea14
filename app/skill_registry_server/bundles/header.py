"""The keys of a SKILL.md header besides `name` and `description`, as a manifest's `metadata` keeps them.

They are kept flattened to the strings that the Agent Skills format allows, which is all that 0.1.0 stored and reads.
Where that loses something, they are also kept as written.
"""

import re
from contextlib import suppress
from typing import Any

from skill_registry_server.bundles.frontmatter import Typed
from skill_registry_server.core import jsontext
from skill_registry_server.manifest.model import Manifest

HEADER_KEY, AS_WRITTEN = "frontmatter", "as_written"
FORMAT_KEYS = ("license", "compatibility", "allowed-tools")
USER_ONLY_KEY = "disable-model-invocation"
MOVED_PREFIX = "top-level-"  # marks a flattened key whose name `metadata` already had

_UNQUOTED = "$unquoted"  # wraps a value that JSON cannot hold as it was typed, such as a date or `1.10`
_LITERAL = re.compile(r"true|false|0|-?[1-9][0-9]{0,14}")
_DATE = re.compile(r"[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|30|31)")
_ONE_TOKEN = re.compile(r"(?!.?\.(?i:inf|nan))[+-]?[\w.]+(?:[ :+-]{1,2}(?<!: )[\w.]+)*", re.ASCII)
# Flattened keys that belong at the top. A common word counts only with a value that a host would take.
# Hashes depend on this table, through `with_written`.
_HOST_KEYS = {
    **dict.fromkeys(
        (USER_ONLY_KEY, "user-invocable", "argument-hint", "arguments", "when_to_use", "paths", "globs"), ".*"
    ),
    **dict.fromkeys(("disallowed-tools", "command-dispatch", "command-tool", "command-arg-mode"), ".*"),
    "hooks": r"\{.*",
    "context": "fork",
    "agent": r"[\w:-]+",
    "model": "inherit|(claude|opus|sonnet|haiku).*",
    "effort": "low|medium|high|xhigh|max",
    "shell": "bash|powershell",
}


def with_written(flattened: dict[str, Any], written: dict[str, Any]) -> dict[str, Any]:
    """What to store of a header. A folder that flattening does not change keeps the hash that it had."""
    stored = _to_json(written)
    return flattened if stored == _to_json(_unflatten(flattened)) else flattened | {AS_WRITTEN: stored}


def other_keys(manifest: Manifest) -> dict[str, Any]:
    """The keys as their author wrote them, as far as the manifest tells."""
    kept = _mapping(manifest.metadata, HEADER_KEY)
    keys = {key: _from_json(value) for key, value in _mapping(kept, AS_WRITTEN).items()} or _unflatten(kept)
    return {key: value for key, value in keys.items() if key not in ("name", "description")}


def is_user_only(manifest: Manifest) -> bool:
    """Whether only a person may start the skill. The key counts under `metadata` too, where 0.1.0 exported it."""
    if HEADER_KEY not in manifest.metadata:
        return False
    kept = _mapping(manifest.metadata, HEADER_KEY)
    values = (_from_json(_mapping(kept, part).get(USER_ONLY_KEY)) for part in (AS_WRITTEN, "metadata"))
    return any(str(value).strip().lower() in ("true", "yes", "on", "1") for value in values)


def as_parsed(value: Any) -> Any:
    """What a YAML 1.2 parser makes of a header, for clients that compare it with the file."""
    if isinstance(value, dict):
        return {key: as_parsed(child) for key, child in value.items()}
    if isinstance(value, list):
        return [as_parsed(child) for child in value]
    if not isinstance(value, Typed):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    with suppress(ValueError):
        if re.fullmatch(r"[+-]?[0-9]+|0x[0-9a-fA-F]+", value):
            return int(value, 16 if "x" in value else 10)
        if "_" not in value:
            return float(value)
    return str(value)


def _mapping(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _unflatten(kept: dict[str, Any]) -> dict[str, Any]:
    keys: dict[str, Any] = {
        key: kept[key] for key in FORMAT_KEYS if isinstance(kept.get(key), str) and kept[key]
    }
    texts = {key: text for key, text in _mapping(kept, "metadata").items() if isinstance(text, str)}
    metadata: dict[str, Any] = {}
    for key, text in sorted(texts.items()):
        name = key.removeprefix(MOVED_PREFIX)
        was_moved = name != key and name in texts
        is_hosts = key in _HOST_KEYS and re.fullmatch(_HOST_KEYS[key], text, re.DOTALL)
        if key == "agent" and texts.get("context") != "fork":
            is_hosts = False
        if was_moved or (is_hosts and MOVED_PREFIX + key not in texts):
            keys[name] = text.split(", ") if name == "arguments" and ", " in text else _retyped(name, text)
        elif _DATE.fullmatch(text):  # Nearly everyone leaves one bare.
            metadata[key] = Typed(text)
        else:
            metadata[key] = _retyped(key, text) if text.startswith('{"') else text
    return keys | ({"metadata": metadata} if metadata else {})


def _retyped(key: str, value: Any) -> Any:
    """Undo flattening, which wrote a mapping as JSON, and each number and boolean as a string."""
    if isinstance(value, str) and value.startswith('{"'):
        with suppress(ValueError, RecursionError):
            return _typed_leaves(key, jsontext.decode(value))
    return _typed_leaves(key, value)


def _typed_leaves(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _typed_leaves(name, child) for name, child in value.items()}
    if isinstance(value, list):
        return [_typed_leaves("command", child) for child in value]
    if isinstance(value, str):
        return Typed(value) if key != "command" and _LITERAL.fullmatch(value.lower()) else value
    return _from_json(value)


def _to_json(value: Any) -> Any:
    if isinstance(value, dict):
        merged: dict[str, Any] = {}
        if bases := value.get("<<"):  # YAML's merge key
            for base in reversed(bases) if isinstance(bases, list) else [bases]:
                merged |= _to_json(base) if isinstance(base, dict) else {}
        return merged | {key: _to_json(child) for key, child in value.items() if key != "<<"}
    if isinstance(value, list):
        return [_to_json(child) for child in value]
    if isinstance(value, Typed):
        return jsontext.decode(str(value)) if _LITERAL.fullmatch(value) else {_UNQUOTED: str(value)}
    return value


def _from_json(value: Any) -> Any:
    """Anyone can write a manifest's `metadata`, so only a single token is trusted to stand without quotes."""
    if isinstance(value, dict) and list(value) == [_UNQUOTED] and isinstance(text := value[_UNQUOTED], str):
        return Typed(text) if _ONE_TOKEN.fullmatch(text) else text
    if isinstance(value, dict):
        return {key: _from_json(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_from_json(child) for child in value]
    return value if value is None or isinstance(value, str) else Typed(jsontext.dumps(value))
