"""Masks the secrets of a call before it is recorded, wherever they were echoed."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from skill_registry_server.manifest.sensitive import (
    EVERYTHING,
    is_sensitive,
    may_name_a_secret,
    secret_members,
)
from skill_registry_server.masking.secret_formats import (
    SecretFormat,
    SecretSpan,
    find_secrets,
    has_secret_format,
    url_passwords,
)

MASK = "[masked]"
_MIN_SEARCH_LENGTH = 4
_MAX_KNOWN_SECRETS = 200
_CLIPPED_LENGTH = 79
"""What is left of a long value that an error quotes."""
_MAX_RESPELT_LENGTH = 64 * 1024
"""No record has room for more of a secret."""
AUTH_SCHEME = r"(?i:bearer |basic |token |apikey )?"
# A short lower-case word after `bearer` is prose.
_BEARER = re.compile(r"(?<=(?i:bearer ))(?![a-z]{1,15}+(?![\w~+/=-]|\.\w))[\w.~+/=-]{8,}")
_MAY_BE_LABELLED = re.compile(r"[:=：]|(?i:earer )")
_LABEL = re.compile(r"""(?<![\w-])([\w-]{2,64})\\?["']?\s? *+(?:=>|[:=：])\s? *+""")
_LABELLED_VALUE = re.compile(rf""""(?:\\.|[^"\\])*"?|'[^']*'?|{AUTH_SCHEME}[^\s,;&]+""")
_NEXT_COOKIE = re.compile(r"""; ?[\w.-]{1,64}+=([^\s,;"']+)""")
_CREDENTIAL = re.compile(rf"{AUTH_SCHEME}(?=\S*\d)\S{{8,}}").fullmatch
_ESCAPE = re.compile(rb"\\(?:[\\bfnrt]|u00..)")


def may_hold_secret(encoded: bytes) -> bool:
    """A quick check of JSON text. If it is false, masking by name and by format would change nothing."""
    # The `n` of an escaped line break must not count as part of the next word.
    unescaped = _ESCAPE.sub(b" ", encoded) if encoded.find(b"\\") >= 0 else encoded
    return may_name_a_secret(unescaped) or has_secret_format(unescaped)


def mask_text(
    text: str, marked: frozenset[str] = frozenset(), known: Sequence[str] = (), *, by_label: bool = True
) -> str:
    """Mask the known secrets, and those that a label or their format gives away."""
    if len(known) > _MAX_KNOWN_SECRETS:
        # Searching for each secret in each string would take quadratic time.
        return MASK
    spans = [*(labelled_secrets(text, marked) if by_label else ()), *_occurrences(text, known)]
    if has_secret_format(text.encode(errors="replace")):
        spans += find_secrets(text)
    return replace_spans(text, spans, lambda *_: MASK) if spans else text


def _occurrences(text: str, secrets: Sequence[str]) -> Iterator[SecretSpan]:
    for secret in secrets:
        end = 0
        while (start := text.find(secret, end)) >= 0:
            end = start + len(secret)
            yield SecretSpan(start, end, SecretFormat.PASSWORD)


def labelled_secrets(text: str, marked: frozenset[str]) -> Iterator[SecretSpan]:
    """Find `password=…` and its like, in a URL, a message, or JSON inside a string."""
    if not _MAY_BE_LABELLED.search(text):
        return
    position = 0
    for label in _LABEL.finditer(text):
        is_pointer = text[label.start() - 1 : label.start()] == "/" and label[0].endswith(": ")
        # A label may itself have been taken for a value, as in `auth: password: …`.
        if label.end() < position or is_pointer or not is_sensitive(label[1], marked):
            continue
        if value := _LABELLED_VALUE.match(text, label.end()):
            yield SecretSpan(*value.span(), SecretFormat.PASSWORD)
            position = value.end()
            while label[1].lower() == "cookie" and (cookie := _NEXT_COOKIE.match(text, position)):
                yield SecretSpan(*cookie.span(1), SecretFormat.PASSWORD)
                position = cookie.end()
    for token in _BEARER.finditer(text):
        yield SecretSpan(*token.span(), SecretFormat.PASSWORD)


def replace_spans(text: str, spans: list[SecretSpan], hide: Callable[[str, SecretFormat], str]) -> str:
    """Replace each span with what `hide` returns. Of two that overlap, the later starts where the earlier ends."""
    parts, position = [], 0
    for start, end, format in sorted(spans, key=lambda span: (span.start, -span.end)):
        if end > position:
            parts += [text[position:start], hide(text[max(start, position) : end], format)]
            position = end
    return "".join(parts) + text[position:]


@dataclass(slots=True)
class Secrets:
    """The values to hide. A composite shares one with its steps, since values flow between them."""

    store_payloads: bool = True
    values: set[str] = field(default_factory=set)
    """Each secret, in every form that a message may quote it."""

    def collect(self, value: Any, marked: frozenset[str]) -> None:
        for secret in _secrets_in(value, marked, EVERYTHING in marked):
            escaped = json.dumps(secret[:_MAX_RESPELT_LENGTH], ensure_ascii=False)[1:-1]
            quoted = quote(secret[:_MAX_RESPELT_LENGTH], "", errors="replace")
            self.values |= {secret, escaped, escaped[:_CLIPPED_LENGTH], quoted}
            if len(self.values) > 10 * _MAX_KNOWN_SECRETS:
                return


class Masker:
    """Masks one call's data and messages. `marked` are the field names that the manifest marks sensitive."""

    def __init__(self, secrets: Secrets, marked: frozenset[str]) -> None:
        self._values, self._marked = secrets.values, marked
        self._all = list(secrets.values)
        self._searchable = [value for value in self._all if len(value) >= _MIN_SEARCH_LENGTH]

    def data(self, value: Any) -> Any:
        if isinstance(value, dict):
            secret = secret_members(value, self._marked)
            return {
                _mask_key(name): MASK if name in secret and can_be_secret(inner) else self.data(inner)
                for name, inner in value.items()
            }
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if not can_be_secret(value):
            return value
        text = str(value)
        if text in self._values:
            return MASK
        if isinstance(value, str):
            return mask_text(text, self._marked, self._searchable)
        return MASK if has_secret_format(text.encode()) else value

    def rejection(self, value: Any, is_secret: bool = False) -> Any:
        """Mask an executor's error for the caller. What it says of a secret field, such as "too short", stays."""
        if isinstance(value, dict):
            secret = secret_members(value, self._marked)
            return {name: self.rejection(inner, name in secret) for name, inner in value.items()}
        if isinstance(value, list):
            return [self.rejection(item, is_secret) for item in value]
        if not isinstance(value, str):
            return value
        if is_secret and _CREDENTIAL(value):
            return MASK
        return mask_text(value, known=self._searchable, by_label=False)

    def message(self, text: str) -> str:
        """Mask a message. Short secrets are masked too, at the price of some innocent characters."""
        return mask_text(text, self._marked, self._all)


def _mask_key(name: str) -> str:
    return name if name.isalpha() and name.islower() else mask_text(name)


def can_be_secret(value: Any) -> bool:
    return not (value is None or value == "" or isinstance(value, bool))


def _secrets_in(value: Any, marked: frozenset[str], is_secret: bool) -> Iterator[str]:
    if isinstance(value, dict):
        secret = secret_members(value, marked)
        for name, inner in value.items():
            yield from _secrets_in(inner, marked, is_secret or name in secret)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets_in(item, marked, is_secret)
    elif is_secret and can_be_secret(value):
        yield str(value)
    elif isinstance(value, str) and "@" in value:
        yield from url_passwords(value)
