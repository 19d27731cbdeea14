"""Checking each default against the subschema that declares it."""

from itertools import islice
from urllib.parse import quote

import jsonschema_rs

from skill_registry_server.core.errors import pointer
from skill_registry_server.manifest.lint.nodes import ParameterNode
from skill_registry_server.validation.patterns import ENGINE, GuardedPattern
from skill_registry_server.validation.schema_graph import Schema
from skill_registry_server.validation.validator import fetch_nothing

_MAX_DEFAULTS = 1000
_ROOT = "urn:skill-registry:parameters"


def with_failing_default(root: Schema, nodes: list[ParameterNode]) -> list[ParameterNode]:
    defaulted = {
        node.pointer: node for node in islice((n for n in nodes if "default" in n.schema), _MAX_DEFAULTS)
    }
    if not defaulted:
        return []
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
        return []  # A broken schema is refused when the manifest is read.
    return [node for key, node in defaulted.items() if not is_valid({key: node.schema["default"]})]
