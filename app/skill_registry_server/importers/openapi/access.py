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
    """The executor's `auth`, from the first of the operation's security requirements that one secret meets."""
    security = operation.get("security", document.get("security"))
    if security is None:
        return {"secret": secret} if secret else None
    if not secret or not any(security):
        if security and all(security):
            warnings.append("The API asks for credentials. Store a secret, and import again with --secret.")
        return None
    schemes = document.get("components", {}).get("securitySchemes", {})
    for option in security:
        if len(option) == 1 and (auth := _auth_scheme(resolved(document, schemes.get(next(iter(option)))))):
            return {"secret": secret, **auth}
    if not all(security):
        return None
    needed = " or ".join(" and ".join(option) for option in security)
    raise CannotImport(f"It needs {needed}, but a secret is sent as one bearer token, header or basic auth.")


def _auth_scheme(scheme: dict[str, Any]) -> dict[str, str] | None:
    kind, http_scheme = scheme.get("type"), str(scheme.get("scheme")).lower()
    if kind in ("oauth2", "openIdConnect"):
        return {"scheme": "bearer"}
    if kind == "http" and http_scheme in ("bearer", "basic"):
        return {"scheme": http_scheme}
    if kind == "apiKey" and scheme.get("in") == "header":
        return {"scheme": "header", "header": scheme["name"]}
    return None
