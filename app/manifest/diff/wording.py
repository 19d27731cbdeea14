"""Tells a mended typo from a rewording."""

import re
from itertools import compress, count
from operator import ne

from app.manifest.diff.changes import Change, Step

MAX_TYPO_EDITS = 4
# What turns a sentence's meaning in few characters: numbers and negations.
_WEIGHTY = re.compile(r"\d+|\b(?:no|never)\b|\b(?:non|un|dis)|not\b|n['’]t\b|[不没无非别勿未]")
_IDEOGRAPH = re.compile(r"[\u3400-\u9fff]")


def reworded(path: str, old: str | None, new: str | None, subject: str = "") -> Change:
    subject = subject or f"`{path}`"
    if old and new and is_typo(old, new):
        step, message = Step.PATCH, f"{subject} has a typo mended."
    else:
        step, message = (
            Step.MINOR,
            f"{subject} was {'reworded' if old and new else 'added' if new else 'removed'}.",
        )
    return Change(step=step, path=path, message=message, before=old, after=new)


def is_typo(old: str, new: str) -> bool:
    old, new = (" ".join(text.casefold().split()) for text in (old, new))
    # Two ideographs are a word.
    edits = 1 if _IDEOGRAPH.findall(old) != _IDEOGRAPH.findall(new) else MAX_TYPO_EDITS
    return _WEIGHTY.findall(old) == _WEIGHTY.findall(new) and _within(old, new, min(edits, len(old) // 4))


def _within(old: str, new: str, edits: int) -> bool:
    """Whether so many insertions, deletions, replacements and swaps can turn one text into the other."""
    if old == new:
        return True
    if not edits or abs(len(old) - len(new)) > edits:
        return False
    start = next(compress(count(), map(ne, old, new)), min(len(old), len(new)))
    old, new = old[start:], new[start:]
    skips = [(1, 1), (1, 0), (0, 1)] + [(2, 2)] * (old[:2] == new[:2][::-1])
    return any(_within(old[left:], new[right:], edits - 1) for left, right in skips)
