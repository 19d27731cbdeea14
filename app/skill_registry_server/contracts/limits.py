"""Checks a shape against the keywords of a node that have no subschemas."""

import math
from collections.abc import Container, Iterator
from fractions import Fraction
from typing import Any

from skill_registry_server.contracts.gaps import Gap, child_path, join_words, show
from skill_registry_server.contracts.nodes import NOTHING, SchemaNode
from skill_registry_server.contracts.shapes import Shape, Shapes, valid_values
from skill_registry_server.core import jsontext

_SIZES = {
    "string": ("minLength", "maxLength", "strings", "character"),
    "array": ("minItems", "maxItems", "arrays", "item"),
    "object": ("minProperties", "maxProperties", "objects", "field"),
}
# A rule that holds only where the shape has the very same one, with the kinds that it concerns.
_OPAQUE = {"contentEncoding": "string", "contentMediaType": "string", "integers of draft 4": "integer"}
NOUNS = {"fraction": "fractions", "integer": "integers", "boolean": "true or false", "null": "null"} | {
    kind: noun for kind, (_, _, noun, _) in _SIZES.items()
}


def limit_gaps(shape: Shape, node: SchemaNode, path: str, shapes: Shapes) -> Iterator[Gap]:
    limits = node.limits
    for keyword, kind in _OPAQUE.items():
        if shape.kind == kind and keyword in limits and limits[keyword] not in shape.limits(keyword):
            yield Gap(path, "unproven", f"`{keyword}`")
    values = shape.values
    if values is None and "enum" in limits:
        values = _few_integers(shape, len(limits["enum"]))
    if values is not None:
        listed = shapes.canonical_enum(node) if "enum" in limits else None
        if rejected := _rejected(values, limits, listed):
            yield Gap(path, "values", join_words([show(value) for value in rejected]))
        return
    if "enum" in limits:
        allowed = join_words([*map(show, limits["enum"])] or ["none"], "and")
        yield Gap(path, "values", f"values other than {allowed}")
    if shape.kind in _SIZES:
        yield from (Gap(path, "values", words) for words in _size_gaps(shape, limits))
    if shape.kind in ("integer", "fraction"):
        yield from (Gap(path, "values", words) for words in _number_gaps(shape, limits))
    elif shape.kind == "string":
        yield from _string_gaps(shape, limits, path)
    elif shape.kind == "object":
        yield from _presence_gaps(shape, limits, path)
    elif limits.get("uniqueItems") and not any(shape.limits("uniqueItems")) and max_size(shape) > 1:
        yield Gap(path, "values", "repeated items")


def max_size(shape: Shape) -> float:
    """The largest size of a string, array or object of this shape."""
    sizes: list[float] = [math.inf, *shape.limits(_SIZES[shape.kind][1])]
    if shape.kind == "array":
        sizes += [len(p.many.get("prefixItems", ())) for p in shape.parts if p.one.get("items") is NOTHING]
    elif shape.kind == "object" and shape.is_closed:
        sizes.append(len(shape.declared))
    return min(sizes)


def _rejected(values: list[Any], limits: dict[str, Any], listed: Container[bytes] | None) -> list[Any]:
    others = {keyword: value for keyword, value in limits.items() if keyword != "enum"}
    passed = set(map(id, valid_values(others, values)))
    return [
        value
        for value in values
        if id(value) not in passed or (listed is not None and jsontext.canonical(value) not in listed)
    ]


def _size_gaps(shape: Shape, limits: dict[str, Any]) -> Iterator[str]:
    floor, ceiling, noun, unit = _SIZES[shape.kind]
    min_size = max([len(shape.required) if shape.kind == "object" else 0, *shape.limits(floor)])
    if min_size < (size := limits.get(floor, 0)):
        yield f"empty {noun}" if size == 1 else f"{noun} of fewer than {size} {unit}s"
    if max_size(shape) > (size := limits.get(ceiling, math.inf)):
        yield f"{noun} of more than {size} {unit}{'' if size == 1 else 's'}"


def _bound(shape: Shape, sign: int, inclusive: str, exclusive: str) -> tuple[float, bool]:
    """The shape's tightest upper bound, and whether it is reached. A sign of -1 mirrors the lower one."""
    bounds = [(sign * bound, True) for bound in shape.limits(inclusive)]
    bounds += [(sign * bound, False) for bound in shape.limits(exclusive)]
    if shape.kind == "integer":
        bounds = [(math.floor(bound) if reached else math.ceil(bound) - 1, True) for bound, reached in bounds]
    return min(bounds, default=(math.inf, False))


def _number_gaps(shape: Shape, limits: dict[str, Any]) -> Iterator[str]:
    for sign, inclusive, exclusive, beyond in (
        (-1, "minimum", "exclusiveMinimum", "below"),
        (1, "maximum", "exclusiveMaximum", "above"),
    ):
        tightest = _bound(shape, sign, inclusive, exclusive)
        if inclusive in limits and tightest > (sign * limits[inclusive], True):
            yield f"numbers {beyond} {limits[inclusive]}"
        if exclusive in limits and tightest > (sign * limits[exclusive], False):
            yield f"numbers at or {beyond} {limits[exclusive]}"
    if divisor := limits.get("multipleOf"):
        own_divisors = shape.limits("multipleOf") + ([1] if shape.kind == "integer" else [])
        if all(Fraction(str(own)) % Fraction(str(divisor)) for own in own_divisors):
            yield f"numbers that are no multiple of {divisor}"


def _few_integers(shape: Shape, at_most: int) -> list[int] | None:
    low = -_bound(shape, -1, "minimum", "exclusiveMinimum")[0]
    high = _bound(shape, 1, "maximum", "exclusiveMaximum")[0]
    if shape.kind != "integer" or math.inf in (-low, high) or high - low >= at_most:
        return None
    return list(range(int(low), int(high) + 1))


def _string_gaps(shape: Shape, limits: dict[str, Any], path: str) -> Iterator[Gap]:
    if "format" in limits and limits["format"] not in shape.limits("format"):
        yield Gap(path, "values", f"strings that are not in the format {limits['format']}")
    if "pattern" in limits and limits["pattern"] not in shape.limits("pattern"):
        if shape.limits("pattern"):
            yield Gap(path, "unproven", f"the pattern {show(limits['pattern'])}")
        else:
            yield Gap(path, "values", f"strings that do not match {show(limits['pattern'])}")


def _presence_gaps(shape: Shape, limits: dict[str, Any], path: str) -> Iterator[Gap]:
    for name in limits.get("required", ()):
        if name not in shape.required:
            yield Gap(child_path(path, name), "absence")
    for trigger, names in limits.get("dependentRequired", {}).items():
        present = {trigger}.union(*(rules.get(trigger, ()) for rules in shape.limits("dependentRequired")))
        lacking = [name for name in names if name not in present and name not in shape.required]
        if lacking and NOTHING not in shape.field(trigger):
            yield Gap(path, "values", f"{show(trigger)} without {join_words([*map(show, lacking)], 'and')}")
