"""Helpers for wording errors. Each bounds the length of its text, whatever was sent."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from difflib import get_close_matches
from itertools import islice
from typing import Any

from skill_registry_server.core.errors import FieldError

MAX_ERRORS = 100

_KINDS = {
    type(None): "null",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    Decimal: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
}


def clip(text: str, limit: int = 80) -> str:
    short = text if len(text) <= limit else text[:limit] + "…"
    return short.encode(errors="backslashreplace").decode().replace("\0", "\\0")


def quote(value: Any, limit: int = 80) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return clip(str(value) if isinstance(value, Decimal) else text, limit)


def kind_of(value: Any) -> str:
    return _KINDS.get(type(value), "another kind of value")


def comma_list(items: Collection[str], limit: int = 40) -> str:
    shown = ", ".join(map(clip, islice(items, limit)))
    return shown + (f" and {len(items) - limit} more" if len(items) > limit else "")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that `word` most likely misspells."""
    spellings = {name.lower(): name for name in islice(known, 300) if len(name) <= 80}
    matches = get_close_matches(word[:80].lower(), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def cap_errors(errors: Iterable[FieldError], limit: int = MAX_ERRORS) -> list[FieldError]:
    """Deduplicate and cap the errors. If some are left out, a last one says so."""
    kept: dict[FieldError, None] = {}
    for error in errors:
        if len(kept) == limit:
            return [*kept, FieldError("", "there are more errors; fix these first")]
        kept[FieldError(clip(error.pointer, 300), clip(error.detail, 2000))] = None
    return list(kept)


def summarise(headline: str, errors: Sequence[FieldError]) -> str:
    rest = f" (and {len(errors) - 3} more)" if len(errors) > 3 else ""
    return f"{headline}: " + " | ".join(map(str, errors[:3])) + rest


def prefix_errors(prefix: str, errors: Iterable[FieldError]) -> Iterator[FieldError]:
    """Prefix each error's pointer with `prefix`, the pointer of the part that was validated."""
    return (FieldError(prefix + error.pointer, error.detail) for error in errors)
