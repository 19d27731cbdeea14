"""Splits English and Chinese text into terms and sentences."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import Stemmer

MAX_SENTENCES = 12

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_CJK_RUN = re.compile(f"[{_CJK}]+")
_WORD = re.compile(rf"[^\W\d_{_CJK}]+")
_IDENTIFIER = re.compile(r"(?<![a-z0-9])[a-z0-9]+(?:[_-][a-z0-9]+)+|(?<![a-z0-9])[a-z]+[0-9][a-z0-9]*")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ACCENT = re.compile("[\u0300-\u036f]")
_SENTENCE_END = re.compile(
    r"(?<=[.!?;])\s+|(?<=[。！？；])|\n|,(?= (?:and )?then )| (?=and then )|，(?=然后)"
)

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about above after again all also am an and any are as at be because been before being both but by
        can could d did do does doing don for from had has have having he her here him his how i if in into is
        it its just let like ll m me might more most much must my myself need no nor not now of on only or
        other our own please re s shall she should so some such t than that the their them then there these
        they this those through to too us ve very want was we were what when where which while who whom whose
        why will with would you your
        的 了 吗 呢 吧 啊 我 你 您 是 在 和 这 那 请 帮 想 要 一 个 有 我想 我要 我的 我们 你好 帮我 给我 请问
        请帮 想要 需要 一下 一个 一些 可以 能否 什么 怎么 么样 如何 这个 那个 是否 多少""",
    )
)
# With an English model nothing else keeps "look up a share price" from matching "look up an invoice".
_GENERIC = frozenset(["查询", "查看", "获取", "提供", "进行", "帮助", "使用", "信息"])


class Terms(NamedTuple):
    """`words` show that a text is on a subject. `hints` only sharpen the order: word pairs, and generic
    words and single characters of Chinese."""

    words: list[str]
    hints: list[str]


def terms(text: str) -> Terms:
    stems = [stem(word) for word in content_words(text)]
    words = [*stems, *(name.replace("-", "_") for name in _IDENTIFIER.findall(text.lower()))]
    hints = [f"{first} {second}" for first, second in pairwise(stems)]
    for run in _CJK_RUN.findall(text):
        pairs = [first + second for first, second in pairwise(run)] or [run]
        words += [pair for pair in pairs if pair not in STOP_WORDS and pair not in _GENERIC]
        hints += [pair for pair in pairs if pair in _GENERIC]
        hints += [character for character in run if character not in STOP_WORDS]
    return Terms(words, hints)


def content_words(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return [word for word in _WORD.findall(split_identifiers(text).lower()) if word not in STOP_WORDS]


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    # A stemmer is not thread-safe, and costs less to make than to lock.
    return str(Stemmer.Stemmer("english", 0).stemWord(word))


def split_identifiers(text: str) -> str:
    """Turn `getOrder` and `get_order` into two words."""
    return _CAMEL_HUMP.sub(" ", text).replace("_", " ")


def sentences(text: str) -> list[str]:
    """Split into the sentences that have terms; none if there is only one. The last takes any excess."""
    parts = [part.strip() for part in _SENTENCE_END.split(text)]
    if len(parts) > 1:
        parts = [part for part in parts if terms(part).words]
    if len(parts) > MAX_SENTENCES:
        parts[MAX_SENTENCES - 1 :] = [" ".join(parts[MAX_SENTENCES - 1 :])]
    return parts if len(parts) > 1 else []


def without_chinese(text: str) -> str:
    return _CJK_RUN.sub(" ", text)


def chinese_share(text: str) -> float:
    """The share of the words that are Chinese, at about two characters a word."""
    chinese = sum(map(len, _CJK_RUN.findall(text))) / 2
    return chinese and chinese / (chinese + len(_WORD.findall(text)))
