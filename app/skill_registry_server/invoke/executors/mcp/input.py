"""An MCP server's requests for input: what a client declares that it can answer, and what each request needs."""

from typing import Any

from skill_registry_server.invoke.channel import Channel, NoInput

CAPABILITIES = (
    "elicitation.form",
    "elicitation.url",
    "roots",
    "sampling",
    "sampling.context",
    "sampling.tools",
)
"""Those that can be passed on. Session ids hold them by position, so add only at the end."""


def read_capabilities(declared: Any) -> frozenset[str]:
    """The names in CAPABILITIES that a client's `capabilities` object declares."""
    names = set()
    for name, features in declared.items() if isinstance(declared, dict) else ():
        if isinstance(features, dict):
            # An elicitation that names no mode is by form.
            names |= {name, *(f"{name}.{feature}" for feature in features or ["form"])}
    return frozenset(names.intersection(CAPABILITIES))


def declare_capabilities(names: frozenset[str]) -> dict[str, Any]:
    declared: dict[str, Any] = {}
    for name, _, feature in (each.partition(".") for each in sorted(names)):
        declared.setdefault(name, {}).update({feature: {}} if feature else {})
    return declared


def _needed_capability(request: Any) -> str:
    """What a client must have declared to be sent this request. It is never in CAPABILITIES for other methods."""
    match request:
        case {"method": "elicitation/create", "params": dict(params)}:
            return "elicitation.url" if params.get("mode") == "url" else "elicitation.form"
        case {"method": "sampling/createMessage", "params": dict(params)}:
            return "sampling.tools" if params.get("tools") else "sampling"
        case {"method": "roots/list"}:
            return "roots"
    return "an unknown kind"


def not_declared(capability: str) -> NoInput:
    return NoInput(f"it needs {capability}, which this client does not offer. Use an MCP client that does.")


async def ask_client(channel: Channel, requests: dict[str, Any]) -> dict[str, Any]:
    """Passes a server's requests on, and returns the results. Raises NoInput unless the client can answer all."""
    for request in requests.values():
        if (needed := _needed_capability(request)) not in channel.capabilities:
            raise not_declared(needed)
    return await channel.ask({key: _without_envelope(request) for key, request in requests.items()})


def _without_envelope(request: dict[str, Any]) -> dict[str, Any]:
    """Drops the id, progress token and task, which mean something only on the server's own connection."""
    params = request["params"] if isinstance(request.get("params"), dict) else {}
    return {
        "method": request["method"],
        "params": {k: v for k, v in params.items() if k not in ("_meta", "task")},
    }
