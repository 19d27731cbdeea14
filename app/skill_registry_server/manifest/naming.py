"""Makes legal ids from names that follow other rules."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

MAX_ID_LENGTH = 64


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
    digest = hashlib.sha256(original.encode(errors="replace")).hexdigest()[:6]
    return separator.join(filter(None, [name[: length - len(digest) - 1].rstrip("_-"), digest]))


def callable_ids(prefix: str, names: Mapping[str, str]) -> dict[str, str]:
    """A distinct id for each name, by the key that identifies it upstream. The order does not matter."""
    ids = {key: _prefixed(prefix, snake_case(name)) for key, name in names.items()}
    uses = Counter(ids.values())

    def is_usable(key: str) -> bool:
        name = names[key]
        return uses[ids[key]] == 1 and len(ids[key]) <= MAX_ID_LENGTH and name.isascii() and bool(slug(name))

    return {key: each if is_usable(key) else with_digest(each, key) for key, each in ids.items()}


def _prefixed(prefix: str, name: str) -> str:
    whole = name if name.startswith(f"{prefix}_") else f"{prefix}_{name}".strip("_")
    return whole if whole[:1].isalpha() else f"skill_{whole}".rstrip("_")
