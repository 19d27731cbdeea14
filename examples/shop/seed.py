"""Sets the shop up in a registry, through the same API as anyone. A second run changes nothing."""

from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from skill_registry.address import Address
from skill_registry.connection import Connection, route
from skill_registry.errors import Problem
from skill_registry_server.core.documents import load_document
from skill_registry_server.manifest.fields import skill_key
from skill_registry_server.manifest.parsing.parser import parse_manifest

TEAM = "shop"
ROLES = {
    "author": "author",
    "reviewer": "reviewer",
    "ops": "ops",
    "approver": "approver",
    "assistant": "agent",
}
SKILLS = Path(__file__).with_name("skills")


def seed(admin: Connection, executor_url: str, tokens: Path) -> None:
    """Saves each principal's token in the folder `tokens`, under its name."""
    tokens.mkdir(mode=0o700, parents=True, exist_ok=True)
    author, reviewer, ops, *_ = (_enrol(admin, name, role, tokens / name) for name, role in ROLES.items())
    ops.put(route("services", "shop"), {"url": executor_url, "teams": [TEAM]})
    for manifest in _in_dependency_order():
        record = author.request("POST", route("skills"), content=manifest.read_bytes())
        release(record, author, reviewer)
    ops.post(route("principals", "assistant", "grants"), {"owner": TEAM, "max_level": "write"})


def _enrol(admin: Connection, name: str, role: str, saved: Path) -> Connection:
    if not saved.exists():
        try:
            issued = admin.post(route("principals"), {"name": name, "roles": [role], "teams": [TEAM]})
        except Problem as problem:
            # The token was lost. A principal of this name in another team is not the shop's to take over.
            if problem.code != "name_taken" or admin.get(route("principals", name))["teams"] != [TEAM]:
                raise
            issued = admin.post(route("principals", name, "tokens"))
        saved.write_text(issued["token"])
    return Connection(Address(admin.address.url, saved.read_text()))


def _in_dependency_order() -> list[Path]:
    paths, needs = {}, {}
    for path in sorted(SKILLS.glob("*.yaml")):
        manifest = parse_manifest(load_document(path.read_bytes(), max_depth=64)).manifest
        paths[manifest.key] = path
        needs[manifest.key] = [skill_key(needed) for needed, _ in manifest.needs]
    return [paths[key] for key in TopologicalSorter(needs).static_order()]


def release(record: dict[str, Any], author: Connection, reviewer: Connection, **options: Any) -> None:
    """Leaves a version alone once it has been published, so that what you tried on it lasts."""
    version = route("skills", record["id"], "versions", record["version"])
    if record["status"] == "in_review":
        record = reviewer.post(
            f"{version}/review", {"decision": "approve", "source_hash": record["source_hash"]}
        )
    if record["status"] == "approved":
        author.post(f"{version}/publish", options)
