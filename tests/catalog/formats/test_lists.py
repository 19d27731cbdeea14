import pytest

from tests.support.world import ok, refusal, version_path

pytestmark = pytest.mark.both_databases


def test_a_list_comes_in_a_providers_format_with_its_own_etag(world):
    record = world.publish(domain="orders")
    world.publish("stock_check")
    plain = world.agent.get("/v1/me/skills")
    path = "/v1/me/skills?format=anthropic&domain=orders"
    first = world.agent.get(path, headers={"If-None-Match": plain.headers["etag"]})
    assert [tool["name"] for tool in ok(first)["tools"]] == ["order_status"]
    assert ok(first)["versions"] == {"order_status": "1.0.0"} and world.executor.url not in first.text
    held = {"If-None-Match": first.headers["etag"]}
    assert world.agent.get(path, headers=held).status_code == 304

    ok(
        world.ops.post(
            f"{version_path(record)}/deprecate", json={"reason": "Old", "replaced_by": "stock_check"}
        )
    )
    (tool,) = ok(world.agent.get(path, headers=held))["tools"]
    assert tool["description"].startswith("Deprecated: Old. Use stock_check instead.")
    found = ok(world.agent.post("/v1/search?format=anthropic", json={"query": "order status"}))
    assert tool in found["tools"]


def test_an_unknown_format_is_refused_with_the_known_ones(world):
    response = world.agent.get("/v1/me/skills?format=claude")
    assert refusal(response) == (422, "invalid_request") and "anthropic" in response.text
