"""Masks a call for its approver, who must still see what it will do.

The caller chooses the values, so this masks less than the call log does. A secret's copies in other fields
stay, or naming the payee as the password would hide the payee. In free text it masks only single words.
"""

import re
from typing import Any

from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.sensitive import EVERYTHING, is_sensitive, marked_names
from skill_registry_server.masking.masker import (
    AUTH_SCHEME,
    MASK,
    can_be_secret,
    labelled_secrets,
    replace_spans,
)
from skill_registry_server.masking.secret_formats import SecretFormat, find_secrets
from skill_registry_server.validation.schema_graph import SchemaGraph

_ALWAYS_SECRET = {"password", "passphrase", "authorization", "cookie"}
"""Names that mean the same to every executor."""
_ONE_WORD = re.compile(r"[^\s;|&`()<>]+")
# Stops at anything that could start a command, a path or a host.
_OPAQUE = re.compile(
    rf"""(["']?{AUTH_SCHEME})""" + r"(?:[\w.~+=!#%^*-]|\$(?![({])|@(?![\w-]{1,63}\.))+", re.ASCII
)
_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{16,}")


class ApprovalMasker:
    def __init__(self, manifest: Manifest, also_marked: frozenset[str]) -> None:
        self._marked = marked_names(manifest) | also_marked
        self._declared = {
            name
            for schema in filter(None, (manifest.parameters, manifest.context))
            for _, node in SchemaGraph(schema).nodes
            for name in node.get("properties", {})
        }

    def mask(self, value: Any, name: str | None = None, is_secret: bool = False) -> Any:
        """Masks what the schema marks as a whole. Elsewhere it keeps keys and items, to show the structure."""
        if name is not None and self._marked & {name, EVERYTHING} and can_be_secret(value):
            return MASK
        if isinstance(value, dict):
            # Under a name such as `credentials`, any member may be the secret.
            is_secret = is_secret or self._is_secret_by_name(name, value)
            return {key: self.mask(inner, key, is_secret) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.mask(item, name, is_secret) for item in value]
        if not can_be_secret(value):
            return value
        if is_secret or self._is_secret_by_name(name, value):
            return MASK
        text = str(value)
        masked = replace_spans(text, find_secrets(text), _hide)
        masked = replace_spans(masked, list(labelled_secrets(masked, self._marked)), _hide)
        return value if masked == text else masked

    def _is_secret_by_name(self, name: str | None, value: Any) -> bool:
        """Whether the name marks a secret. An undeclared name masks one word at most; `tokens` may be a count."""
        if name is None or not is_sensitive(name, frozenset()):
            return False
        if not isinstance(value, str | dict):
            return not name.lower().endswith("tokens")
        if name in self._declared:
            return True
        return isinstance(value, str) and (name.lower() in _ALWAYS_SECRET or bool(_ONE_WORD.fullmatch(value)))


def _hide(secret: str, format: SecretFormat) -> str:
    if format is SecretFormat.PRIVATE_KEY:
        return _KEY_LINE.sub(MASK, secret)
    if format is SecretFormat.PASSWORD:
        word = _OPAQUE.match(secret)
        return word[1] + MASK + secret[word.end() :] if word else secret
    return f"{MASK}…{secret[-4:]}"
