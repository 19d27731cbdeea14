"""Fills in the owner and the executor's URL that are given with a registration."""

from typing import Any

from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.parsing.normalising import ALIASES

_ARGUMENT_FIELDS = {"parameters", "entry", *(alias for alias in ALIASES if ALIASES[alias] == "parameters")}


def with_defaults(document: Any, *, owner: str | None, executor_url: str | None) -> tuple[Any, list[Finding]]:
    """Fill in what the manifest leaves out. Where it has its own value, that is kept, with a warning."""
    if not isinstance(document, dict) or not (owner or executor_url):
        return document, []
    document = {key: value for key, value in document.items() if value is not None}
    kept = ["owner"] if owner and document.setdefault("owner", owner) != owner else []
    # In a tree of both kinds, a skill that is instructions to read stays one.
    if executor_url and (document.keys() & _ARGUMENT_FIELDS or "instructions" not in document):
        executor = document.get("executor", {})
        is_remote = isinstance(executor, dict) and executor.get("type", "http") in ("http", "mcp")
        if is_remote and not executor.keys() & {"url", "service"}:
            document["executor"] = {**executor, "url": executor_url}
        elif not isinstance(executor, dict) or executor.get("url") != executor_url:
            kept.append("executor")
    message = "The manifest names its own {}, so the one given with it was not used."
    return document, [Finding(code="option_unused", message=message.format(f), pointer=f"/{f}") for f in kept]
