"""Makes legal ids from names that follow other rules."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping

MAX_ID_LENGTH = 64
# Providers allow a tool's name 64 characters, and hosts put a prefix such as `mcp__skills__` before it.
MAX_DERIVED_ID_LENGTH = 48
_DIGEST_LENGTH = 6

FindImported = Callable[[str], Collection[tuple[str, str]]]
"""Takes a prefix. Returns the upstream key and the id of each skill that has been imported under it."""


def slug(name: str, separator: str = "_") -> str:
    """The name's ASCII letters and digits, in lower case. May be empty."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return separator.join(re.findall(r"[a-z0-9]+", letters.lower()))


def snake_case(name: str) -> str:
    """`getPetByID` gives `get_pet_by_id`."""
    return slug(re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", "_", name))


def shorten(name: str, length: int, separator: str = "_") -> str:
    return name if len(name) <= length else with_digest(name, name, length, separator)


def with_digest(name: str, original: str, length: int = MAX_ID_LENGTH, separator: str = "_") -> str:
    """Cut the name to fit, and append a stable digest of `original` to tell it from others."""
    digest = hashlib.sha256(original.encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]
    return separator.join(filter(None, [name[: length - len(digest) - 1].rstrip("_-"), digest]))


def callable_ids(
    prefix: str, names: Mapping[str, str], find_imported: FindImported | None = None
) -> dict[str, str]:
    """A distinct id for each name, by the key that identifies it upstream. The order does not matter.

    A skill that was imported before keeps its id, even if that is too long or a new name clashes with it.
    """
    ids = {key: _prefixed(prefix, snake_case(name)) for key, name in names.items()}
    uses = Counter(ids.values())
    imported = find_imported(prefix) if find_imported else ()

    def choose(key: str, whole: str) -> str:
        short = with_digest(_abridged(prefix, whole), key, MAX_DERIVED_ID_LENGTH)
        if kept := [each for each in (whole, with_digest(whole, key), short) if (key, each) in imported]:
            return kept[0]
        is_plain = names[key].isascii() and bool(slug(names[key]))
        return whole if is_plain and uses[whole] == 1 and len(whole) <= MAX_DERIVED_ID_LENGTH else short

    return {key: choose(key, whole) for key, whole in ids.items()}


def _abridged(prefix: str, whole: str) -> str:
    """Makes room for a digest by dropping the longest words, but not the prefix, the first or the last."""
    end = whole.find(prefix) + len(prefix)
    *words, last = whole[end:].split("_")
    excess = len(whole) + 1 + _DIGEST_LENGTH - MAX_DERIVED_ID_LENGTH
    for word in sorted([each for each in words if each][1:], key=len, reverse=True):
        if excess > 0:
            words.remove(word)
            excess -= len(word) + 1
    return whole[:end] + "_".join([*words, last])


def _prefixed(prefix: str, name: str) -> str:
    whole = name if name.startswith(f"{prefix}_") else f"{prefix}_{name}".strip("_")
    return whole if whole[:1].isalpha() else f"skill_{whole}".rstrip("_")
