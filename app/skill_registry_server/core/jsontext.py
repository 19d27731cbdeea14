"""The one JSON codec and digest. It rounds nothing: a number that a float would change is a Decimal."""

import hashlib
import re
from collections.abc import Callable
from decimal import Context, Decimal
from typing import Any

import msgspec

from skill_registry.exact_json import MAX_DIGITS, parse_number
from skill_registry_server.core.errors import TooLarge

_ALL_DIGITS = Context(prec=MAX_DIGITS)
_LARGEST_FLOAT_EXPONENT = 308

encode = msgspec.json.Encoder(decimal_format="number").encode
_decode_float = msgspec.json.Decoder(float).decode


def _number(text: str) -> float | Decimal:
    """`parse_number`, with shortcuts: a float holds any 15 digits, and whatever it prints as."""
    if len(text) <= 16 and "e" not in text and "E" not in text:
        return float(text)
    try:
        number = _decode_float(text)
    except msgspec.ValidationError:
        return parse_number(text)
    return number if encode(number) == text.encode() else parse_number(text)


def decoder(type: Any = Any) -> Callable[[bytes | bytearray | memoryview | str], Any]:
    return msgspec.json.Decoder(type, float_hook=_number).decode


decode = decoder()


def _shortest_decimal(number: Decimal) -> int | msgspec.Raw:
    number = number.normalize(_ALL_DIGITS)
    is_whole = number.adjusted() <= _LARGEST_FLOAT_EXPONENT and number == int(number)
    return int(number) if is_whole else msgspec.Raw(str(number).encode())


def _shortest_number(text: str) -> int | float | Decimal:
    number = _number(text)
    return int(number) if isinstance(number, float) and number.is_integer() else number


_encode_sorted = msgspec.json.Encoder(order="sorted", decimal_format=_shortest_decimal).encode
_decode_whole_floats = msgspec.json.Decoder(float_hook=_shortest_number).decode
# Two patterns, since each can then scan for its first character.
_ends_in_zero = re.compile(rb"\.0(?:[,\]}]|$)").search
_has_exponent = re.compile(rb"e[+0-9][0-9]{1,3}(?:[,\]}]|$)").search


def dumps(value: Any) -> str:
    return encode(value).decode()


def canonical(value: Any) -> bytes:
    """Bytes that are equal for equal JSON values: keys are sorted, and 1.0 is 1."""
    text = _encode_sorted(value)
    return encode(_decode_whole_floats(text)) if _ends_in_zero(text) or _has_exponent(text) else text


def digest(value: Any) -> str:
    return digest_bytes(canonical(value))


def digest_bytes(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def parse(text: bytes, max_depth: int) -> Any:
    """Parse untrusted JSON. Raises ValueError if it is broken, and TooLarge if it nests too deep."""
    try:
        value = decode(text.removeprefix(b"\xef\xbb\xbf"))
    except RecursionError:
        raise too_deep(max_depth) from None
    if text.count(b"{") + text.count(b"[") > max_depth:
        check_depth(value, max_depth)
    return value


def check_depth(value: Any, max_depth: int) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(max_depth):
        if not level:
            return
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    if level:
        raise too_deep(max_depth)


def too_deep(max_depth: int) -> TooLarge:
    return TooLarge(f"The document nests more than {max_depth} levels deep. Flatten it.")
