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


class _Coercion(NamedTuple):
    path: Path
    value: Any  # None leaves the field out.
    note: str


def coerce(
    validator: Validator, arguments: dict[str, Any], keep: Collection[str] = ()
) -> tuple[dict[str, Any], list[FieldError]]:
    """Return the coerced arguments, and a note on each change. Nothing at a pointer in `keep` changes."""
    notes: list[FieldError] = []
    # One coercion can uncover the next, as when JSON in a string holds "3" for an integer.
    for _ in range(_MAX_ROUNDS):
        candidates = (each for error in validator.raw_errors(arguments) for each in _coercions(error))
        coercions = {each.path: each for each in candidates if pointer(each.path) not in keep}
        if not coercions:
            break
        arguments = _apply(arguments, coercions.values())
        notes += [FieldError(pointer(path), each.note) for path, each in coercions.items()]
        if validator.is_valid(arguments):
            break
    return arguments, notes


def _coercions(error: ValidationError) -> list[_Coercion]:
    path, value, kind = tuple(error.instance_path), error.instance, error.kind
    if value is None:
        is_field = path and ("properties", str(path[-1])) in pairwise(map(str, error.evaluation_path))
        return [_Coercion(path, None, "null was read as leaving it out")] if is_field else []
    if branches := alternatives(error):
        return _union_coercions(branches) or [c for e in intended_branch(error) for c in _coercions(e)]
    if not isinstance(value, str) or kind.name not in ("type", "enum", "const"):
        return []
    if kind.name == "type":
        parsed = _parse_literal(value)
        matches = [parsed] if _JSON_TYPES.get(type(parsed), set()).intersection(kind.value) else []
    else:
        matches = _matching_options(value, kind.value if kind.name == "enum" else [kind.value])
    if len(matches) != 1:
        return []
    shown = kind_of(matches[0]) if isinstance(matches[0], dict | list) else quote(matches[0])
    return [_Coercion(path, matches[0], f"the string {quote(value)} was read as {shown}")]


def _union_coercions(branches: list[list[ValidationError]]) -> list[_Coercion]:
    """The fewest coercions that satisfy a whole branch, unless two branches would read the value differently."""
    plans = [[_coercions(error) for error in branch] for branch in branches]
    complete = [{c.path: c for coercions in plan for c in coercions} for plan in plans if all(plan)]
    fewest = min(map(len, complete), default=0)
    best = [plan for plan in complete if len(plan) == fewest]
    return list(best[0].values()) if best and all(plan == best[0] for plan in best) else []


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
        if value is None:
            del parent[path[-1]]
        else:
            parent[path[-1]] = value
    coerced: dict[str, Any] = copies[()]
    return coerced
