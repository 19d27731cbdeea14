"""Compares two texts word by word."""

import re
from difflib import SequenceMatcher

# Chinese has no spaces, so each character outside ASCII stands alone.
_PIECES = re.compile(r"[A-Za-z0-9_]+|.", re.DOTALL)
_MAX_PAIRS = 1_000_000


def word_diff(before: str, after: str) -> list[tuple[str, str]]:
    """Runs of text, each `same`, `removed` or `added`."""
    old, new = _PIECES.findall(before), _PIECES.findall(after)
    if len(old) * len(new) > _MAX_PAIRS:
        return [("removed", before), ("added", after)]
    runs = []
    for kind, old_from, old_to, new_from, new_to in SequenceMatcher(str.isspace, old, new).get_opcodes():
        removed, added = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        runs += [("same", added)] if kind == "equal" else [("removed", removed), ("added", added)]
    return [(kind, text) for kind, text in runs if text]
