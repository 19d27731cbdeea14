"""An operation's successful replies: the media type to ask for, and the output schema."""

import re
from contextlib import suppress
from typing import Any

from skill_registry_server.importers.references import resolved
from skill_registry_server.importers.result import CannotImport
from skill_registry_server.importers.schemas import SchemaConverter
from skill_registry_server.manifest.executors.http import MAX_REPLY_HEADERS, is_credential_header
from skill_registry_server.manifest.sensitive import is_sensitive
from skill_registry_server.validation.schema_checks import LATEST_DRAFT
from skill_registry_server.validation.schema_graph import Schema

Content = dict[str, Any]  # by media type

_HEADER_NAME = re.compile(
    r"(?!location$|link$|content-(type|length)$)[a-z0-9][a-z0-9_.-]{0,63}", re.I | re.A
).fullmatch


def successful_replies(
    document: dict[str, Any], operation: dict[str, Any], warnings: list[str]
) -> list[Content]:
    replies = (operation.get("responses") or {}).items()
    try:
        return [
            resolved(document, each).get("content") or {} for code, each in replies if str(code)[:1] == "2"
        ]
    except CannotImport as reason:
        warnings.append(f"Its reply is not described. {reason}")
        return []


def declared_headers(document: dict[str, Any], operation: dict[str, Any]) -> list[str]:
    """The headers that its successful replies describe, less those that need no declaring or may not be."""
    names: dict[str, str] = {}
    for code, reply in (operation.get("responses") or {}).items():
        with suppress(CannotImport):
            headers = resolved(document, reply).get("headers") if str(code)[:1] == "2" else None
            names |= {name.lower(): name for name in headers or () if _is_worth_declaring(name)}
    return list(names.values())[:MAX_REPLY_HEADERS]


def _is_worth_declaring(name: str) -> bool:
    return bool(_HEADER_NAME(name)) and not (is_credential_header(name) or is_sensitive(name, frozenset()))


def media_to_accept(replies: list[Content]) -> str | None:
    """The `Accept` header that asks for JSON, where the API offers a choice."""
    offered = list(dict.fromkeys(media for content in replies for media in content))
    as_json = [media for media in offered if "json" in media and media.isascii()]
    return as_json[0] if as_json and len(as_json) < len(offered) else None


def output_schema(document: dict[str, Any], replies: list[Content], warnings: list[str]) -> Schema | None:
    """The schema of the result, or None unless every reply is JSON with a schema."""
    schemas = [
        next((each.get("schema") for media, each in c.items() if "json" in media), None) for c in replies
    ]
    if not schemas or not all(schemas):
        return None
    distinct = [schema for at, schema in enumerate(schemas) if schema not in schemas[:at]]
    root = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
    converter = SchemaConverter(document, [root], warnings)
    return {"$schema": LATEST_DRAFT, **converter.with_definitions(converter.convert(root, "reply"))}
