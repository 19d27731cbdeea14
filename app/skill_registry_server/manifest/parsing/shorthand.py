"""Turns a map or list of fields into JSON Schema, remembering where each part was written."""

from dataclasses import dataclass, field
from typing import Any

from skill_registry_server.core.errors import FieldError, pointer
from skill_registry_server.core.messages import kind_of, nearest, quote
from skill_registry_server.validation.dialects import VALUE_KEYWORDS, or_null
from skill_registry_server.validation.schema_checks import LATEST_DRAFT, TYPES
from skill_registry_server.validation.schema_graph import APPLICATORS, REFERENCES, Schema

_KEYWORDS = frozenset(
    {*APPLICATORS, *REFERENCES, *VALUE_KEYWORDS}
    | {"example", "readOnly", "writeOnly", "nullable", "sensitive"}
    | {"contentEncoding", "contentMediaType", "$schema", "$id", "$anchor", "$dynamicAnchor", "$comment"}
)
_AMBIGUOUS = (
    "could be a JSON Schema or a map of fields, because of `{}`. For a schema, write `type: object` with "
    f"the fields under `properties` (or add `$schema: {LATEST_DRAFT}`); for fields, write a list like "
    "[{{name: city, type: string}}]"
)


@dataclass
class ExpandedSchema:
    """A schema from shorthand. `origins` maps relative pointers in `schema` to where they were written."""

    schema: Schema | None = None
    errors: list[FieldError] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)


def expand(written: Any, *, is_output: bool) -> ExpandedSchema:
    if not isinstance(written, dict | list):
        detail = f"must be a JSON Schema, a map of fields or a list of fields; got {kind_of(written)}"
        return ExpandedSchema(errors=[FieldError("", detail)])
    if is_output and not written:
        return ExpandedSchema()
    if isinstance(written, list):
        return _from_list(written, required_by_default=is_output)
    is_schema = "$schema" in written or "$ref" in written or not isinstance(written.get("type", {}), dict)
    if ambiguous := (_stray_field(written) if is_schema else _stray_keyword(written)):
        return ExpandedSchema(errors=[FieldError("", _AMBIGUOUS.format(ambiguous))])
    return ExpandedSchema(written) if is_schema else _from_map(written)


def _stray_field(schema: dict[str, Any]) -> str | None:
    """A key of an apparent schema that reads as a field, which a validator would silently ignore."""
    if schema.keys() & {"$schema", "$ref", "properties"}:
        return None
    for name, value in schema.items():
        declares = value.get("type") if isinstance(value, dict) else value
        if name not in _KEYWORDS and not name.startswith("x-") and declares in TYPES:
            return name
    return None


def _stray_keyword(fields: dict[str, Any]) -> str | None:
    """A key of an apparent map of fields that reads as a schema's keyword."""
    for name, value in fields.items():
        if name in ("properties", "patternProperties", "$defs") and isinstance(value, dict):
            if all(isinstance(child, dict) for child in value.values()):
                return name
        elif name in ("additionalProperties", "unevaluatedProperties") or (
            name in ("required", "anyOf", "oneOf", "allOf", "enum") and isinstance(value, list)
        ):
            return name
    return None


def _from_map(fields: dict[str, Any]) -> ExpandedSchema:
    builder = _SchemaBuilder()
    for name, written in fields.items():
        definition = {"type": written} if isinstance(written, str) else written
        if isinstance(definition, dict):
            builder.add(name, definition, pointer([name]), "default" not in definition)
            if isinstance(written, str):
                builder.origins[pointer(["properties", name, "type"])] = pointer([name])
        else:
            detail = f"must describe a field, like {{type: string}}; got {kind_of(written)}"
            builder.reject(pointer([name]), detail)
    return builder


def _from_list(fields: list[Any], *, required_by_default: bool) -> ExpandedSchema:
    builder = _SchemaBuilder()
    for index, written in enumerate(fields):
        name = written.get("name") if isinstance(written, dict) else None
        if not isinstance(name, str) or not name:
            builder.reject(f"/{index}", "must be a field with a name, like {name: city, type: string}")
        elif name in builder.properties:
            builder.reject(f"/{index}/name", f"{quote(name)} is listed twice; keep one")
        else:
            definition = {key: value for key, value in written.items() if key != "name"}
            builder.add(name, definition, f"/{index}", required_by_default)
    return builder


class _SchemaBuilder(ExpandedSchema):
    """An object's schema, built field by field."""

    def __init__(self) -> None:
        self.properties: dict[str, Schema] = {}
        self._object: Schema = {"type": "object", "properties": self.properties}
        super().__init__(self._object)

    def reject(self, location: str, detail: str) -> None:
        self.errors.append(FieldError(location, detail))

    def add(self, name: str, written: dict[str, Any], origin: str, required: bool) -> None:
        definition = dict(written)
        # A list of names belongs to a nested object, and says nothing of this field.
        if not isinstance(definition.get("required", []), list):
            required = definition.pop("required")
            if not isinstance(required, bool):
                self.reject(f"{origin}/required", f"must be true or false; got {quote(required)}")
        for key in definition:
            if key not in _KEYWORDS and not key.startswith("x-") and len(self.errors) < 100:
                guess = nearest(key, sorted(_KEYWORDS))
                advice = (
                    f"did you mean `{guess}`?" if guess else "use JSON Schema keywords, or start it with x-"
                )
                self.reject(origin + pointer([key]), f"unknown field; {advice}")
        is_nullable = definition.pop("nullable", None) is True
        self.properties[name] = or_null(definition) if is_nullable else definition
        self.origins[pointer(["properties", name])] = origin
        if required:
            self._object.setdefault("required", []).append(name)
