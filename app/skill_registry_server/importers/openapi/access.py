"""Where an operation is served, and how a secret is sent to it."""

import re
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from skill_registry_server.core.errors import Invalid
from skill_registry_server.importers.openapi.inputs import OperationInput
from skill_registry_server.importers.references import Documents
from skill_registry_server.importers.result import CannotImport
from skill_registry_server.manifest.executors.http import PLACEHOLDER

_BEARER = {"scheme": "bearer"}
_SENT_AS = {
    "bearer": "a bearer token",
    "basic": "basic auth, so it must be USER:PASSWORD",
    "header": "the whole value of the header {header}",
    "query": "the query parameter {name}",
}


def server_url(servers: list[Any], document_url: str | None) -> str:
    server: dict[str, Any] = servers[0] if servers else {"url": "/"}
    defaults = {name: each.get("default") for name, each in (server.get("variables") or {}).items()}

    def fill(name: str) -> str:
        if defaults.get(name) is None:
            raise CannotImport(f"Its server's variable {{{name}}} has no default. Give --base-url.")
        return str(defaults[name])

    url = urljoin(document_url or "", PLACEHOLDER.sub(lambda match: fill(match[1]), server["url"]))
    if urlsplit(url).scheme not in ("http", "https"):
        path = f", ending in {url}" if url.startswith("/") and url != "/" else ""
        raise CannotImport(f"The document gives no full http address for its server. Give --base-url{path}.")
    return url


class Credentials(NamedTuple):
    auth: dict[str, str]
    """The executor's `auth`."""
    explanation: str

    def replaces(self, each: OperationInput) -> bool:
        """Whether this input is the credential over again, which a model neither has nor needs."""
        about = each.description or (each.schema.get("description") if isinstance(each.schema, dict) else "")
        is_token = (
            each.name == "token"
            and each.place != "path"
            and bool(re.match(r"auth\w* token", str(about), re.I))
        )
        is_header = (each.place, each.name.lower()) == ("header", self.auth.get("header", "").lower())
        return is_token or is_header or (each.place, each.name) == ("query", self.auth.get("name"))


class Security:
    """The document's security schemes, and the one that the user chose, if any."""

    def __init__(self, documents: Documents, secret: str | None, chosen: str | None) -> None:
        self._documents, self._secret, self._chosen = documents, secret, chosen
        declared = documents.resolved(documents.root.get("components")).get("securitySchemes")
        schemes = documents.resolved(declared or documents.root.get("securityDefinitions")) if secret else {}
        self._schemes = {name: documents.resolved(each) for name, each in schemes.items()}
        self._usable = {name: auth for name, each in self._schemes.items() if (auth := _auth_scheme(each))}
        if chosen and chosen not in self._usable:
            problem = "cannot carry a secret" if chosen in self._schemes else "is not in the document"
            choices = f"Choose from {', '.join(self._usable)}." if self._usable else "It has none that can."
            raise Invalid(f"The security scheme {chosen} {problem}. {choices}")

    def credentials(self, operation: dict[str, Any], warnings: list[str]) -> Credentials | None:
        """How to send the secret: by the chosen scheme, or the first requirement that one secret meets."""
        security = self._documents.follow(operation.get("security", self._documents.root.get("security")))
        if not self._secret:
            in_header = any(
                str(each.get("name")).lower() == "authorization" for each in operation["parameters"]
            )
            if in_header or (security and all(security)):
                warnings.append(
                    "The API asks for credentials. Store a secret, and import again with --secret."
                )
            return None
        if security is None:
            names = list(self._usable)
            if not self._chosen and (not names or _BEARER in self._usable.values()):
                explanation = (
                    "Where the document names no security scheme, --secret is sent as a bearer token."
                )
                return Credentials({"secret": self._secret}, explanation)
        else:
            names = [
                name for option in security if len(option) == 1 for name in option if name in self._usable
            ]
        if self._chosen:
            # Whoever chooses a scheme knows the API, which may not need all that its document lists with it.
            if security is None or any(self._chosen in option for option in security):
                return self._by(self._chosen, [])
        elif names:
            # A key in the query comes last, since servers log addresses.
            names.sort(key=lambda name: self._usable[name]["scheme"] == "query")
            return self._by(names[0], [name for name in dict.fromkeys(names) if name != names[0]])
        if not (security and all(security)):
            return None
        needed = " or ".join(" and ".join(option) for option in security)
        if self._chosen:
            raise CannotImport(f"It needs {needed}, not {self._chosen}.")
        raise CannotImport(f"It needs {needed}, but a call has one secret, in a header or the query.")

    def _by(self, name: str, others: list[str]) -> Credentials:
        auth = self._usable[name]
        explanation = (
            f"--secret is sent by the security scheme {name}, as {_SENT_AS[auth['scheme']].format_map(auth)}."
        )
        if auth["scheme"] == "header" and (
            about := self._documents.text(self._schemes[name].get("description"))
        ):
            explanation += f" The document says: {' '.join(about.split())[:200].rstrip('.')}."
        if others:
            explanation += f" With --security-scheme, choose {' or '.join(others)} instead."
        return Credentials({"secret": self._secret or "", **auth}, explanation)


def _auth_scheme(scheme: dict[str, Any]) -> dict[str, str] | None:
    kind, http_scheme = scheme.get("type"), str(scheme.get("scheme")).lower()
    if kind in ("oauth2", "openIdConnect"):
        return _BEARER
    if kind == "basic" or (kind == "http" and http_scheme in ("bearer", "basic")):
        return {"scheme": "basic" if kind == "basic" else http_scheme}
    match scheme:
        case {"type": "apiKey", "in": "header", "name": str(name)}:
            return {"scheme": "header", "header": name}
        case {"type": "apiKey", "in": "query", "name": str(name)}:
            return {"scheme": "query", "name": name}
    return None
