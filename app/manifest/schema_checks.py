"""Whether a schema may be registered: valid in its draft, self-contained, and safe to run."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from jsonschema_rs import ReferencingError, ValidationError, validator_for

from app.errors import Fault, pointer
from app.manifest.fields import Schema
from app.manifest.patterns import matcher, rescans
from app.manifest.schema_faults import Explainer
from app.manifest.schema_graph import INNER_VALUE, SchemaGraph, subschemas
from app.manifest.schemas import Validator
from app.manifest.wording import bounded, clip, quote

LATEST_DRAFT = "https://json-schema.org/draft/2020-12/schema"
TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
MAX_SUBSCHEMAS = 20_000
MAX_PATTERNS = 500
MAX_EXPANSION = 20_000
MAX_CHAIN = 200

_DRAFTS = {
    "": LATEST_DRAFT,
    "draft/2020-12/": LATEST_DRAFT,
    "draft/2019-09/": "https://json-schema.org/draft/2019-09/schema",
    **{f"draft-0{n}/": f"http://json-schema.org/draft-0{n}/schema#" for n in (4, 6, 7)},
}


class Inspection(NamedTuple):
    faults: list[Fault]
    validator: Validator | None = None


def inspect_schema(schema: Schema) -> Inspection:
    """Every fault of the schema, or else its validator."""
    graph = SchemaGraph(schema)
    if len(graph.nodes) > MAX_SUBSCHEMAS:
        return Inspection([Fault("", f"has more than {MAX_SUBSCHEMAS} parts; describe less in one skill")])
    faults = bounded([*_reference_faults(graph), *_pattern_faults(graph), *_draft_faults(schema)])
    if faults:
        return Inspection(faults)
    try:
        return Inspection([], Validator(schema, graph))
    except ValidationError as error:
        return Inspection(
            [Fault(pointer(error.instance_path), f"is no valid schema: {clip(error.message, 300)}")]
        )
    except (ValueError, ReferencingError) as error:
        return Inspection([Fault("", f"is no valid schema: {clip(str(error), 300)}")])


def _draft(address: object) -> str | None:
    named = re.fullmatch(r"https?://json-schema\.org/(.*)schema#?", str(address))
    return _DRAFTS.get(named[1]) if named else None


@cache
def _meta_validator(draft: str) -> Any:
    return validator_for({"$schema": draft, "$ref": draft}, offline=True, validate_formats=False)


def _draft_faults(schema: Schema) -> Iterator[Fault]:
    meta = _meta_validator(_draft(schema.get("$schema")) or LATEST_DRAFT)
    if meta.is_valid(schema):
        return
    for error in meta.iter_errors(schema):
        keyword, value = (error.instance_path or [""])[-1], error.instance
        if keyword == "type" and error.kind.name == "anyOf":
            detail = f"{quote(value)} is not a JSON Schema type; use one of {', '.join(TYPES)}"
        elif keyword == "required" and isinstance(value, bool):
            detail = "in a JSON Schema, `required` is a list of names on the enclosing object"
        elif error.kind.name == "type" and set(error.kind.value) == {"object", "boolean"}:
            detail = f"must be a schema, like {{type: string}}; got {quote(value)}"
        else:
            yield from Explainer((), quote_values=True).faults([error])
            continue
        yield Fault(pointer(error.instance_path), detail)


def _pattern_faults(graph: SchemaGraph) -> Iterator[Fault]:
    places = [((*path, "pattern"), node["pattern"]) for path, node in graph.nodes if "pattern" in node]
    for path, node in graph.nodes:
        if isinstance(by_pattern := node.get("patternProperties"), dict):
            places += [((*path, "patternProperties", pattern), pattern) for pattern in by_pattern]
    places = [(path, pattern) for path, pattern in places if isinstance(pattern, str)]
    if len({pattern for _, pattern in places}) > MAX_PATTERNS:
        yield Fault("", f"has more than {MAX_PATTERNS} different patterns; use fewer")
        return
    for place, pattern in places:
        try:
            matcher(pattern)
        except ValueError:
            yield Fault(pointer(place), "is no ECMA-262 regular expression, or repeats too much; mend it")
        if place[-2:] == ("patternProperties", pattern) and rescans(pattern):
            yield Fault(pointer(place), "could take too long; write it without lookaround or backreferences")


def _reference_faults(graph: SchemaGraph) -> Iterator[Fault]:
    for path, node in graph.nodes:
        if isinstance(node.get("$schema"), str) and not _draft(node["$schema"]):
            detail = f"names an unknown draft, outside the document; leave it out, or use {LATEST_DRAFT}"
            yield Fault(pointer((*path, "$schema")), detail)
    for path, detail in graph.unresolved:
        yield Fault(pointer(path), detail)
    if graph.has_references:
        try:
            _Expansion(graph).check()
        except _Runaway as runaway:
            node, detail = runaway.args
            place = next(path for path, other in graph.nodes if other is node)
            yield Fault(pointer(place), detail)


class _Runaway(Exception):
    """Holds the schema at fault, and what is wrong with it."""


class _Expansion:
    """Counts the checks that references make of one value, without following any reference twice."""

    def __init__(self, graph: SchemaGraph) -> None:
        self._graph = graph
        self._measured: dict[int, tuple[int, int]] = {}

    def check(self) -> None:
        # Recursion that steps into the value ends with it; recursion on the same value never does.
        for descend in (False, True):
            self._measured.clear()
            for _, node in self._graph.nodes:
                self._measure(node, set(), descend)

    def _measure(self, node: Schema, above: set[int], descend: bool) -> tuple[int, int]:
        """The number of checks, and the longest chain of schemas, from `node` down."""
        if id(node) in above:
            if descend:
                return 0, 0
            raise _Runaway(node, "refers to itself in a loop; recurse only inside `properties` or `items`")
        if id(node) not in self._measured:
            checks, chain = 1, MAX_CHAIN + 1
            if len(above) <= MAX_CHAIN:
                above.add(id(node))
                beside = [self._measure(other, above, descend) for other in self._graph.beside(node)]
                inner = subschemas(node, INNER_VALUE) if descend else ()
                below = [self._measure(child, above, descend) for _, child in inner]
                above.remove(id(node))
                checks += sum(count for count, _ in beside) + max((count for count, _ in below), default=0)
                chain = 1 + max((length for _, length in beside + below), default=0)
            if chain > MAX_CHAIN:
                raise _Runaway(node, f"its references chain more than {MAX_CHAIN} deep; flatten them")
            if checks > MAX_EXPANSION:
                raise _Runaway(node, f"its references expand to more than {MAX_EXPANSION} checks; use fewer")
            self._measured[id(node)] = checks, chain
        return self._measured[id(node)]
