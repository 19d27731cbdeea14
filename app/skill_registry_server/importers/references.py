"""Follows `$ref` inside one document. Nothing is ever fetched."""

from typing import Any
from urllib.parse import unquote

from skill_registry_server.importers.result import CannotImport
from skill_registry_server.validation.schema_graph import follow_pointer


def target(document: Any, reference: str) -> Any:
    """The value that a reference points to. Raises CannotImport."""
    if not reference.startswith("#"):
        raise CannotImport(f"It refers to another document, {reference}. Bundle the two into one file.")
    fragment = unquote(reference[1:])
    if fragment and not fragment.startswith("/"):
        raise CannotImport(f"It refers to the anchor {reference}; only JSON Pointers are followed.")
    try:
        return follow_pointer(document, fragment)[1]
    except (LookupError, TypeError, ValueError):
        raise CannotImport(f"It refers to {reference}, which is not in the document.") from None


def resolved(document: Any, node: Any) -> dict[str, Any]:
    """The object at the end of a chain of references, overridden by the keys written beside them."""
    seen = set()
    while isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
        if reference in seen:
            raise CannotImport(f"{reference} refers only to itself.")
        seen.add(reference)
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        referred = target(document, reference)
        node = (referred if isinstance(referred, dict) else {}) | siblings
    return node if isinstance(node, dict) else {}
