"""Which fields hold secrets: those that a schema marks, and those named like passwords and tokens."""

import re
from functools import lru_cache

from app.manifest.fields import Schema
from app.manifest.model import Manifest
from app.manifest.schema_graph import ANY_ITEM, ANY_MEMBER, POSSIBLY, SchemaGraph

EVERYTHING = "*"
"""Stands among the marked names when a whole schema is marked."""

_ANYWHERE = ("passw", "passphrase", "passcode", "secret", "token", "credential", "authorization", "cookie")
_CHINESE = ("密码", "口令", "密钥", "令牌")
_WORDS = ("pwd", "pin", "otp", "cvv", "cvc", "ssn", "jwt")
_SECRET_NAME = re.compile(
    "|".join((*_ANYWHERE, *_CHINESE))
    + rf"|(?:^|_)(?:{'|'.join(_WORDS)})(?:$|_)|(?:api|access|private|signing)_?key|card_?number"
)
_ABOUT_TOKENS = re.compile(
    r"(?:max|min|num|total|prompt|completion|input|output)_(?:\w+_)?tokens$|tokens?_(?:count|limit|type|used)$"
    r"|tokeniz|secretar"
)
_HINTS = tuple(hint.encode() for hint in ("pass", *_ANYWHERE[3:], *_WORDS, "key", "card", "bearer"))
_CHINESE_HINTS = tuple(hint.encode() for hint in _CHINESE)
_SAME_SECRET = POSSIBLY | ANY_ITEM | ANY_MEMBER


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W+", "_", name).lower()
    return bool(_SECRET_NAME.search(_ABOUT_TOKENS.sub("", words)))


def is_sensitive(name: str, marked: frozenset[str]) -> bool:
    return name in marked or EVERYTHING in marked or _is_secret_name(name[-200:])


def may_name_a_secret(text: bytes) -> bool:
    """A quick look at JSON text, which spares most calls a walk through their values."""
    lower = text.lower()
    for hint in _HINTS if lower.isascii() else _HINTS + _CHINESE_HINTS:  # noqa: SIM110 (any() is slower)
        if lower.find(hint) >= 0:
            return True
    return False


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
