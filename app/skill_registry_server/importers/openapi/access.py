"""Where an operation is served, and how a secret is sent to it."""

from typing import Any
from urllib.parse import urljoin, urlsplit

from skill_registry_server.importers.references import resolved
from skill_registry_server.importers.result import CannotImport
from skill_registry_server.manifest.executors.http import PLACEHOLDER


def server_url(servers: list[Any], document_url: str | None) -> str:
    server: dict[str, Any] = servers[0] if servers else {"url": "/"}
    defaults = {name: each.get("default") for name, each in (server.get("variables") or {}).items()}

    def fill(name: str) -> str:
        if defaults.get(name) is None:
            raise CannotImport(f"Its server's variable {{{name}}} has no default. Give --base-url.")
        return str(defaults[name])

    url = urljoin(document_url or "", PLACEHOLDER.sub(lambda match: fill(match[1]), server["url"]))
    if urlsplit(url).scheme not in ("http", "https"):
        raise CannotImport("The document gives no full http address for its server. Give --base-url.")
    return url


def auth_for(
    document: dict[str, Any], operation: dict[str, Any], secret: str | None, warnings: list[str]
) -> dict[str, str] | None:
    """Uses the first of the operation's ways to sign in that one secret can meet."""
    ways = operation.get("security", document.get("security"))
    if ways is None:
        return {"secret": secret} if secret else None
    if not secret or not any(ways):
        if ways and all(ways):
            warnings.append("The API asks for credentials. Store a secret, and import again with --secret.")
        return None
    schemes = document.get("components", {}).get("securitySchemes", {})
    for way in ways:
        if len(way) == 1 and (sent := _sent_as(resolved(document, schemes.get(next(iter(way)))))):
            return {"secret": secret, **sent}
    if not all(ways):
        return None
    wanted = " or ".join(" and ".join(way) for way in ways)
    raise CannotImport(f"It needs {wanted}, but a secret is sent as one bearer token, header or basic auth.")


def _sent_as(scheme: dict[str, Any]) -> dict[str, str] | None:
    kind, http_scheme = scheme.get("type"), str(scheme.get("scheme")).lower()
    if kind in ("oauth2", "openIdConnect"):
        return {"scheme": "bearer"}
    if kind == "http" and http_scheme in ("bearer", "basic"):
        return {"scheme": http_scheme}
    if kind == "apiKey" and scheme.get("in") == "header":
        return {"scheme": "header", "header": scheme["name"]}
    return None
