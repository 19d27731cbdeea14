"""Whether a model can fill in the arguments."""

import re
from collections.abc import Iterator

from skill_registry_server.core.jsontext import dumps
from skill_registry_server.core.messages import clip
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.lint import hints
from skill_registry_server.manifest.lint.defaults import with_failing_default
from skill_registry_server.manifest.lint.nodes import ParameterNode, walk
from skill_registry_server.manifest.lint.text import excerpt, few, words
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.validation.schema_graph import Schema

MAX_PARAMETERS = 10
MAX_DEPTH = 3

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
    yield from few(_undescribed(nodes))
    yield from few(finding for field in fields for finding in _unformatted_date(field))
    yield from few(_invalid_defaults(root, nodes))
    yield from few(hints.check(manifest, nodes))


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
    for node in with_failing_default(root, nodes):
        default = node.schema["default"]
        yield Finding(
            code="invalid_default",
            # `default: null` is a common way to write "optional".
            severity="info" if default is None else "warning",
            pointer=node.pointer + "/default",
            message=f"The default, {clip(dumps(default), 60)}, fails its own schema. Correct or remove it.",
        )
