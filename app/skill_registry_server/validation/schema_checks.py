"""Whether a schema may be registered: valid in its draft, self-contained, and safe to run."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

from jsonschema_rs import ReferencingError, ValidationError, validator_for

from skill_registry_server.core.errors import FieldError, pointer
from skill_registry_server.core.messages import cap_errors, clip, comma_list, kind_of, prefix_errors, quote
from skill_registry_server.validation.patterns import compiles, rescans
from skill_registry_server.validation.schema_errors import ErrorExplainer
from skill_registry_server.validation.schema_expansion import expansion_errors, has_unevaluated
from skill_registry_server.validation.schema_graph import BY_NAME, Schema, SchemaGraph
from skill_registry_server.validation.validator import Validator

LATEST_DRAFT = "https://json-schema.org/draft/2020-12/schema"
TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
MAX_SUBSCHEMAS = 20_000
MAX_PATTERNS = 500
MAX_LARGE_PATTERNS = 20

_DRAFTS = {
    "": LATEST_DRAFT,
    "draft/2020-12/": LATEST_DRAFT,
    "draft/2019-09/": "https://json-schema.org/draft/2019-09/schema",
    **{f"draft-0{n}/": f"http://json-schema.org/draft-0{n}/schema#" for n in (4, 6, 7)},
}


class SchemaInspection(NamedTuple):
    errors: list[FieldError]
    validator: Validator | None = None


def inspect_schema(schema: Schema) -> SchemaInspection:
    """Return every error in the schema, or else its validator."""
    graph = SchemaGraph(schema)
    if len(graph.nodes) > MAX_SUBSCHEMAS:
        detail = f"has more than {MAX_SUBSCHEMAS} parts; describe less in one skill"
        return SchemaInspection([FieldError("", detail)])
    if errors := cap_errors(chain(_reference_errors(graph), _pattern_errors(graph), _draft_errors(graph))):
        return SchemaInspection(errors)
    try:
        return SchemaInspection([], Validator(schema, graph))
    except ValidationError as error:
        location, reason = pointer(error.instance_path), error.message
    except (ValueError, ReferencingError) as error:
        location, reason = "", str(error)
    return SchemaInspection([FieldError(location, f"is not a valid schema: {clip(reason, 300)}")])


def _draft(uri: object) -> str | None:
    match = re.fullmatch(r"https?://json-schema\.org/(.*)schema#?", str(uri))
    return _DRAFTS.get(match[1]) if match else None


@cache
def _meta_validator(draft: str) -> Any:
    return validator_for({"$schema": draft, "$ref": draft}, offline=True, validate_formats=False)


def _draft_errors(graph: SchemaGraph) -> Iterator[FieldError]:
    meta = _meta_validator(_draft(graph.root.get("$schema")) or LATEST_DRAFT)
    if not graph.has_references and meta.is_valid(graph.root):
        return
    # One part at a time, since the library builds all the errors of what it is given at once.
    for path, node in graph.nodes:
        alone = {keyword: _shallow(keyword, value) for keyword, value in node.items()}
        for error in meta.iter_errors(alone):
            yield from prefix_errors(pointer(path), _explain(error))


def _shallow(keyword: str, value: Any) -> Any:
    if isinstance(value, list):
        return value[:100] if keyword == "enum" else [{} if type(v) is dict else v for v in value[:100]]
    if isinstance(value, dict):
        rest = ((k, _shallow("", v)) for k, v in value.items() if not isinstance(v, dict))
        return dict(islice(rest, 100)) if keyword in BY_NAME else {}
    return value


def _explain(error: ValidationError) -> Iterator[FieldError]:
    location, value = pointer(error.instance_path), error.instance
    if (location, value) == ("/type", "file"):
        yield FieldError(location, "only a parameter, or the `items` of one, can be a file")
    elif location == "/type":
        yield FieldError(
            location,
            f"{quote(value)} is not a JSON Schema type; use one of {comma_list(list(map(quote, TYPES)))}",
        )
    elif location == "/required" and isinstance(value, bool):
        yield FieldError(location, "in a JSON Schema, `required` is a list of names on the enclosing object")
    elif error.kind.name == "type" and set(error.kind.value) == {"object", "boolean"}:
        yield FieldError(location, f"must be a schema, like {{type: string}}; got {kind_of(value)}")
    else:
        yield from ErrorExplainer((), quote_values=True).errors([error])


def _pattern_errors(graph: SchemaGraph) -> Iterator[FieldError]:
    patterns = [((*path, "pattern"), node["pattern"]) for path, node in graph.nodes if "pattern" in node]
    for path, node in graph.nodes:
        if isinstance(by_pattern := node.get("patternProperties"), dict):
            patterns += [((*path, "patternProperties", pattern), pattern) for pattern in by_pattern]
    patterns = [(path, pattern) for path, pattern in patterns if isinstance(pattern, str)]
    distinct = {pattern for _, pattern in patterns}
    if len(distinct) > MAX_PATTERNS:
        yield FieldError("", f"has more than {MAX_PATTERNS} different patterns; use fewer")
        return
    large = list(
        islice((each for each in distinct if not compiles(each, small=True)), MAX_LARGE_PATTERNS + 1)
    )
    if len(large) > MAX_LARGE_PATTERNS:
        yield FieldError(
            "", f"has more than {MAX_LARGE_PATTERNS} patterns that are broken or repeat a great deal"
        )
        return
    broken = {pattern for pattern in large if not compiles(pattern)}
    for path, pattern in patterns:
        if pattern in broken:
            yield FieldError(
                pointer(path), "is not an ECMA-262 regular expression, or repeats too much; fix it"
            )
        if path[-2:] == ("patternProperties", pattern) and rescans(pattern):
            yield FieldError(
                pointer(path), "could take too long; write it without lookaround or backreferences"
            )


def _reference_errors(graph: SchemaGraph) -> Iterator[FieldError]:
    for path, node in graph.nodes:
        if isinstance(node.get("$schema"), str) and not _draft(node["$schema"]):
            detail = f"names an unknown draft, outside the document; leave it out, or use {LATEST_DRAFT}"
            yield FieldError(pointer((*path, "$schema")), detail)
    for path, detail in graph.unresolved:
        yield FieldError(pointer(path), detail)
    if graph.has_references or any(map(has_unevaluated, (node for _, node in graph.nodes))):
        yield from expansion_errors(graph)
