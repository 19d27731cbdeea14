"""Which fields hold secrets: those that a schema marks, and those named like passwords and tokens."""

import re
from functools import lru_cache
from typing import Any

from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.traits import Trait
from skill_registry_server.validation.aliases import aliases
from skill_registry_server.validation.schema_graph import ANY_ITEM, ANY_MEMBER, POSSIBLY, Schema, SchemaGraph

EVERYTHING = "*"
"""A wildcard among the marked names, for when a whole schema is marked."""

_PASSWORDS = ("passw", "passphrase", "passcode")
_ANYWHERE = ("secret", "token", "credential", "authorization", "cookie", "mnemonic")
_CHINESE = ("密码", "口令", "密钥", "令牌", "私钥", "验证码")
_WORDS = ("pw", "pwd", "pin", "otp", "totp", "cvv", "cvv2", "cvc", "ssn", "jwt", "creds", "bearer")
_KEY_KINDS = (
    "ssh|rsa|gpg|pgp|tls|ssl|aes|enc|kms|hmac|priv|master|crypto|cipher|shared|session|auth|app|client|consumer|account"
    "|service|subscription|licen[cs]e|deploy|recovery|webhook|admin|aws|openai|anthropic|stripe"
)
_SECRET_NAME = re.compile(
    "|".join((*_PASSWORDS, *_ANYWHERE, *_CHINESE))
    + rf"|(?:^|_)(?:{'|'.join(_WORDS)})(?:$|_)"
    + rf"|(?:api|access|private|signing|(?:en|de)cryption|(?:^|_)(?:{_KEY_KINDS}))_?key(?!word|board)"
    + r"|(?:^|_)(?:o?auth(?:_?(?:code|header|string|data|value))?)$"
    + r"|(?:^|_)(?<!boarding_)(?:db|user|admin|root|smtp|new|old)?pass(?:_?(?:\d|new|old|confirm))?$"
    + r"|^session$|sess(?:ion)?_?(?:uu)?ids?$"
    + r"|(?:card|(?:^|_)cc)_?(?:number|num$|no$)"
    + r"|(?:security|recovery|backup|access)_?codes?$|(?:seed|recovery)_?phrase"
)
_ABOUT_TOKENS = re.compile(
    r"(?:max|min|num|total|prompt|completion|input|output)_(?:\w+_)?tokens$"
    r"|tokens?_(?:count|limit|type|used|amount|symbol|price|balance)$|tokeniz|secretar"
)
_UP_TO_ITS_VALUE = r"""[^":=]{0,203}+["'\\]{0,2}\s?(?=[:=])"""
_MAX_NAMES_CHECKED = 200
# Every secret name holds one of these. A search for fixed text is many times faster than one for any of several.
_HINTS, _CHINESE_HINTS = (
    {hint: re.compile((hint + _UP_TO_ITS_VALUE).encode()) for hint in hints.split()}
    for hints in (
        "pass secret token cred auth cookie mnemonic pw cc pin otp cvv cvc ssn jwt bearer key card sess"
        " security recovery backup seed",
        " ".join(_CHINESE),
    )
)
_LAST_WORD = re.compile(r"""(?<![\w-])[\w-]+(?=["'\\\s]*$)""")
_PAIR_NAME = re.compile(r"[\w.-]{1,200}")
_PAIR_NAME_IN_JSON = re.compile(rf'"(?:name|key)":"({_PAIR_NAME.pattern})"', re.IGNORECASE)
_SAME_SECRET = POSSIBLY | ANY_ITEM | ANY_MEMBER


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|\W+", "_", name).lower().strip("_")
    return bool(_SECRET_NAME.search(_ABOUT_TOKENS.sub("", words)))


@lru_cache(maxsize=4096)
def _ends_in_secret_name(encoded: bytes) -> bool:
    """Whether the text, or its last word, is a secret's name."""
    text = encoded.decode(errors="ignore")
    return any(map(_is_secret_name, [text, *_LAST_WORD.findall(text)]))


def is_sensitive(name: str, marked: frozenset[str]) -> bool:
    return name in marked or EVERYTHING in marked or _is_secret_name(name[-200:])


def secret_members(value: dict[str, Any], marked: frozenset[str]) -> set[str]:
    """The names of an object's secret members, including `value` in a pair such as `{name: API_KEY, value: …}`."""
    names = {name for name in value if is_sensitive(name, marked)}
    if "value" not in value and "Value" not in value:
        return names
    labels = [inner for name, inner in value.items() if name.lower() in ("name", "key")]
    if any(
        isinstance(each, str) and _PAIR_NAME.fullmatch(each) and is_sensitive(each, marked) for each in labels
    ):
        names |= {"value", "Value"}
    return names


def may_name_a_secret(text: bytes) -> bool:
    """A fast pre-check on JSON text. False means that its values need not be searched for secrets."""
    text = text if text.isascii() else text.replace("：".encode(), b":")
    lower = text.lower()
    # `in` costs less on a string than on bytes.
    decoded = lower.decode()
    hints = _HINTS if decoded.isascii() else _HINTS | _CHINESE_HINTS
    names = set()
    for hint in [hint for hint in hints if hint in decoded]:
        for start, end in map(re.Match.span, hints[hint].finditer(lower)):
            names.add(text[max(0, start - 24) : start].rpartition(b'"')[2] + text[start:end])
    if '"value":' in decoded:
        names.update(map(str.encode, _PAIR_NAME_IN_JSON.findall(text.decode())))
    return "bearer " in decoded or len(names) > _MAX_NAMES_CHECKED or any(map(_ends_in_secret_name, names))


def marked_names(manifest: Manifest) -> frozenset[str]:
    """The field names that the schemas mark. Each is sensitive wherever it occurs in the skill's calls."""
    names = set()
    renamed: dict[str, str] = {}
    for schema in filter(None, (getattr(manifest, name) for name in Manifest.fields_with(Trait.SCHEMA))):
        graph = SchemaGraph(schema)
        fields = [field for _, node in graph.nodes for field in node.get("properties", {}).items()]
        renamed |= aliases(name for name, _ in fields)
        if not any(is_marked(node) for _, node in graph.nodes):
            continue
        for name, field in [(EVERYTHING, graph.root), *fields]:
            if isinstance(field, dict) and any(map(is_marked, graph.reachable(field, _SAME_SECRET))):
                names.add(name)
    # A refused call is recorded as it was sent.
    marked = frozenset(names)
    return marked | {alias for name, alias in renamed.items() if is_sensitive(name, marked)}


def is_marked(node: Schema) -> bool:
    """Whether a subschema is marked sensitive. Any truthy value counts, such as `yes` or a list of names."""
    marks = (node.get("sensitive"), node.get("x-sensitive"), node.get("writeOnly"))
    return any(marks) or node.get("format") == "password"
