"""Bounds a JMESPath expression's work from its shape, since it runs on the event loop and cannot be stopped."""

from math import prod
from typing import Any

from skill_registry import exact_json

MAX_COPIES = 1000
CHAINS = frozenset(
    {"subexpression", "index_expression", "pipe", "projection", "filter_projection", "value_projection"}
)
"""The nodes whose first child feeds the rest."""


def check_cost(tree: Any) -> None:
    """Raises ValueError. What passes takes time and memory in proportion to its data."""
    try:
        copies = _copies(tree)
    except RecursionError:
        raise ValueError("it nests too deep") from None
    if copies > MAX_COPIES:
        raise ValueError(f"it could go over its data more than {MAX_COPIES} times; make it simpler")


def _copies(node: Any) -> int:
    """At most how many times over it reads or repeats its input."""
    kind, name = node["type"], node.get("value")
    parts = [_copies(child) for child in node["children"] if isinstance(child, dict)]
    if kind == "literal":
        # A projection can go over a fixed list, too.
        return exact_json.dumps(name).count(",") + 1 if isinstance(name, list | dict) else 1
    if kind == "filter_projection":
        return parts[0] * (parts[1] + parts[2])
    if kind in CHAINS:
        return prod(parts)
    if kind != "function_expression":
        return sum(parts) or 1
    if name == "join":
        if (separator := node["children"][0])["type"] != "literal":
            raise ValueError("give join() a fixed separator, such as ', '")
        return parts[1] * (1 + len(str(separator["value"])))
    if any(child["type"] == "expref" for child in node["children"]):
        return prod(parts)
    # Each to_string() escapes the quotes and backslashes of the one before.
    return sum(parts) * (2 if name == "to_string" else 1)
