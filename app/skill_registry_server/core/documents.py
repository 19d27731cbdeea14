"""Reads YAML or JSON from outside into plain JSON values, whatever content type it was sent with."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from skill_registry.exact_json import parse_number
from skill_registry.text import decode
from skill_registry_server.core.errors import FieldError, Invalid, pointer
from skill_registry_server.core.jsontext import check_depth, punctuation, too_deep, too_many_values
from skill_registry_server.core.messages import MAX_ERRORS, quote, summarise

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_MAY_ESCAPE_UNSTORABLE = re.compile(r"\\(?:0|x00|u0000|U00000000|u[dD][89a-fA-F])")
_STRING_OR_BRACE = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]')
_OPENS_AS_JSON = re.compile(r"\s*+[\[{]").match
_PYTHON_ADVICE = re.compile(r"use sys\.set_int_max_str_digits.*")


def load_document(
    content: bytes,
    max_depth: int,
    *,
    code: str = "invalid_manifest",
    exact: bool = False,
    max_values: float = math.inf,
) -> Any:
    """Parse JSON or YAML. An empty document is None. Raises Invalid with `code`, or TooLarge.

    Fractions become floats, on which source hashes depend. `exact` rounds none, and is for all but manifests.
    """
    try:
        text = decode(content)
        # Counted before they are built, since an empty object takes 25 times as much memory as text.
        if (
            len(text) > max_values
            and _OPENS_AS_JSON(text)
            and len(punctuation(text.encode(), b"[{,")) > max_values
        ):
            raise too_many_values(max_values)
        if (nul := text.find("\0")) >= 0:
            line = text.count("\n", 0, nul) + 1
            raise ValueError(f"line {line} holds a NUL character; remove it, and save the file as UTF-8")
        document = _parse(text, max_depth, max_values, parse_number if exact else finite_number)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        errors = [FieldError("", f"line {line} is not UTF-8 text; save the file as UTF-8")]
    except ValueError as error:
        errors = [FieldError("", _PYTHON_ADVICE.sub("put it in quotes", str(error)))]
    else:
        errors = unstorable_values(document) if _MAY_ESCAPE_UNSTORABLE.search(text) else []
    if errors:
        raise Invalid(summarise("The document cannot be read", errors), code=code, errors=errors)
    return document


def unstorable_values(document: Any) -> list[FieldError]:
    """Find what neither JSON nor the database can hold: NUL, half a surrogate pair, NaN and infinity."""
    return list(islice(_unstorable(document, ()), MAX_ERRORS))


def _unstorable(value: Any, path: tuple[str | int, ...]) -> Iterator[FieldError]:
    if isinstance(value, str):
        if match := _UNSTORABLE.search(value):
            what = "a NUL character" if match[0] == "\0" else "half of a surrogate pair"
            yield FieldError(pointer(path), f"holds {what} (U+{ord(match[0]):04X}); remove it")
    elif isinstance(value, dict):
        for key, child in value.items():
            if _UNSTORABLE.search(key):
                yield FieldError(pointer(path), f"the key {key[:60]!a} holds NUL or half of a surrogate pair")
            else:
                yield from _unstorable(child, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _unstorable(child, (*path, index))
    elif isinstance(value, float) and not math.isfinite(value):
        yield FieldError(pointer(path), "NaN and infinity are not JSON; write a finite number")


def _parse(text: str, max_depth: int, max_values: float, parse_float: Callable[[str], Any]) -> Any:
    try:
        document = json.JSONDecoder(
            object_pairs_hook=unique_keys, parse_float=parse_float, parse_constant=finite_number
        ).decode(text)
    except RecursionError:
        raise too_deep(max_depth) from None
    except json.JSONDecodeError as error:
        from skill_registry_server.core.yaml_reader import read_yaml  # Most processes only ever see JSON.

        if not re.match(r'\s*(?:\[\s*)*\{\s*"', text):
            return read_yaml(text, max_depth, max_values, parse_float)
        # YAML would accept much broken JSON, and read `"limit": 5 0` as text.
        raise ValueError(f"broken JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
    except _DuplicateKey as error:
        raise ValueError(_first_duplicate(text) or error) from None
    if text.count("{") + text.count("[") > max_depth:
        check_depth(document, max_depth)
    return document


class _DuplicateKey(ValueError):
    pass


def _first_duplicate(text: str) -> str | None:
    """Describe the first duplicate key with its line, which the decoder cannot give."""
    objects: list[set[str]] = []
    for token in _STRING_OR_BRACE.finditer(text):
        if token[0] == "{":
            objects.append(set())
        elif token[0] == "}":
            objects.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in objects[-1]:
                line = text.count("\n", 0, token.start()) + 1
                return f"line {line}: duplicate key {quote(key)}; keep one of them"
            objects[-1].add(key)
    return None


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise _DuplicateKey(f"duplicate key {quote(key)}; keep one of them")
    return mapping


def finite_number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:60]} is not a finite number; write one, or put it in quotes")
    return number
