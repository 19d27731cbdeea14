"""Takes secrets out of a call before it is recorded, wherever they were echoed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from app.manifest.sensitive import EVERYTHING, is_sensitive

MASK = "[masked]"
_SHORTEST_SOUGHT = 4
_MOST_SOUGHT = 200
_CLIPPED_LENGTH = 79
"""What is left of a long value that a fault quotes."""
_BEARER = re.compile(r"(?i)(?<=bearer )[\w.~+/=-]{8,}")
_MAY_BE_LABELLED = re.compile(r"[:=：]|(?i:earer )")
_LABEL = re.compile(r"""(?<![\w-])([\w-]{2,64})\\?["']?\s?[:=：]\s?""")
_LABELLED_VALUE = re.compile(r""""(?:\\.|[^"\\])*"?|'[^']*'?|(?:Bearer |Basic )?[^\s,;&]+""")


@dataclass(slots=True)
class Secrets:
    """The values to hide. A composite shares one with its steps, since values flow between them."""

    store_payloads: bool = True
    values: set[str] = field(default_factory=set)
    """Each in every form that a message may give it."""

    def collect(self, value: Any, marked: frozenset[str]) -> None:
        for secret in _secrets_in(value, marked, EVERYTHING in marked):
            escaped = json.dumps(secret, ensure_ascii=False)[1:-1]
            self.values |= {secret, escaped, escaped[:_CLIPPED_LENGTH], quote(secret, "", errors="replace")}
            if len(self.values) > 10 * _MOST_SOUGHT:
                return


class Masker:
    def __init__(self, secrets: Secrets, marked: frozenset[str]) -> None:
        self._values, self._marked = secrets.values, marked
        self._longest_first = sorted(secrets.values, key=len, reverse=True)
        self._sought = [value for value in self._longest_first if len(value) >= _SHORTEST_SOUGHT]

    def data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                name: MASK if is_sensitive(name, self._marked) and _can_be_secret(inner) else self.data(inner)
                for name, inner in value.items()
            }
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if _can_be_secret(value) and str(value) in self._values:
            return MASK
        return self._without_labelled(self._without(value, self._sought)) if isinstance(value, str) else value

    def message(self, text: str) -> str:
        """Short secrets go too, at the price of some innocent characters."""
        return self._without_labelled(self._without(text, self._longest_first))

    def _without(self, text: str, secrets: list[str]) -> str:
        if len(secrets) > _MOST_SOUGHT:
            # Seeking each secret in each string would take quadratic time.
            return MASK
        # Stands in for the mask, in which a later secret could be found. No valid text holds a lone surrogate.
        for secret in secrets:
            text = text.replace(secret, "\ud800")
        return text.replace("\ud800", MASK)

    def _without_labelled(self, text: str) -> str:
        """For `password=…` and its like, in a URL, a message, or JSON inside a string."""
        if not _MAY_BE_LABELLED.search(text):
            return text
        kept, position = [], 0
        for label in _LABEL.finditer(text):
            is_pointer = text[label.start() - 1 : label.start()] == "/" and label[0].endswith(": ")
            if label.start() < position or is_pointer or not is_sensitive(label[1], self._marked):
                continue
            if value := _LABELLED_VALUE.match(text, label.end()):
                kept += [text[position : label.end()], MASK]
                position = value.end()
        return _BEARER.sub(MASK, "".join(kept) + text[position:])


def _can_be_secret(value: Any) -> bool:
    return not (value is None or value == "" or isinstance(value, bool))


def _secrets_in(value: Any, marked: frozenset[str], is_secret: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _secrets_in(inner, marked, is_secret or is_sensitive(name, marked))
    elif isinstance(value, list):
        for item in value:
            yield from _secrets_in(item, marked, is_secret)
    elif is_secret and _can_be_secret(value):
        yield str(value)
