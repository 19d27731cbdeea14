"""Estimates what text costs a model, and cuts it into pages. Pure."""

import re
import string
from collections.abc import Iterator

_KINDS = {
    b"q": b"jkqvwz",  # Rare in words, and so a sign of random text.
    b"a": string.ascii_lowercase.encode(),
    b"A": string.ascii_uppercase.encode(),
    b"0": string.digits.encode(),
    b" ": b" ",
    b"n": b"\n",
    b"3": bytes(range(0xE0, 0xF0)),  # The first of a character's three bytes, as in Chinese.
    b"4": bytes(range(0xF0, 0x100)),
    b"+": bytes(range(0x80, 0xC0)),
}
_TO_KIND = b"".join(
    next((kind for kind, members in _KINDS.items() if byte in members), b".") for byte in range(256)
)
# A change of kind starts a new token, which is what makes ids, hashes and base64 dense.
_TOKENS = {b"a": 0.21, b"q": 1, b"A": 0.55, b"0": 0.5, b" ": 0.15, b"n": 1, b".": 0.5, b"3": 1.4, b"4": 3}
_TOKENS |= {b"aA": 0.85, b"a0": 0.85, b"A0": 0.85, b" 0": 1, b".0": 1}
_PIECES_PER_PAGE = 64


def count_tokens(text: str) -> float:
    """An estimate from the kinds of character, since tokenizers differ. It never exceeds the size in bytes."""
    kinds = text.encode().translate(_TO_KIND)
    return sum(kinds.count(kind) * tokens for kind, tokens in _TOKENS.items())


def paginate(text: str, tokens: float, first: float | None = None) -> Iterator[str]:
    """Pages of at most `tokens` each, or `first` for the first, which end at a comma or line where they can."""
    size = int(tokens // _PIECES_PER_PAGE) + 1
    start, room = 0, first or tokens
    for piece in re.finditer(rf"(?s).{{0,{size}}}[,\n]|.{{1,{size}}}", text):
        cost = count_tokens(piece[0])
        if cost > room and piece.start() > start:
            yield text[start : piece.start()]
            start, room = piece.start(), tokens
        room -= cost
    yield text[start:]


def clip_tokens(text: str, tokens: float) -> str:
    head = next(paginate(text, tokens))
    return head if head == text else f"{head}…"
