"""Arguments at the edges of a parameter schema. They are proposals: the caller keeps the valid ones."""

import math
from collections.abc import Iterator
from typing import Any

from skill_registry.files import File
from skill_registry_server.validation.files import is_file
from skill_registry_server.validation.schema_graph import Schema, SchemaGraph

_MAX_DEPTH = 6
_MAX_SIZE = 1000
_FORMATS = {
    "date": ("2024-02-29", "1970-01-01"),
    "date-time": ("2024-02-29T23:59:59Z", "1970-01-01T00:00:00+08:00"),
    "time": ("23:59:59Z",),
    "duration": ("P1D",),
    "email": ("someone@example.invalid",),
    "uri": ("https://example.invalid/",),
    "uuid": ("00000000-0000-4000-8000-000000000000",),
}
_FILES = (File(b"text", "sample.txt"), File(b"", "empty"), File(bytes(range(256)), "中文 é.bin"))

Case = tuple[str, Any]


def boundary_arguments(schema: Schema, sample: dict[str, Any] | None) -> Iterator[Case]:
    """Yield labelled arguments. Each changes one thing in `sample`, or in made-up ones if there is none."""
    generator = _CaseGenerator(schema)
    root = generator.resolve(schema)
    base = generator.typical(root, 0) if sample is None else sample
    fields = root.get("properties", {})
    yield "only what is required", {name: base[name] for name in root.get("required", ()) if name in base}
    for name, field in fields.items():
        for label, value in generator.cases(field, base.get(name)):
            yield f"{name}: {label}", {**base, name: value}


class _CaseGenerator:
    def __init__(self, root: Schema) -> None:
        self._graph = SchemaGraph(root)

    def resolve(self, schema: Any) -> Schema:
        """Merge a schema with those that it refers to. Its own keywords win."""
        parts = self._graph.reachable(schema, ()) if isinstance(schema, dict) else []
        return {keyword: value for part in reversed(parts) for keyword, value in part.items()}

    def typical(self, schema: Any, depth: int) -> Any:
        """A typical value: the default, an example, or the first case."""
        schema = self.resolve(schema)
        if schema.get("default") is not None:
            return schema["default"]
        if schema.get("examples"):
            return schema["examples"][0]
        return next(self.cases(schema, None, depth), (None, None))[1]

    def cases(self, schema: Any, sample: Any, depth: int = 0) -> Iterator[Case]:
        """Yield labelled values at the schema's boundaries, the most typical first."""
        schema = self.resolve(schema)
        if depth > _MAX_DEPTH:
            return
        if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
            yield from ((repr(choice), choice) for choice in choices[:20])
            return
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            for branch in branches:
                yield from self.cases(branch, sample, depth + 1)
            return
        if is_file(schema):
            yield from ((repr(file), file.to_json()) for file in _FILES)
            return
        kinds = schema.get("type", "object" if "properties" in schema else "string")
        for kind in [kinds] if isinstance(kinds, str) else kinds:
            match kind:
                case "string":
                    yield from _strings(schema)
                case "integer" | "number":
                    yield from _numbers(schema, kind == "integer")
                case "boolean":
                    yield from (("true", True), ("false", False))
                case "null":
                    yield "null", None
                case "array":
                    yield from self._arrays(schema, sample, depth)
                case "object":
                    fields = schema.get("properties", {})
                    required = schema.get("required", ())
                    value = {name: self.typical(fields.get(name), depth + 1) for name in required}
                    yield "fewest fields", value

    def _arrays(self, schema: Schema, sample: Any, depth: int) -> Iterator[Case]:
        # Where the schema does not say what an item is, a made-up one would only test our guess.
        items = sample[:1] if isinstance(sample, list) else []
        if not items and schema.get("items") and depth < _MAX_DEPTH:
            items = [self.typical(schema["items"], depth + 1)]
        fewest = int(min(schema.get("minItems", 0), _MAX_SIZE))
        for count in dict.fromkeys((fewest or 1, fewest, int(min(schema.get("maxItems", 100), _MAX_SIZE)))):
            yield f"{len(items) * count} items", items * count


def _strings(schema: Schema) -> Iterator[Case]:
    if schema.get("format") in _FORMATS:
        yield from ((text, text) for text in _FORMATS[schema["format"]])
        return
    shortest = int(min(schema.get("minLength", 0), _MAX_SIZE))
    longest = int(min(schema.get("maxLength", _MAX_SIZE), _MAX_SIZE))
    for label, text in (("plain text", "text"), ("blank", " "), ("Chinese and quotes", "中文 \"'é🙂")):
        yield label, text.ljust(shortest, text[0])[:longest]
    yield f"{shortest} characters", "x" * shortest
    yield f"{longest} characters", "x" * longest


def _numbers(schema: Schema, is_integer: bool) -> Iterator[Case]:
    values: list[float] = [1, 0, -1] if is_integer else [1, 0, -1, 0.5]
    for keyword, inward in (("minimum", 1), ("maximum", -1)):
        if keyword in schema:
            values.append(schema[keyword])
        if (bound := schema.get(f"exclusive{keyword.title()}")) is not None:
            values.append(int(bound) + inward if is_integer else math.nextafter(bound, inward * math.inf))
    low = schema.get("minimum", -math.inf)
    high = schema.get("maximum", math.inf)
    above = schema.get("exclusiveMinimum", -math.inf)
    below = schema.get("exclusiveMaximum", math.inf)
    yield from ((str(value), value) for value in values if low <= value <= high and above < value < below)
