"""The registry's own address, and how a client without a token finds its sign-in provider."""

from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Scope

from skill_registry_server.web.requests import registry_of

METADATA_PATH = "/.well-known/oauth-protected-resource"


def site_url(request: Request) -> str:
    return (registry_of(request).settings.public_url or str(request.base_url)).rstrip("/")


def point_to_metadata(scope: Scope, response_start: Message) -> None:
    """Add the address of the resource metadata to a 401 from any adapter (RFC 9728)."""
    resource = "/mcp" if scope["path"].startswith("/mcp") else ""
    request = Request(scope)
    url = quote(site_url(request) + METADATA_PATH + resource, safe=":/[]%")
    # It tells a client to refresh its token (RFC 6750).
    error = ', error="invalid_token"' if "authorization" in request.headers else ""
    MutableHeaders(scope=response_start)["WWW-Authenticate"] = f'Bearer resource_metadata="{url}"{error}'
