"""Coerces arguments to their schema: only values that would otherwise fail, and only where nothing is lost."""

import json
import re
from collections.abc import Collection, Iterable
from copy import copy
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from jsonschema_rs import ValidationError

from skill_registry.exact_json import parse_number
from skill_registry_server.core.documents import finite_number, unique_keys, unstorable_values
from skill_registry_server.core.errors import FieldError, TooLarge, pointer
from skill_registry_server.core.jsontext import check_depth
from skill_registry_server.core.messages import kind_of, quote
from skill_registry_server.validation.fields import Field, FieldFinder
from skill_registry_server.validation.schema_errors import alternatives, intended_branch
from skill_registry_server.validation.schema_graph import Path
from skill_registry_server.validation.validator import Validator

_MAX_ROUNDS = 4
_MAX_DEPTH = 32
_JSON_TYPES = {
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    Decimal: {"number"},
    list: {"array"},
    dict: {"object"},
}
_LEFT_OUT: Any = object()
# How models write "no value". Not "NA", "unknown" or "-", which are often values.
_NO_VALUE = {"", "null", "none", "nil", "undefined", "n/a", "not applicable", "not provided", "not specified"}
_WRONG_KIND = {"type", "enum", "const", "format", "pattern", "minLength", "anyOf", "oneOf"}
_MAX_EXACT_DOUBLE = 2**53


class _Coercion(NamedTuple):
    path: Path
    value: Any
    note: str


def coerce(
    validator: Validator, arguments: dict[str, Any], keep: Collection[str] = (), *, writes: bool = False
) -> tuple[dict[str, Any], list[FieldError]]:
    """Return the coerced arguments, and a note on each change. Nothing at a pointer in `keep` changes."""
    notes: list[FieldError] = []
    coercer = _Coercer(FieldFinder(validator.graph), writes)
    # One coercion can uncover the next, as when JSON in a string holds "3" for an integer.
    for _ in range(_MAX_ROUNDS):
        candidates = (each for error in validator.raw_errors(arguments) for each in coercer.coercions(error))
        coercions = {each.path: each for each in candidates if pointer(each.path) not in keep}
        if not coercions:
            break
        arguments = _apply(arguments, coercions.values())
        notes += [FieldError(pointer(path), each.note) for path, each in coercions.items()]
        if validator.is_valid(arguments):
            break
    return arguments, notes


class _Coercer(NamedTuple):
    fields: FieldFinder
    writes: bool

    def coercions(self, error: ValidationError) -> list[_Coercion]:
        path, value = tuple(error.instance_path), error.instance
        if value is None:
            return [_Coercion(path, _LEFT_OUT, "null was read as leaving it out")] if _is_field(error) else []
        if coercions := self._no_value(error, path):
            return coercions
        if branches := alternatives(error):
            return self._union(branches) or [c for e in intended_branch(error) for c in self.coercions(e)]
        if error.kind.name not in ("type", "enum", "const"):
            return []
        if type(value) is int and _is_whole_id(value, self.fields.at(path)):
            return [_Coercion(path, str(value), f"the number {quote(value)} was read as {quote(str(value))}")]
        return _from_string(error, path) if isinstance(value, str) else []

    def _no_value(self, error: ValidationError, path: Path) -> list[_Coercion]:
        """Leave out a field that holds a placeholder, unless the placeholder could be meant."""
        value = error.instance
        is_placeholder = _is_placeholder(value) or value in ([], {})
        if not is_placeholder or error.kind.name not in _WRONG_KIND or not _is_field(error):
            return []
        field = self.fields.at(path)
        if not isinstance(value, str):
            could_be_meant = not field.types or not field.types.isdisjoint(("array", "object"))
        elif value == "null" and "null" in field.types:
            return [_Coercion(path, None, 'the string "null" was read as null')]
        else:
            could_be_meant = bool(value.strip()) and any(map(_is_placeholder, field.options))
        # `notify: "none"` must not become the default, "all".
        if could_be_meant or (self.writes and field.has_default):
            return []
        return [_Coercion(path, _LEFT_OUT, f"{quote(value)} was read as leaving it out")]

    def _union(self, branches: list[list[ValidationError]]) -> list[_Coercion]:
        """The fewest coercions that satisfy a whole branch, unless two branches read the value differently."""
        plans = [[self.coercions(error) for error in branch] for branch in branches]
        complete = [{c.path: c for coercions in plan for c in coercions} for plan in plans if all(plan)]
        fewest = min(map(len, complete), default=0)
        best = [plan for plan in complete if len(plan) == fewest]
        return list(best[0].values()) if best and all(plan == best[0] for plan in best) else []


def _is_field(error: ValidationError) -> bool:
    """Whether the error is about a declared field, rather than an array's item or a map's value."""
    path = error.instance_path
    return bool(path) and ("properties", str(path[-1])) in pairwise(map(str, error.evaluation_path))


def _is_placeholder(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() in _NO_VALUE


def _is_whole_id(number: int, field: Field) -> bool:
    """Whether the field wants this number as a string, with no sign that digits were lost on the way."""
    if field.types & {"integer", "number"} or any(type(each) in (int, float) for each in field.options):
        return False
    text = str(number)
    if "string" not in field.types and text not in field.options:
        return False
    # A JavaScript host rounds a long number, and then writes it in the fewest digits.
    may_be_rounded = abs(number) > _MAX_EXACT_DOUBLE and Decimal(repr(float(text))) == number
    return not may_be_rounded and len(text) >= field.padded_length


def _from_string(error: ValidationError, path: Path) -> list[_Coercion]:
    value, kind = str(error.instance), error.kind
    if kind.name == "type":
        parsed = _parse_literal(value)
        matches = [parsed] if _JSON_TYPES.get(type(parsed), set()).intersection(kind.value) else []
    else:
        matches = _matching_options(value, kind.value if kind.name == "enum" else [kind.value])
    if len(matches) != 1:
        return []
    shown = kind_of(matches[0]) if isinstance(matches[0], dict | list) else quote(matches[0])
    return [_Coercion(path, matches[0], f"the string {quote(value)} was read as {shown}")]


def _matching_options(text: str, options: list[Any]) -> list[Any]:
    lowered, parsed = text.lower(), _parse_literal(text)
    return [
        option
        for option in options
        if (isinstance(option, str) and option.lower() == lowered)
        or (parsed is not None and type(option) is type(parsed) and option == parsed)
    ]


def _parse_literal(text: str) -> Any:
    """The value that `text` spells exactly, or None."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not re.match(r"-?[0-9]|\s*[\[{]", text):
        return None
    try:
        value = _decode(text)
        check_depth(value, _MAX_DEPTH)
    except (ValueError, ArithmeticError, RecursionError, TooLarge):
        return None
    return None if "\\u" in text and unstorable_values(value) else value


_decode = json.JSONDecoder(
    object_pairs_hook=unique_keys, parse_float=parse_number, parse_constant=finite_number
).decode


def _apply(arguments: dict[str, Any], coercions: Iterable[_Coercion]) -> dict[str, Any]:
    """Apply the coercions to a copy. Only the containers on the way to one are copied."""
    copies: dict[Path, Any] = {(): dict(arguments)}
    for path, value, _ in coercions:
        parent = copies[()]
        for depth, key in enumerate(path[:-1], start=1):
            if path[:depth] not in copies:
                copies[path[:depth]] = parent[key] = copy(parent[key])
            parent = copies[path[:depth]]
        if value is _LEFT_OUT:
            del parent[path[-1]]
        else:
            parent[path[-1]] = value
    coerced: dict[str, Any] = copies[()]
    return coerced
