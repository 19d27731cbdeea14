from skill_registry_server.contracts.changes import largest_bump
from skill_registry_server.contracts.manifests import diff_manifests
from skill_registry_server.manifest.model import Manifest

BASE = {
    "id": "track_parcel",
    "version": "1.0.0",
    "description": "Use when a customer asks where a parcel is.",
    "when_to_use": ["They give a tracking number.", "They ask for a date."],
    "examples": [{"input": "Where is LX1?", "output": {"number": "LX1"}}],
    "parameters": {"type": "object", "properties": {"number": {"type": "string"}}},
    "output": {"type": "object", "properties": {"status": {"type": "string"}}},
    "permission_level": "write",
    "requires_approval": False,
    "executor": {"type": "http", "url": "http://carrier.internal/track"},
}


def manifest(**fields):
    return Manifest.model_validate(BASE | fields)


def taking(*optional, required=()):
    fields = {name: {"type": "string"} for name in ("number", *optional, *required)}
    return {"type": "object", "properties": fields, "required": list(required)}


def bump_between(field, old, new):
    return largest_bump(diff_manifests(manifest(**{field: old}), manifest(**{field: new})))
