"""Which fields hold secrets: those that a schema marks, and those named like passwords and tokens."""

import re
from functools import lru_cache

from app.manifest.fields import Schema
from app.manifest.model import Manifest
from app.manifest.schema_graph import ANY_ITEM, ANY_MEMBER, POSSIBLY, SchemaGraph

EVERYTHING = "*"
"""Stands among the marked names when a whole schema is marked."""

_PASSWORDS = ("passw", "passphrase", "passcode")
_ANYWHERE = ("secret", "token", "credential", "authorization", "cookie")
_CHINESE = ("密码", "口令", "密钥", "令牌")
_WORDS = ("pwd", "pin", "otp", "cvv", "cvc", "ssn", "jwt")
_SECRET_NAME = re.compile(
    "|".join((*_PASSWORDS, *_ANYWHERE, *_CHINESE))
    + rf"|(?:^|_)(?:{'|'.join(_WORDS)})(?:$|_)|(?:api|access|private|signing)_?key|card_?number"
)
_ABOUT_TOKENS = re.compile(
    r"(?:max|min|num|total|prompt|completion|input|output)_(?:\w+_)?tokens$|tokens?_(?:count|limit|type|used)$"
    r"|tokeniz|secretar"
)
_UP_TO_ITS_VALUE = r"""[^":=]{0,200}?["'\\]{0,2}\s?(?=:|=|：)"""
# One pattern for each: a search that starts with fixed text is many times faster than one for any of them.
_HINTS, _CHINESE_HINTS = (
    {hint.encode(): re.compile((hint + _UP_TO_ITS_VALUE).encode()) for hint in hints}
    for hints in (("pass", *_ANYWHERE, *_WORDS, "key", "card"), _CHINESE)
)
_SAME_SECRET = POSSIBLY | ANY_ITEM | ANY_MEMBER


def _sounds_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W+", "_", name).lower().rstrip("_")
    return bool(_SECRET_NAME.search(_ABOUT_TOKENS.sub("", words)))


_is_secret_name = lru_cache(maxsize=4096)(_sounds_secret)


def is_sensitive(name: str, marked: frozenset[str]) -> bool:
    return name in marked or EVERYTHING in marked or _is_secret_name(name[-200:])


def may_name_a_secret(text: bytes) -> bool:
    """A quick look at JSON text, which spares most calls a walk through their values."""
    lower = text.lower()
    for hint, label in (_HINTS if lower.isascii() else _HINTS | _CHINESE_HINTS).items():
        if lower.find(hint) >= 0:
            spans = (found.span() for found in label.finditer(lower))
            names = {
                text[max(0, start - 12) : start].rpartition(b'"')[2] + text[start:end] for start, end in spans
            }
            if any(_sounds_secret(name.decode(errors="ignore")) for name in names):
                return True
    return lower.find(b"bearer ") >= 0


def marked_names(manifest: Manifest) -> frozenset[str]:
    """A name that is marked in one place counts as sensitive wherever it occurs in the skill's calls."""
    names = set()
    for schema in filter(None, (manifest.parameters, manifest.output, manifest.context)):
        graph = SchemaGraph(schema)
        if not any(is_marked(node) for _, node in graph.nodes):
            continue
        fields = [field for _, node in graph.nodes for field in node.get("properties", {}).items()]
        for name, field in [(EVERYTHING, graph.root), *fields]:
            if isinstance(field, dict) and any(map(is_marked, graph.applying(field, _SAME_SECRET))):
                names.add(name)
    return frozenset(names)


def is_marked(node: Schema) -> bool:
    marks = (node.get("sensitive"), node.get("x-sensitive"), node.get("writeOnly"))
    return True in marks or node.get("format") == "password"
