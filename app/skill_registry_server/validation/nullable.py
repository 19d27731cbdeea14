"""Says `nullable: true` in JSON Schema, which has no such keyword."""

from skill_registry_server.validation.schema_graph import Schema

NOTES = {"title", "description", "default", "examples", "deprecated"}


def or_null(schema: Schema) -> Schema:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "not", "const"}:
        notes = {key: value for key, value in schema.items() if key in NOTES}
        rules = {key: value for key, value in schema.items() if key not in NOTES}
        return notes | {"anyOf": [rules, {"type": "null"}]}
    if "type" in schema:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        schema["type"] = types if "null" in types else [*types, "null"]
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema
