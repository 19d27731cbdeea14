"""A schema's regular expressions, matched in bounded time. Python's own `re` never sees them."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jsonschema_rs

ENGINE = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)
MAX_RESCANNED_LENGTH = 2048

_SMALL = jsonschema_rs.FancyRegexOptions(size_limit=256 * 1024)
_LOOKS_AROUND_OR_BACK = re.compile(r"\(\?<?[=!]|\\[1-9k]")
_OPENING_LOOKAHEADS = re.compile(r"\^(?:\(\?[=!](?:[^()\\|]|\\[^1-9k])*\))+(?=[^|]*$)")


@lru_cache(maxsize=1024)
def matcher(pattern: str) -> Callable[[Any], bool]:
    """Compile the pattern. Raises ValueError if it is broken, or too large once compiled."""
    return jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=ENGINE).is_valid


@lru_cache(maxsize=1024)
def compiles(pattern: str, *, small: bool = False) -> bool:
    """Whether the pattern is valid, and with `small`, within a size that is quick to compile."""
    try:
        jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=_SMALL if small else ENGINE)
    except ValueError:
        return False
    return True


def rescans(pattern: str) -> bool:
    """Whether a match may read the text again at every position, which the engine's limit does not count."""
    opening = _OPENING_LOOKAHEADS.match(pattern)
    return bool(_LOOKS_AROUND_OR_BACK.search(pattern, opening.end() if opening else 0))


class GuardedPattern:
    """Replaces the `pattern` keyword, to limit the length of text that a rescanning pattern is tried on."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]) -> None:
        self._pattern, self._matches, self._rescans = value, matcher(value), rescans(value)

    def validate(self, instance: Any) -> None:
        if self._rescans and isinstance(instance, str) and len(instance) > MAX_RESCANNED_LENGTH:
            raise ValueError(f"must have at most {MAX_RESCANNED_LENGTH} characters to be checked")
        if not self._matches(instance):
            raise ValueError(f"must match the pattern {self._pattern}")
