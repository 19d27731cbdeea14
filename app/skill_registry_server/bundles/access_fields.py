"""Reads the keys of a SKILL.md header that restrict a skill. An unclear one is rejected, never ignored."""

import re
from typing import Any

from skill_registry_server.bundles.frontmatter import md_error, plain
from skill_registry_server.core.messages import nearest, quote
from skill_registry_server.manifest.fields import Level

_TRUE, _FALSE = ("true", "yes", "on"), ("false", "no", "off")
_SPELLINGS: dict[str, dict[Any, tuple[str, ...]]] = {
    "visibility": {
        "team": ("team", "teamonly", "private"),
        "organization": ("organization", "organisation", "org", "public"),
    },
    "permission_level": {level.value: (level.value,) for level in Level},
    "requires_approval": {True: _TRUE, False: _FALSE},
    "store_payloads": {True: _TRUE, False: _FALSE},
}
_FIELDS = {field.replace("_", ""): field for field in _SPELLINGS}
_ASSIGNMENT = re.compile(r"([^:\uff1a=]*)[:\uff1a=]([^#]*)")


def access_fields(header: dict[str, Any], source: str) -> dict[str, Any]:
    """Read the top of the header, and `metadata`, where the format and exports put extra keys."""
    metadata = header.get("metadata")
    fields: dict[str, Any] = {}
    for key, given in [*header.items(), *(metadata.items() if isinstance(metadata, dict) else ())]:
        if (field := _FIELDS.get(_normalise(key))) is None:
            _reject_near_miss(key, given)
        elif (value := _value(field, given)) is None:
            allowed = " or ".join(spellings[0] for spellings in _SPELLINGS[field].values())
            raise md_error(f"`{key}` must be {allowed}; got {quote(plain(given))}.")
        elif fields.setdefault(field, value) != value:
            raise md_error(f"`{field}` is given twice, with different values.")
    _reject_unread_lines(source, fields)
    return fields


def _normalise(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _value(field: str, given: Any) -> Any:
    word = _normalise(given) if isinstance(given, str) else None
    return next((value for value, spellings in _SPELLINGS[field].items() if word in spellings), None)


def _reject_near_miss(key: str, given: Any) -> None:
    name = _normalise(key)
    if name == "requires" and "context." in str(given):
        raise md_error("rules are not read from this header. Move `requires` to a SKILL.yaml beside it.")
    is_private = name in _SPELLINGS["visibility"]["team"] and _normalise(str(given)) in _TRUE
    if intended := "visibility" if is_private else nearest(name, _FIELDS, cutoff=0.85):
        raise md_error(f"unknown key {quote(key)}; did you mean `{_FIELDS[intended]}`?")


def _reject_unread_lines(source: str, fields: dict[str, Any]) -> None:
    """Reject a typo such as `visibility:team`, which makes the line part of the value above it."""
    for number, line in enumerate(source.split("\n"), 1):
        match = None if line.lstrip().startswith("#") else _ASSIGNMENT.match(line)
        field = match and _FIELDS.get(_normalise(match[1]))
        if match and field and field not in fields and _value(field, match[2]) is not None:
            raise md_error(f"line {number} is not read as a key. Start it with `{field}: `, unindented.")
