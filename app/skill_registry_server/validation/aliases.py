"""Other names for parameters, such as `filter[id]`, whose own names a provider refuses."""

import hashlib
import re
from collections.abc import Iterable

_ACCEPTED = re.compile(r"[a-zA-Z0-9_.-]{1,64}")  # by Anthropic


def aliases(names: Iterable[str]) -> dict[str, str]:
    """An alias for each name that needs one. It ends in a digest, so that it is no other argument's name."""
    return {name: _alias(name) for name in names if not _ACCEPTED.fullmatch(name)}


def _alias(name: str) -> str:
    stem = "_".join(re.findall(r"[a-zA-Z0-9]+", name))[:56] or "field"
    return f"{stem}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"
