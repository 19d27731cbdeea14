"""The keywords of JSON Schema's dialects, and rewrites from OpenAPI 3.0 and draft 4 to today's."""

from skill_registry_server.validation.schema_graph import Schema

NOTES = {"title", "description", "default", "examples", "deprecated"}
# The keywords of every draft that limit a value without a subschema.
LIMITS = {"type", "enum", "pattern", "format", "required", "uniqueItems", "multipleOf"}
LIMITS |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
LIMITS |= {"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"}
VALUE_KEYWORDS = NOTES | LIMITS | {"const", "dependentRequired", "minContains", "maxContains"}


def or_null(schema: Schema) -> Schema:
    """Make the schema accept null too, as `nullable: true` does. May change `schema`."""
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


def rewrite_boolean_bounds(node: Schema, *, keep_unpaired: bool = False) -> list[str]:
    """Turn `minimum: 0, exclusiveMinimum: true` into `exclusiveMinimum: 0` in place, and likewise a maximum.

    Returns the keywords rewritten. A flag with no number beside it is dropped, unless `keep_unpaired`.
    """
    rewritten = []
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and (not keep_unpaired or type(node.get(bound)) in (int, float)):
            if node.pop(flag) and bound in node:
                node[flag] = node.pop(bound)
            rewritten.append(flag)
    return rewritten
