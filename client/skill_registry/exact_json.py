"""JSON that rounds no number. A number that a float would change is a `Decimal`; any other is an int or a float."""

import json
import os
from decimal import Decimal, InvalidOperation
from typing import Any, AnyStr

MAX_DIGITS = 1000
"""Bounds the digits and the exponent of a decimal, and so the cost of comparing it."""
_MARK = os.urandom(16).hex()
_OPENING, _CLOSING = f'"<{_MARK}', f'{_MARK}>"'


def parse_number(text: str) -> float | Decimal:
    """Reads a number that has a fraction or an exponent. Raises ValueError beyond `MAX_DIGITS`."""
    rounded = float(text)
    if (shortest := repr(rounded)) == text:
        return rounded
    try:
        exact = Decimal(text)
        if exact == Decimal(shortest):
            return rounded
        if abs(exact.adjusted()) <= MAX_DIGITS and len(exact.as_tuple().digits) <= MAX_DIGITS:
            return exact
    except InvalidOperation:
        pass
    raise ValueError(f"a number has more than {MAX_DIGITS} digits, or an exponent beyond {MAX_DIGITS}")


def loads(text: str | bytes) -> Any:
    return json.loads(text, parse_float=parse_number)


def dumps(value: Any, **options: Any) -> str:
    """`json.dumps`, which also writes a Decimal as a number."""
    return unmark_decimals(json.dumps(value, default=_mark, **options))


def encode(value: Any) -> bytes:
    """Encode a request's body. Raises ValueError for NaN, an infinity or half a surrogate pair."""
    return dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode()


def sendable(value: Any) -> Any:
    """Return the value unchanged. Raises ValueError if a request cannot carry it."""
    encode(value)
    return value


def mark_decimals(value: Any, kind: type[Decimal] = Decimal) -> Any:
    """Replaces decimals with marked strings, for a serializer that cannot write them as numbers.

    Pass its output to `unmark_decimals`. The mark is random, so no other string can pass for one.
    """
    if isinstance(value, dict):
        return {key: mark_decimals(item, kind) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mark_decimals(item, kind) for item in value]
    return _mark(value) if isinstance(value, kind) else value


def unmark_decimals(text: AnyStr) -> AnyStr:
    """Turns the marked strings in JSON text into numbers."""
    if isinstance(text, bytes):
        return text.replace(_OPENING.encode(), b"").replace(_CLOSING.encode(), b"")
    return text.replace(_OPENING, "").replace(_CLOSING, "")


def _mark(number: object) -> str:
    if not isinstance(number, Decimal):
        raise TypeError(f"Object of type {type(number).__name__} is not JSON serializable")
    if not number.is_finite():
        raise ValueError(f"{number} is not a JSON number")
    return f"<{_MARK}{number}{_MARK}>"
