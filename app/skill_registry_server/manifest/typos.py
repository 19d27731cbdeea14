"""Tells a typo fix from a rewording."""

import re
from collections import Counter
from itertools import compress, count
from operator import ne

MAX_TYPO_EDITS = 4
MAX_CHINESE_EDITS = 2
# What changes a sentence's meaning in few characters: numbers, comparisons and negations.
_SIGNIFICANT = re.compile(
    r"\d+|[<>≤≥]|[二两三四五六七八九十百千万不没无非别勿未]"
    r"|\b(?:no|non|never|(?:do|does|did|is|are|was|has|have|ca|wo|must|should)nt)\b|not\b"
)
_IDEOGRAPH = re.compile(r"[\u3400-\u9fff]")
_WORD = re.compile(r"[^\W\u3400-\u9fff]+")


def is_typo(old: str, new: str) -> bool:
    old, new = (" ".join(re.sub("['’]", "", text.casefold()).split()) for text in (old, new))
    if _SIGNIFICANT.findall(old) != _SIGNIFICANT.findall(new):
        return False
    # Two ideographs in a row are a word.
    is_chinese = _IDEOGRAPH.findall(old) != _IDEOGRAPH.findall(new)
    edits = min(MAX_CHINESE_EDITS if is_chinese else MAX_TYPO_EDITS, max(1, len(old) // 4))
    return _within_edits(old, new, edits, apart=is_chinese) and not _swaps_a_word(old, new)


def _swaps_a_word(old: str, new: str) -> bool:
    """Whether a word was replaced, as "max" by "min", rather than split, joined, doubled or left out."""
    before, after = (Counter(_WORD.findall(text)) for text in (old, new))
    removed, added = before - after, after - before
    return removed.total() == added.total() and not all(any(_misspells(a, b) for b in added) for a in removed)


def _misspells(one: str, other: str) -> bool:
    """Whether words are one edit apart, or two if long and with the same initial (not include/exclude)."""
    is_long = max(len(one), len(other)) > 5
    return _within_edits(one, other, 2 if is_long and one[0] == other[0] else 1)


def _within_edits(old: str, new: str, edits: int, *, apart: bool = False) -> bool:
    """Whether so many insertions, deletions, replacements and swaps can turn one text into the other.

    With `apart`, no edit may directly follow another.
    """
    if old == new:
        return True
    if not edits or abs(len(old) - len(new)) > edits:
        return False
    first_difference = next(compress(count(), map(ne, old, new)), min(len(old), len(new)))
    old, new = old[first_difference:], new[first_difference:]
    skips = [(1, 1), (1, 0), (0, 1)]  # a replacement, a deletion and an insertion
    if old[:2] == new[:2][::-1]:
        skips.append((2, 2))
    rests = ((old[left:], new[right:]) for left, right in skips)
    return any(_within_edits(a, b, edits - 1, apart=apart) for a, b in rests if not apart or a[:1] == b[:1])
