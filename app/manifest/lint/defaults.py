"""Checking each default against the subschema that declares it."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import jsonschema_rs

from app.errors import pointer
from app.manifest.fields import Schema

_ROOT = "urn:skill-registry:parameters"


def failing_defaults(root: Schema, defaults: Sequence[tuple[Sequence[str | int], Any]]) -> dict[int, str]:
    """The first fault of each (path, default) that has one, by position."""
    if not defaults:
        return {}
    # One validator for all: compiled one by one, each would compile the shared `$defs` again.
    references = [{"$ref": f"{_ROOT}#{quote(pointer(path))}"} for path, _ in defaults]
    try:
        validator = jsonschema_rs.Draft202012Validator(
            {"prefixItems": references},
            registry=jsonschema_rs.Registry([(_ROOT, root)], retriever=_refuse),
            validate_formats=True,
            offline=True,
        )
    except (ValueError, jsonschema_rs.ReferencingError):
        return {}  # A broken schema is refused when the manifest is read.
    faults: dict[int, str] = {}
    for error in validator.iter_errors([default for _, default in defaults]):
        faults.setdefault(int(error.instance_path[0]), error.message)
    return faults


def _refuse(uri: str) -> Any:
    raise ValueError(f"{uri} is outside the schema")
