"""An operation's successful replies: the media type to ask for, their headers, and the output schema."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from skill_registry_server.importers.openapi.media import is_file, is_json, merged
from skill_registry_server.importers.references import Documents
from skill_registry_server.importers.result import CannotImport
from skill_registry_server.importers.schemas import SchemaConverter
from skill_registry_server.manifest.executors.http import MAX_REPLY_HEADERS, is_credential_header
from skill_registry_server.manifest.sensitive import is_sensitive
from skill_registry_server.validation.schema_checks import LATEST_DRAFT
from skill_registry_server.validation.schema_graph import Schema

_HEADER_NAME = re.compile(
    r"(?!location$|link$|content-(type|length)$)[a-z0-9][a-z0-9_.-]{0,63}", re.I | re.A
).fullmatch
_IS_PAGING = re.compile(r"page|cursor|continuation|next", re.I).search
_IS_VERSIONED = re.compile(r"/vnd\.|;\s*(?!charset)\w", re.I).search


class Reply(NamedTuple):
    schemas: dict[str, Any]  # by media type
    headers: list[str]


def successful_replies(documents: Documents, operation: dict[str, Any], warnings: list[str]) -> list[Reply]:
    try:
        by_code = documents.resolved(operation.get("responses"))
        successes = [documents.resolved(each) for code, each in by_code.items() if code[:1] == "2"]
        if not successes and any(code[:1] == "3" and code != "304" for code in by_code):
            warnings.append("It answers with a redirect, which is not followed. The error gives the address.")
        if not successes and "default" in by_code:
            # It also describes failures, so only its media types and headers count.
            reply = _reply(documents, documents.resolved(by_code["default"]))
            return [reply._replace(schemas=dict.fromkeys(reply.schemas))]
        return [_reply(documents, each) for each in successes]
    except CannotImport as reason:
        warnings.append(f"Its reply is not described. {reason}")
        return []


def _reply(documents: Documents, reply: dict[str, Any]) -> Reply:
    content = documents.resolved(reply.get("content"))
    schemas = {media: documents.resolved(each).get("schema") for media, each in content.items()}
    return Reply(schemas, list(documents.resolved(reply.get("headers"))))


def declared_headers(replies: list[Reply]) -> list[str]:
    """The headers that the replies describe, less those that need no declaring or may not be."""
    names = {name.lower(): name for reply in replies for name in reply.headers if _is_worth_declaring(name)}
    return list(names.values())[:MAX_REPLY_HEADERS]


def _is_worth_declaring(name: str) -> bool:
    # A token that only marks a place in a list is no credential.
    is_secret = is_credential_header(name) or (is_sensitive(name, frozenset()) and not _IS_PAGING(name))
    return bool(_HEADER_NAME(name)) and not is_secret


def _json_schemas(documents: Documents, reply: Reply) -> dict[str, Any]:
    """The JSON that a reply may be. A download is none, even if all the API is said to produce JSON."""
    found = {media: schema for media, schema in reply.schemas.items() if is_json(media)}
    with suppress(CannotImport):
        return {media: schema for media, schema in found.items() if not is_file(merged(documents, schema))}
    return found


def media_to_accept(documents: Documents, replies: list[Reply], sent: str | None) -> str | None:
    """The `Accept` header, if the API offers more than JSON or names a version. `sent` is the body's type."""
    offered = [media for reply in replies for media in reply.schemas if media.isascii() and "*" not in media]
    as_json = [media for reply in replies for media in _json_schemas(documents, reply) if media in offered]
    if not as_json:
        return offered[0] if len(set(offered)) == 1 and _IS_VERSIONED(offered[0]) else None
    best = sent if sent in as_json else as_json[0]
    return best if _IS_VERSIONED(best) or len(as_json) < len(offered) else None


def output_schema(
    documents: Documents, replies: list[Reply], accept: str | None, warnings: list[str]
) -> Schema | None:
    """The schema of the result, or None unless every reply is JSON with a schema."""
    offers = [_json_schemas(documents, reply) for reply in replies]
    schemas = [each.get(accept or "", next(iter(each.values()), None)) for each in offers]
    if not schemas or not all(schemas):
        return None
    distinct = [schema for at, schema in enumerate(schemas) if schema not in schemas[:at]]
    root = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
    converter = SchemaConverter(documents, [root], warnings)
    return {"$schema": LATEST_DRAFT, **converter.with_definitions(converter.convert(root, "reply"))}
