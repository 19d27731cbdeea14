"""Sets the fields that are given with a registration as `FIELD=VALUE`."""

from collections.abc import Iterable
from typing import Any

from skill_registry_server.core.documents import load_document
from skill_registry_server.core.errors import Invalid
from skill_registry_server.core.messages import nearest, quote
from skill_registry_server.manifest.model import Manifest

Overrides = dict[tuple[str, ...], Any]
_FIELDS = Manifest.model_fields.keys() - {"id", "version", "files"}
_MAX_DEPTH = 16


def read_overrides(assignments: Iterable[str]) -> Overrides:
    """The values by path. A value is YAML, and dots lead into a field, as in `executor.timeout_seconds=60`."""
    overrides = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        path = tuple(name.strip().split("."))
        if not (equals and all(path) and path[0] in _FIELDS and len(path) <= _MAX_DEPTH):
            close = nearest(path[0], _FIELDS)
            hint = f" Did you mean `{close}`?" if close and close != path[0] else ""
            raise Invalid(f"Cannot set {quote(assignment)}. Write FIELD=VALUE, as in visibility=team.{hint}")
        overrides[path] = load_document(value.encode(errors="replace"), _MAX_DEPTH)
    return overrides


def with_overrides(document: Any, overrides: Overrides) -> Any:
    for path, value in overrides.items() if isinstance(document, dict) else ():
        document = _with_value(document, path, value)
    return document


def _with_value(parent: Any, path: tuple[str, ...], value: Any) -> Any:
    if not path:
        return value
    fields = parent if isinstance(parent, dict) else {}
    return {**fields, path[0]: _with_value(fields.get(path[0]), path[1:], value)}
