"""A version that loosens a guard says so to its reviewers."""

import pytest

from tests.support.world import refusal

MARKED = {"type": "string", "sensitive": True}
SEND = {"order_id": {"to": "query"}}


@pytest.mark.parametrize("strict", [{"visibility": "team"}, {"store_payloads": False}])
def test_loosening_a_restriction_is_no_patch(world, strict):
    world.publish(**strict)
    patch = world.author.post("/v1/skills", json=world.manifest(version="1.0.1"))
    assert refusal(patch) == (422, "version_bump_too_small")
    [risk] = world.register(version="1.1.0")["risks"]
    assert risk["pointer"] == f"/{next(iter(strict))}"


def test_each_loosened_guard_is_a_risk(world):
    url = world.executor.url
    strict = {
        "parameters": {"order_id": {"type": "string"}, "address": MARKED, "gone": MARKED},
        "annotations": {"destructiveHint": True},
        "metadata": {"frontmatter": {"metadata": {"disable-model-invocation": "true"}}},
        "context": {"type": "object", "properties": {"user_id": {"type": "string"}}, "required": ["user_id"]},
        "executor": {"url": url, "send": SEND, "max_concurrency": 2, "auth": {"secret": "api"}},
    }
    world.author.put("/v1/teams/shop/secrets/api", json={"value": "a secret value", "hosts": ["127.0.0.1"]})
    world.publish(**strict)
    assert world.register(version="1.0.1", **strict)["risks"] == []

    send = {"order_id": {"to": "query", "allow_reserved": True}}
    record = world.register(
        version="2.0.0",
        parameters={"order_id": {"type": "string"}, "address": {"type": "string"}},
        executor={"url": url, "method": "PUT", "send": send, "reply_headers": ["X-Internal"]},
    )
    risks = {each["code"]: each["message"] for each in record["risks"]}
    assert list(risks) == [
        *(
            "offered_to_models",
            "hint_softened",
            "masking_dropped",
            "context_dropped",
            "cap_raised",
            "auth_changed",
        ),
        *("operation_changed", "headers_returned", "escaping_dropped"),
    ]
    assert risks["masking_dropped"].endswith("logged: address.")
