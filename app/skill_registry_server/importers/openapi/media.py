"""Media types, and the schemas that stand for files."""

import re
from typing import Any

from skill_registry_server.importers.references import Documents
from skill_registry_server.importers.schemas import all_of

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


def essence(media: str) -> str:
    """The type without its parameters."""
    return media.partition(";")[0].strip().lower()


def is_json(media: str) -> bool:
    return bool(re.fullmatch(r".*[/+]json|.*/x-(amz-)?json(-[\d.]+)?", essence(media)))


def merged(documents: Documents, schema: Any) -> dict[str, Any]:
    """A schema's keywords, with those that it includes. `anyOf` one schema or null counts as that schema."""
    top = {key: value for part in all_of(documents, schema) for key, value in part.items() if key != "allOf"}
    for key in ("anyOf", "oneOf"):
        branches = [each for each in top.get(key) or () if each != {"type": "null"}]
        if len(branches) == 1:
            return documents.resolved(branches[0]) | {name: top[name] for name in top if name != key}
    return top


def types_of(schema: dict[str, Any]) -> set[str]:
    """The types that a schema names or implies, less null. Empty if it takes any."""
    kind = schema.get("type") or (
        "object" if "properties" in schema else "array" if "items" in schema else []
    )
    return set(kind if isinstance(kind, list) else [kind]) - {"null"}


def is_file(schema: dict[str, Any]) -> bool:
    is_raw = not ("contentEncoding" in schema or is_json(schema.get("contentMediaType", "application/json")))
    return is_raw or schema.get("format") == "binary" or schema.get("type") == "file"
