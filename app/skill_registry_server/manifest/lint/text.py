"""Splits English and Chinese text into comparable pieces."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

MAX_PER_CODE = 10
# How many triggers, examples or exclusions are read.
MAX_ITEMS = 200
# Prose is judged by its opening, which is also what a model weighs.
OPENING = 4000
_SENTENCE_END = re.compile(r"[.!?;]\s|[。！？；\n]")
HAN = "\u3400-\u9fff"
_WORDS = re.compile(r"[^\W_\u3400-\u9fff]+")
_HAN_RUNS = re.compile(f"[{HAN}]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_FUNCTION_WORDS = frozenset(
    """a an the of to for in on at by with from about and or but if when whether that this these those it
    its is are was were be been has have had do does did can could would should will not no i me my we our
    you your they their them what which who how please s t use user users customer customers ask asks
    want wants need needs like only just""".split()  # noqa: SIM905
)
_HAN_FUNCTION_WORDS = re.compile(
    "用户|客户|帮我|一下|一张|一个|想要|需要|询问|使用|要求|请求|希望|打算|如果|只是|[的了吗呢吧我你想请要时]"
)


def capped(items: Iterable[T]) -> Iterator[T]:
    """As many as are reported, and one to show that there are more."""
    return islice(items, MAX_PER_CODE + 1)


def has_han(text: str) -> bool:
    return _HAN_RUNS.search(text) is not None


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text[:OPENING])


def words(text: str) -> list[str]:
    """The lower-case words of text or of an identifier in any style, without Chinese."""
    return _WORDS.findall(_CAMEL_HUMP.sub(" ", text).lower())


def stem(word: str) -> str:
    """A crude stem, which is the same for `cancels`, `cancelled` and `cancel`."""
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word)[:6]


def terms(text: str) -> set[str]:
    """What text is about: the stems of its content words, and its Chinese bigrams."""
    result = {stem(word) for word in set(words(text)) - _FUNCTION_WORDS}
    for run in _HAN_RUNS.findall(_HAN_FUNCTION_WORDS.sub(" ", text)):
        result.update(run[start : start + 2] for start in range(len(run) - 1))
    return result


def excerpt(text: str, limit: int = 60) -> str:
    """The start of the text, in quotes and safe to print."""
    text = " ".join(text[: 2 * limit].split())
    shown = "".join(letter if letter.isprintable() else "?" for letter in text[:limit])
    return f'"{shown}…"' if len(text) > limit else f'"{shown}"'
