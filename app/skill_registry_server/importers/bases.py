"""Tells an importer's own output from a manifest that a team has edited."""

from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.importers.result import ORIGIN_KEY

BASE_FILE = ".imported.json"
"""Holds the importer's output, beside the manifest that `import --out` writes."""


def is_import_output(document: Any) -> bool:
    """Whether the document is still what its `metadata.imported.digest` was taken of."""
    match document:
        case {"metadata": {**metadata}, **fields} if metadata.keys() == {ORIGIN_KEY}:
            origin = metadata[ORIGIN_KEY]
            if not fields.get("files"):
                fields.pop("files", None)
            return isinstance(origin, dict) and origin.get("digest") == jsontext.digest(fields)
    return False
