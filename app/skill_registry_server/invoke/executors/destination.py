"""Where a skill's calls go, and the secret that goes with them."""

import base64
import json
import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus, unquote_plus, urlencode

from skill_registry_server.catalog.directory import Directory
from skill_registry_server.core import jsontext
from skill_registry_server.invoke.content import Block, base64_of
from skill_registry_server.invoke.errors import not_set_up
from skill_registry_server.manifest.executors.base import ExecutorAuth, RemoteExecutor
from skill_registry_server.outbound.policy import host_matches
from skill_registry_server.outbound.signing import HOST_SECRET, signature_headers

_HIDDEN = "[secret]"
_MIN_SECRET_IN_FILE = 8
"""A shorter secret would match by chance, and spoil the file."""
_LEFT_UNESCAPED = ("", "/", "=", "/=", "/:@!$'()*,;?", "/:@!$'()*,;?=")
_HOST_AUTH = ExecutorAuth(secret=HOST_SECRET, scheme="signature")


class Destination(NamedTuple):
    url: str
    auth: ExecutorAuth | None = None
    secret: str = ""

    def with_key(self, url: str) -> str:
        """The address to send to. Only that may hold a key in its query: never store or show it."""
        if not (self.auth and self.auth.name):
            return url
        base, _, query = url.partition("#")[0].partition("?")
        # A polling address may echo the parameter, or an argument may have set it.
        kept = [pair for pair in query.split("&") if unquote_plus(pair.partition("=")[0]) != self.auth.name]
        key = urlencode({self.auth.name: self.secret}, quote_via=quote)
        return f"{base}?{'&'.join(filter(None, [*kept, key]))}"

    def credentials(self, message_id: str, at: datetime, body: bytes) -> dict[str, str]:
        """The headers that carry the secret."""
        if self.auth is None:
            return {}
        match self.auth.scheme:
            case "bearer":
                return {"Authorization": f"Bearer {self.secret}"}
            case "basic":
                return {"Authorization": f"Basic {_base64(self.secret)}"}
            case "header":
                return {self.auth.header or "": self.secret}
            case "query":
                return {}
            case "signature":
                return signature_headers(self.secret, message_id, at, body)

    def redact(self, value: Any) -> Any:
        """Removes the secret from a reply, since an executor may echo its request."""
        if self.auth is None:
            return value
        text = jsontext.encode(value)
        echoed = [form for form, in_json in _spellings(self.secret, self.auth.scheme) if in_json in text]
        return _replace_secrets(value, echoed) if echoed else value

    def redact_file(self, body: bytes) -> bytes:
        for form, _ in _spellings(self.secret, self.auth.scheme) if self.auth else ():
            if len(form) >= _MIN_SECRET_IN_FILE:
                body = body.replace(form.encode(), _HIDDEN.encode())
        return body

    def redact_block(self, block: Block) -> Block:
        """Redacts a block's text, and its file as bytes, so that the base64 stays valid."""
        if self.auth is None or not (encoded := base64_of(block)):
            return dict(self.redact(block))
        with suppress(ValueError):
            encoded = base64.b64encode(self.redact_file(base64.b64decode(encoded + "=="))).decode()
        if block["type"] != "resource":
            return {**self.redact(block | {"data": ""}), "data": encoded}
        redacted = self.redact(block | {"resource": block["resource"] | {"blob": ""}})
        return {**redacted, "resource": redacted["resource"] | {"blob": encoded}}


def _base64(secret: str) -> str:
    return base64.b64encode(secret.encode()).decode()


@lru_cache(maxsize=1024)
def _spellings(secret: str, scheme: str) -> list[tuple[str, bytes]]:
    """The ways an echo may spell a secret: plainly, in a URL, in quoted JSON, or read as Latin-1."""
    parts = [secret, _base64(secret)]
    if scheme == "basic" and len(password := secret.partition(":")[2]) >= 4:
        parts.append(password)
    forms = set()
    for part in parts:
        escaped = json.dumps(part)[1:-1]
        forms |= {part, escaped, escaped.replace("/", "\\/"), part.encode().decode("latin-1")}
        forms |= _in_urls(part)
    return [(form, jsontext.encode(form)[1:-1]) for form in sorted(forms, key=len, reverse=True)]


def _in_urls(text: str) -> set[str]:
    """Servers differ in what they escape and in the case of escapes, and may put one address inside another."""
    once = {escape(text, safe=safe) for escape in (quote, quote_plus) for safe in _LEFT_UNESCAPED}
    forms = once | {quote(form, safe=safe) for form in once for safe in ("", "/")}
    return forms | {re.sub("%(25)?[0-9A-F]{2}", lambda escape: escape[0].lower(), form) for form in forms}


def _replace_secrets(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {
            _replace_secrets(key, secrets): _replace_secrets(item, secrets) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_replace_secrets(item, secrets) for item in value]
    if not isinstance(value, str):
        return _HIDDEN if str(value) in secrets else value
    for secret in secrets:
        value = value.replace(secret, _HIDDEN)
    return value


def _address(directory: Directory, executor: RemoteExecutor, team: str) -> str:
    if executor.url:
        return executor.url
    service = directory.services.get(executor.service or "")
    if service is None or team not in service.teams:
        raise not_set_up(f"ops have not bound the service {executor.service} for the team {team}")
    return service.url + (executor.path or "")


def find_destination(directory: Directory, executor: RemoteExecutor, team: str) -> Destination:
    url = _address(directory, executor, team)
    if executor.auth is None:
        return Destination(url)
    secret = directory.secrets.get(team, {}).get(executor.auth.secret)
    if secret is None:
        raise not_set_up(f"the team {team} has no secret {executor.auth.secret}")
    if not host_matches(url, secret.hosts):
        raise not_set_up(f"the secret {executor.auth.secret} may not be sent to this executor's host")
    return Destination(url, executor.auth, secret.value)


def signed_for_host(directory: Directory, to: Destination, team: str) -> Destination:
    """Signs with the secret that `skill-registry host` stored, so that hosted code needs no `auth`."""
    secret = directory.secrets.get(team, {}).get(HOST_SECRET)
    if to.auth or secret is None or not host_matches(to.url, secret.hosts):
        return to
    return Destination(to.url, _HOST_AUTH, secret.value)
