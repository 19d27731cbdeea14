"""The routes of each adapter, and how a row of its table is sent."""

import json
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from fastapi.routing import iter_route_contexts

from skill_registry_server.api.application import rest_api
from skill_registry_server.console.application import routes as console_routes
from skill_registry_server.mcp.server import build_server
from tests.support.console import Console

_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@dataclass
class Outcome:
    status: int
    text: str


class Rest:
    @staticmethod
    def routes():
        return _listed(iter_route_contexts(rest_api().routes))

    def __init__(self, client):
        self._client = client

    def send(self, method, address, body):
        content = {"content": body} if isinstance(body, bytes) else {"json": body}
        response = self._client.request(method, address, **content)
        if address.startswith("/v1/batch") and response.is_success:
            return Outcome(response.json()["results"][0]["status"], response.text)
        if "that you may use yourself" in response.text:
            # To a download link, a skill that is not granted is an invalid field, like one that does not exist.
            return Outcome(404, response.text)
        return Outcome(response.status_code, response.text)


class Pages:
    @staticmethod
    def routes():
        return [("GET", "/console/static/{path:path}"), *_listed(console_routes())]

    def __init__(self, client):
        """Whoever may not sign in is left with the token in a header."""
        self._console = Console(client.base_url)
        self._console.send_form("/sign-in", token=client.token or "")
        self._csrf = self._console.csrf
        self._console.headers.update(client.headers)
        self._console.headers["Connection"] = "close"

    def send(self, method, address, body):
        form = urlencode({"csrf": self._csrf, **(body or {})}, errors="surrogatepass")
        response = self._console.request(
            method, address, content=form if method == "POST" else None, headers=_FORM, follow_redirects=False
        )
        is_sent_away = response.headers.get("location", "").startswith("/console/sign-in")
        return Outcome(
            401 if is_sent_away and address != "/console/sign-out" else response.status_code, response.text
        )


class Mcp:
    @staticmethod
    def routes():
        return [("MCP", method) for method in build_server()._request_handlers]

    def __init__(self, client):
        self._client = client

    def send(self, _, method, params):
        # The current revision has no ping.
        version = "2025-11-25" if method == "ping" else "2026-07-28"
        params = params or {}
        prefix = "io.modelcontextprotocol/"
        meta = {f"{prefix}protocolVersion": version, f"{prefix}clientCapabilities": {}}
        message = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": method,
            "params": params if method == "ping" else params | {"_meta": meta},
        }
        headers = {
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": version,
            "Mcp-Method": method,
            "Mcp-Name": quote(params.get("name") or params.get("uri", ""), ":/", errors="surrogatepass"),
            "Content-Type": "application/json",
        }
        with self._client.stream("POST", "/mcp", content=json.dumps(message), headers=headers) as response:
            # A subscription never ends, so its first message stands for it.
            text = next(line for line in response.iter_lines() if "{" in line).removeprefix("data:")
        reply = json.loads(text)
        if not ("error" in reply or reply.get("result", {}).get("isError")):
            return Outcome(response.status_code, text)
        if "no such" in text or "not_found" in text:
            return Outcome(404, text)
        return Outcome(500 if "-32603" in text or "internal_error" in text else 400, text)


def _listed(routes):
    return [(method, route.path) for route in routes for method in route.methods - {"HEAD"}]


ADAPTERS = {"rest": Rest, "console": Pages, "mcp": Mcp}
