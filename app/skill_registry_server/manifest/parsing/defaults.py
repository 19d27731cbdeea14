"""Fills in what a manifest leaves to the person who registers it."""

from typing import Any

from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.parsing.normalising import ALIASES

_TAKES_ARGUMENTS = {
    "parameters",
    "entry",
    *(alias for alias, name in ALIASES.items() if name == "parameters"),
}


def with_defaults(document: Any, *, owner: str | None, executor_url: str | None) -> tuple[Any, list[Finding]]:
    """What the manifest says itself stands, with a warning."""
    if not isinstance(document, dict) or not (owner or executor_url):
        return document, []
    document = {key: value for key, value in document.items() if value is not None}
    kept = ["owner"] if owner and document.setdefault("owner", owner) != owner else []
    # In a tree of both kinds, a skill that is instructions to read stays one.
    if executor_url and (document.keys() & _TAKES_ARGUMENTS or "instructions" not in document):
        executor = document.get("executor", {})
        if isinstance(executor, dict) and _lacks_address(executor):
            document["executor"] = {**executor, "url": executor_url}
        elif not isinstance(executor, dict) or executor.get("url") != executor_url:
            kept.append("executor")
    message = "The manifest names its own {}, so the one given with it was not used."
    return document, [Finding(code="option_unused", message=message.format(f), pointer=f"/{f}") for f in kept]


def _lacks_address(executor: dict[str, Any]) -> bool:
    return executor.get("type", "http") in ("http", "mcp") and not executor.keys() & {"url", "service"}
