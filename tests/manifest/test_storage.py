"""What is stored while no new field is in use must stay what release 0.1.0 stored, or that release stalls."""

from datetime import UTC, datetime

import pytest
from pydantic import Field

from skill_registry_server.access.grant import Grant
from skill_registry_server.catalog.entries import Canary, Deprecation
from skill_registry_server.core import jsontext
from skill_registry_server.manifest.executors.http import HttpExecutor
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.manifest.storage import from_stored, to_stored
from skill_registry_server.manifest.stored_manifest import load_manifest

# Never add to the expected documents. Give a new field a default, and leave it out of `always_stored`.
GIVEN = {
    "id": "order_status",
    "version": "1.0.0",
    "description": "Use when asked.",
    "permission_level": "read",
    "requires_approval": False,
    "examples": [{"input": "Where is it?"}],
    "requires": [{"check": "user_id"}],
    "parameters": {"type": "object", "properties": {"order_id": {"type": "string", "default": None}}},
}
FILLED = {
    **{name: [] for name in ("when_to_use", "when_not_to_use", "postconditions", "tags", "invariants")},
    "visibility": "organization",
    "tier": "standard",
    "dependencies": {"skills": {}, "services": []},
    "breaker": {"failures": 5, "cooldown_seconds": 10},
    "store_payloads": True,
    "files": {},
    "metadata": {},
}
LIMITS = {"timeout_seconds": 30}
HTTP = {"type": "http", "url": "https://orders.test", "send": {"order_id": {"to": "query"}}}
STEP = {"id": "first", "skill": "step", "on_failure": "fallback"}
TARGET = {"version": "*", "arguments": {}}
PARTS = [
    (
        {"executor": HTTP | {"auth": {"secret": "key"}}, "health": {"path": "/up"}},
        {
            "executor": HTTP
            | LIMITS
            | {"auth": {"secret": "key", "scheme": "bearer"}, "envelope": False, "method": "POST"},
            "health": {"path": "/up", "interval_seconds": 30, "failures": 3},
        },
    ),
    *(
        ({"executor": executor}, {"executor": executor | LIMITS})
        for executor in (
            {"type": "mcp", "service": "orders", "tool": "get"},
            {"type": "prompt", "template": "Hi"},
        )
    ),
    (
        {"executor": {"type": "composite", "steps": [STEP | {"fallback": {"skill": "other"}}]}},
        {
            "executor": {
                "type": "composite",
                "steps": [STEP | TARGET | {"fallback": {"skill": "other"} | TARGET}],
            }
            | LIMITS
        },
    ),
    ({"entry": {"script": "a.py", "method": "run"}},) * 2,
]


@pytest.mark.parametrize(("given", "stored"), PARTS)
def test_a_manifest_is_stored_as_the_first_release_stored_it(given, stored):
    manifest = parse_manifest(GIVEN | given).manifest
    assert manifest.document() == GIVEN | FILLED | stored
    assert load_manifest(manifest.document(), "order_status", "1.0.0") == manifest


def test_the_old_default_caps_nothing_unless_it_was_written_and_changes_no_hash():
    unset, written = (
        parse_manifest(GIVEN | {"executor": HTTP | given}).manifest
        for given in ({}, {"max_concurrency": 100})
    )
    by_first_release = unset.document()
    by_first_release["executor"]["max_concurrency"] = 100
    for document, cap in (unset.document(), None), (by_first_release, None), (written.document(), 100):
        loaded = load_manifest(jsontext.dumps(document), "order_status", "1.0.0")
        assert (loaded.executor.cap, source_hash(loaded)) == (cap, source_hash(unset))
        assert jsontext.digest(loaded.document()) == jsontext.digest(document)
        assert load_manifest(loaded.document(), "order_status", "1.0.0").executor.cap == cap


def test_so_are_grants_canaries_and_deprecations():
    since, text = datetime(2026, 1, 1, tzinfo=UTC), "2026-01-01T00:00:00Z"
    grant = {"skills": "*", "versions": "*", "max_level": "read", "waive_approval": False}
    for model, stored in [
        (Grant(skills="*", rate_limit={"calls": 1}), grant | {"rate_limit": {"calls": 1, "per_seconds": 60}}),
        (Canary(since=since), {"percent": 0, "agents": [], "since": text}),
        (
            Deprecation(reason="Old.", since=since),
            {"reason": "Old.", "replaced_by": None, "sunset": None, "since": text},
        ),
    ]:
        assert to_stored(model) == stored
        assert from_stored(type(model), stored) == (model, [])


def test_a_new_field_is_stored_and_hashed_only_when_used():
    class LaterExecutor(HttpExecutor):
        retries: int | None = 2

    class Later(Manifest):
        labels: list[str] = Field(default_factory=list)
        executor: LaterExecutor

    today = Manifest.model_validate(GIVEN | {"executor": HTTP})
    later = from_stored(Later, today.document()).value
    assert (later.executor.retries, later.document(), source_hash(later)) == (
        2,
        today.document(),
        source_hash(today),
    )

    in_use = Later.model_validate(GIVEN | {"executor": HTTP | {"retries": None}})
    assert from_stored(Later, in_use.document()) == (in_use, [])
    assert "/executor/retries" in load_manifest(in_use.document(), "order_status", "1.0.0").unsupported.reason
