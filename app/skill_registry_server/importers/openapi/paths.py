"""Finds the operations of a document, and names whatever stands in an operation's place and is none."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from skill_registry_server.importers.references import Documents, is_reference
from skill_registry_server.importers.result import CannotImport, ImportResult
from skill_registry_server.importers.schemas import has_any_of

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_OTHER_FIELDS = ("summary", "description", "servers", "parameters", "additionalOperations")
_OPERATION_FIELDS = {
    "operationId",
    "summary",
    "description",
    "tags",
    "externalDocs",
    "deprecated",
    "security",
}
_OPERATION_FIELDS |= {"parameters", "requestBody", "responses", "callbacks", "servers"}
_OPERATION_FIELDS |= {"consumes", "produces", "schemes"}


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
            item = _path_item(documents, declared)
            others = documents.resolved(item.get("additionalOperations"))
        except CannotImport as reason:
            yield ImportResult(path, skipped=str(reason))
            continue
        for key, fields in (item | others).items():
            label = f"{key.upper()} {path}"
            if key.lower() in _METHODS or key in others:
                try:
                    yield Operation(key.upper(), path, item, _operation(documents, fields))
                except CannotImport as reason:
                    yield ImportResult(label, skipped=str(reason))
            elif _looks_like_operation(key, fields):
                yield ImportResult(label, skipped=f"`{key}` is not a method that OpenAPI has a field for.")


def _path_item(documents: Documents, declared: Any) -> dict[str, Any]:
    """Parameters beside a reference add to those behind it."""
    item = documents.resolved(declared)
    if is_reference(declared) and "parameters" in declared:
        holders = (_path_item(documents, documents.locate(declared)[1]), declared)
        lists = [documents.follow(holder.get("parameters")) or [] for holder in holders]
        if all(isinstance(each, list) for each in lists):
            return item | {"parameters": lists[0] + lists[1]}
    if not has_any_of(item, _OTHER_FIELDS) and not any(
        key.lower() in _METHODS or _looks_like_operation(key, value) for key, value in item.items()
    ):
        raise CannotImport(f"{str(item)[:60]!r} is no path item.")
    return item


def _operation(documents: Documents, declared: Any) -> dict[str, Any]:
    fields = documents.resolved(declared)
    if not (has_any_of(fields, _OPERATION_FIELDS) and fields.keys().isdisjoint(_METHODS)):
        raise CannotImport(f"{str(fields)[:60]!r} is no operation.")
    return fields


def _looks_like_operation(key: str, value: Any) -> bool:
    if key in _OTHER_FIELDS or not isinstance(value, dict):
        return False
    return not key.startswith("x-") or bool(value.keys() & {"responses", "operationId"})
