"""Whether a model can fill in the arguments."""

import re
from collections.abc import Iterator
from urllib.parse import quote

import jsonschema_rs

from skill_registry_server.core.errors import pointer
from skill_registry_server.core.jsontext import dumps
from skill_registry_server.core.messages import clip
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.lint import hints
from skill_registry_server.manifest.lint.nodes import ParameterNode, walk
from skill_registry_server.manifest.lint.text import capped, excerpt, words
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.validation.patterns import ENGINE, GuardedPattern
from skill_registry_server.validation.schema_graph import Schema
from skill_registry_server.validation.validator import fetch_nothing

MAX_PARAMETERS = 10
MAX_DEPTH = 3
MAX_DEFAULTS = 1000
_ROOT = "urn:skill-registry:parameters"

_DATE_WORDS = frozenset({"date", "datetime", "birthday", "birthdate", "dob", "deadline", "timestamp"})
_DATE_PROSE = re.compile(r"^(?:the )?(?:\w+ )?date\b(?! format| range)|^[^，。,]{0,10}日期(?:$|[，。,（(])")
_STATED_FORMAT = re.compile(
    r"yy|iso[ -]?8601|\biso\b|rfc ?\d|unix|epoch|\d{4}[-/年]\d|\d{8}|年-?月-?日|hh:mm"
)


def check(manifest: Manifest) -> Iterator[Finding]:
    if not manifest.is_callable:
        return
    root = manifest.parameters or {}
    nodes = walk(root)
    fields = [node for node in nodes if node.name]
    yield from _size(fields)
    yield from capped(_undescribed(nodes))
    yield from capped(finding for field in fields for finding in _unformatted_date(field))
    yield from capped(_invalid_defaults(root, nodes))
    yield from capped(hints.check(manifest, nodes))


def _size(fields: list[ParameterNode]) -> Iterator[Finding]:
    count = sum(field.is_parameter for field in fields)
    if count > MAX_PARAMETERS:
        yield Finding(
            code="many_parameters",
            pointer="/parameters",
            message=f"A model fills in {count} parameters badly. Keep to {MAX_PARAMETERS}: "
            "split the skill, or let the executor settle the rare ones.",
        )
    if deep := next((field for field in fields if field.depth > MAX_DEPTH), None):
        yield Finding(
            code="deep_parameters",
            pointer=deep.pointer,
            message=f"{excerpt(deep.name)} is nested {deep.depth} levels deep. "
            f"Flatten the parameters to {MAX_DEPTH} levels or fewer.",
        )


def _undescribed(nodes: list[ParameterNode]) -> Iterator[Finding]:
    # Choices speak for themselves, and a list or object is explained by its parts.
    explained = {
        node.path[:2] for node in nodes if node.description or node.schema.keys() & {"enum", "const", "$ref"}
    }
    for node in nodes:
        if node.is_parameter and node.path not in explained:
            yield Finding(
                code="undescribed_parameter",
                pointer=node.pointer,
                message=f"{excerpt(node.name)} has no description. "
                "Say what it means, and where the model should take its value from.",
            )


def _unformatted_date(field: ParameterNode) -> Iterator[Finding]:
    schema, prose = field.schema, field.description.lower()
    if "string" not in str(schema.get("type")) or schema.keys() & {"format", "pattern", "enum", "const"}:
        return
    if _DATE_WORDS.intersection(words(field.name)[-1:]) or "日期" in field.name or _DATE_PROSE.search(prose):
        yield Finding(
            code="date_without_format",
            severity="info" if _STATED_FORMAT.search(prose) else "warning",
            pointer=field.pointer,
            message=f'{excerpt(field.name)} is a date whose format is not checked, so "next Friday" would '
            "reach the executor. Add `format: date`, `format: date-time` or a `pattern`.",
        )


def _invalid_defaults(root: Schema, nodes: list[ParameterNode]) -> Iterator[Finding]:
    defaulted = {node.pointer: node for node in [n for n in nodes if "default" in n.schema][:MAX_DEFAULTS]}
    if not defaulted:
        return
    # One validator for all: compiled one by one, each would compile the shared `$defs` again.
    fields = {key: {"$ref": f"{_ROOT}#{quote(pointer(node.path))}"} for key, node in defaulted.items()}
    try:
        is_valid = jsonschema_rs.Draft202012Validator(
            {"properties": fields},
            registry=jsonschema_rs.Registry([(_ROOT, root)], retriever=fetch_nothing),
            validate_formats=True,
            offline=True,
            pattern_options=ENGINE,
            keywords={"pattern": GuardedPattern},
        ).is_valid
    except (ValueError, jsonschema_rs.ReferencingError):
        return  # A broken schema is rejected when the manifest is parsed.
    for key, node in defaulted.items():
        if not is_valid({key: (default := node.schema["default"])}):
            yield Finding(
                code="invalid_default",
                # `default: null` is a common way to write "optional".
                severity="info" if default is None else "warning",
                pointer=node.pointer + "/default",
                message=f"The default, {clip(dumps(default), 60)}, fails its own schema. Correct or remove it.",
            )
