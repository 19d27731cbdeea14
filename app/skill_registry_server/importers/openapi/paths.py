"""Finds the operations of a document, and names whatever stands in an operation's place and is none."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from skill_registry_server.importers.references import Documents
from skill_registry_server.importers.result import CannotImport, ImportResult

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_OTHER_FIELDS = ("summary", "description", "servers", "parameters", "additionalOperations")


class Operation(NamedTuple):
    method: str
    path: str
    item: dict[str, Any]
    fields: dict[str, Any]

    @property
    def label(self) -> str:
        return f"{self.method} {self.path}"


def find_operations(documents: Documents) -> Iterator[Operation | ImportResult]:
    """Yields each operation, or else the reason why it is skipped."""
    # Azure lists paths that differ only in their query apart.
    paths = documents.resolved(documents.root.get("paths")) | documents.resolved(
        documents.root.get("x-ms-paths")
    )
    for path, declared in paths.items():
        if path.startswith("x-"):
            continue
        try:
            item = documents.resolved(declared)
            others = documents.resolved(item.get("additionalOperations"))
        except CannotImport as reason:
            yield ImportResult(path, skipped=str(reason))
            continue
        for key, fields in (item | others).items():
            label = f"{key.upper()} {path}"
            if key.lower() in _METHODS or key in others:
                try:
                    yield Operation(key.upper(), path, item, documents.resolved(fields))
                except CannotImport as reason:
                    yield ImportResult(label, skipped=str(reason))
            elif _looks_like_operation(key, fields):
                yield ImportResult(label, skipped=f"`{key}` is not a method that OpenAPI has a field for.")


def _looks_like_operation(key: str, value: Any) -> bool:
    if key in _OTHER_FIELDS or not isinstance(value, dict):
        return False
    return not key.startswith("x-") or bool(value.keys() & {"responses", "operationId"})
