"""The one JSON codec and digest. It rounds nothing: a number that a float would change is a Decimal."""

import hashlib
import re
from collections.abc import Callable
from decimal import Context, Decimal
from functools import cache
from typing import Any

import msgspec

from skill_registry.exact_json import MAX_DIGITS, parse_number
from skill_registry_server.core.errors import TooLarge

_ALL_DIGITS = Context(prec=MAX_DIGITS)
_LARGEST_FLOAT_EXPONENT = 308
_PART_BYTES = 256 * 1024
_SQUARE = bytes.maketrans(b"{}", b"[]")
_BACKSLASH = ord("\\")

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
_decode_raw = msgspec.json.Decoder(msgspec.Raw).decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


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
_split_at_zero_fractions = re.compile(rb"\.0(?=[,\]}]|$)").split
_has_exponent = re.compile(rb"e[+0-9][0-9]{1,3}(?:[,\]}]|$)").search


def dumps(value: Any) -> str:
    return encode(value).decode()


def canonical(value: Any) -> bytes:
    """Bytes that are equal for equal JSON values: keys are sorted, and 1.0 is 1."""
    text = _encode_sorted(value)
    if _has_exponent(text):
        return encode(_decode_whole_floats(text))
    if len(parts := _split_at_zero_fractions(text)) == 1:
        return text
    if any(part.endswith(b"-0") or _without_escapes(part).count(b'"') % 2 for part in parts):
        # One of them ends a negative zero, or is inside a string.
        return encode(_decode_whole_floats(text))
    return b"".join(parts)


def digest(value: Any) -> str:
    return digest_bytes(canonical(value))


def digest_bytes(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def parse(text: bytes, max_depth: int) -> Any:
    """Parse untrusted JSON. Raises ValueError if it is broken, and TooLarge if it nests too deep."""
    text = text.removeprefix(b"\xef\xbb\xbf")
    try:
        value = decode(text) if len(text) <= _PART_BYTES else _decode_in_parts(_decode_raw(text))
    except RecursionError:
        raise too_deep(max_depth) from None
    if len(text) > 2 * max_depth:
        brackets = punctuation(text, b"[]{}").translate(_SQUARE)
        for _ in range(max_depth):
            # Each pass removes the innermost level.
            if not (brackets := brackets.replace(b"[]", b"")):
                return value
        raise too_deep(max_depth)
    return value


def _decode_in_parts(raw: msgspec.Raw, levels: int = 8) -> Any:
    """Decode a large value member by member, since no other thread runs during one call to the decoder."""
    if len(raw) > _PART_BYTES and levels:
        if memoryview(raw)[0] == ord("{"):
            return {name: _decode_in_parts(each, levels - 1) for name, each in _decode_members(raw).items()}
        if memoryview(raw)[0] == ord("["):
            items: list[Any] = _decode_items(raw)
            for index, item in enumerate(items):
                items[index] = _decode_in_parts(item, levels - 1)
            return items
    return decode(memoryview(raw))


def punctuation(text: bytes, wanted: bytes) -> bytes:
    """The `wanted` characters of JSON text that are outside its strings."""
    found, start, in_string = [], 0, 0
    while part := text[start : start + _PART_BYTES]:
        part = _without_escapes(part)
        start += _PART_BYTES + part.endswith(b"\\")
        pieces = part.translate(None, _all_but(wanted + b'"')).replace(b'""', b"").split(b'"')
        found.append(b"".join(pieces[in_string::2]))
        in_string = (in_string + len(pieces) - 1) % 2
    return b"".join(found)


def _without_escapes(text: bytes) -> bytes:
    """Remove escaped backslashes and quotes, so that each quote that is left opens or closes a string."""
    return text.replace(b"\\\\", b"").replace(b'\\"', b"") if _BACKSLASH in text else text


@cache
def _all_but(kept: bytes) -> bytes:
    return bytes(range(256)).translate(None, kept)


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


def too_many_values(max_values: float) -> TooLarge:
    return TooLarge(f"The document has more than {max_values} values. Send it in several parts.")


def too_deep(max_depth: int) -> TooLarge:
    return TooLarge(f"The document nests more than {max_depth} levels deep. Flatten it.")
