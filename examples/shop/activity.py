"""A little history for a new demo, so that the console and the queues have something to show."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from examples.shop.seed import release
from skill_registry.address import Address
from skill_registry.connection import Connection, route
from skill_registry.errors import Problem

_CALLS: list[tuple[str, dict[str, Any]]] = [
    ("product_search", {"query": "kettle"}),
    ("product_search", {"query": "green tea"}),
    ("stock_check", {"sku": "KET-01"}),
    ("stock_check", {"sku": "POT-01"}),
    ("stock_check", {"sku": "teapot"}),  # refused by the registry
    ("order_status", {"order_id": "A1001"}),
    ("order_status", {"order_id": "A1002"}),
    ("order_status", {"order_id": "A1003"}),
    ("order_status", {"order_id": "A9999"}),  # refused by the shop
    ("refund_create", {"order_id": "A1002", "reason": "damaged"}),  # waits for the approver
]


def add_activity(url: str, tokens: Path) -> None:
    """Makes some calls, puts one version in review, and publishes another as a canary."""
    assistant, author, reviewer = (
        Connection(Address(url, (tokens / name).read_text())) for name in ("assistant", "author", "reviewer")
    )
    for skill, arguments in _CALLS:
        with suppress(Problem):
            assistant.post(route("invoke"), {"skill": skill, "arguments": arguments})

    def next_version(skill: str, version: str, changelog: str) -> dict[str, Any]:
        manifest: dict[str, Any] = author.get(route("skills", skill))["manifest"]
        return manifest | {"version": version, "changelog": changelog}

    proposal = next_version("product_search", "1.1.0", "Promises the number in stock.")
    product = proposal["output"]["properties"]["products"]["items"]
    product["properties"]["available"] = {"type": "integer"}
    product["required"].append("available")
    author.post(route("skills"), proposal)

    canary = next_version("order_cancel", "1.0.1", "Waits longer for the warehouse.")
    canary["executor"]["timeout_seconds"] = 10
    release(author.post(route("skills"), canary), author, reviewer, canary_percent=25)
