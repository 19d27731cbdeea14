import pytest

from skill_registry_server.lifecycle.dependencies.checks import MAX_CHAIN
from tests.support.world import ok, refusal, version_path

pytestmark = pytest.mark.both_databases


def needing(**ranges):
    return {"dependencies": {"skills": ranges}}


def try_to_publish(world, id, version="1.0.0", **fields):
    record = world.approve(world.register(id, version, **fields))
    return world.author.post(f"{version_path(record)}/publish")


def test_each_range_must_resolve_to_a_live_version_that_the_owner_may_see(world):
    world.publish("stock")
    world.publish("stock", "2.0.0", options={"canary_percent": 100})
    world.publish("ledger", by=world.principal("accountant", ["author"], ["finance"]), visibility="team")
    refused = try_to_publish(world, "order", **needing(stock="^2", ledger="*", absent="*"))
    assert refusal(refused) == (409, "dependency_unmet")
    _, hidden, absent = sorted((fault["detail"] for fault in refused.json()["errors"]), reverse=True)
    assert hidden.replace("ledger", "absent") == absent
    ok(try_to_publish(world, "order", **needing(stock="^1")))


def test_a_cycle_is_refused_with_its_path(world):
    world.publish("a")
    world.publish("b", **needing(a="^1"))
    world.publish("c", **needing(b="^1"))
    refused = try_to_publish(world, "a", "1.0.1", **needing(c="^1"))
    assert refusal(refused) == (409, "dependency_cycle")
    assert "a@1.0.1 -> c@1.0.0 -> b@1.0.0 -> a" in refused.json()["detail"]


def test_a_batch_may_publish_a_chain_up_to_a_limit(start):
    world = start(approvals_read=0)
    links = [world.manifest("s0")]
    links += [world.manifest(f"s{n}", **needing(**{f"s{n - 1}": "*"})) for n in range(1, MAX_CHAIN + 2)]
    ok(world.author.post("/v1/batch", json={"action": "register", "items": links}))
    items = [{"id": link["id"], "version": "1.0.0"} for link in links]
    results = ok(world.author.post("/v1/batch", json={"action": "publish", "items": items}))["results"]
    assert [result["status"] for result in results] == [200] * (MAX_CHAIN + 1) + [409]
    world.publish("floor")
    deeper = try_to_publish(world, "s0", "1.0.1", **needing(floor="*"))
    assert refusal(deeper) == (409, "dependency_chain_too_long")


@pytest.mark.parametrize(("step", "body"), [("rollback", {"from": "2.0.0"}), ("versions/2.0.0/retire", {})])
def test_what_live_skills_need_is_only_withdrawn_by_force(world, step, body):
    world.publish("stock")
    world.publish("stock", "2.0.0")
    world.publish("order", **needing(stock="^2"))
    world.publish("checkout", **needing(order="*"))
    world.publish("report", **needing(stock="*"))
    path, body = f"/v1/skills/stock/{step}", body | {"reason": "Wrong counts."}

    refused = world.ops.post(path, json=body)
    assert refusal(refused) == (409, "has_dependents")
    assert refused.json()["dependents"] == ["order@1.0.0"]
    ok(world.ops.post(path, json=body | {"force": True}))
    listed = ok(world.agent.get("/v1/me/skills"))
    assert {skill["id"] for skill in listed["unavailable"]} == {"order", "checkout"}
    assert {skill["id"] for skill in listed["skills"]} == {"stock", "report"}


def test_a_shared_dependency_that_resolves_to_two_versions_is_warned_of(world):
    def splits(findings):
        return [finding["message"] for finding in findings if finding["code"] == "dependency_split"]

    world.publish("stock")
    world.publish("order", **needing(stock="^1"))
    assert splits(world.publish("report", **needing(stock="*"))["findings"]) == []
    warning = [
        "Live skills resolve stock to different versions: 1.0.0 for order@1.0.0; 2.0.0 for report@1.0.0."
    ]
    assert splits(world.publish("stock", "2.0.0")["findings"]) == warning
    assert splits(ok(world.ops.get("/v1/map"))["warnings"]) == warning
    dependents = ok(world.ops.get("/v1/skills/stock/dependents"))
    assert splits(dependents["warnings"]) == warning
    assert [(each["id"], each["resolves_to"]) for each in dependents["items"]] == [
        ("order", "1.0.0"),
        ("report", "2.0.0"),
    ]
    assert "audit@1.0.0" in splits(world.publish("audit", **needing(stock="^2"))["findings"])[0]


def test_the_map_shows_what_the_reader_may_see_and_keeps_text_as_text(world):
    world.publish("stock", output={"count": {"type": "integer"}})
    marked_up = {'"] <b>`x`\n%%': {"type": ["string", "null"]}}
    world.publish(
        "order", parameters=marked_up, dependencies={"skills": {"stock": ">=1"}, "services": ["erp"]}
    )
    accountant = world.principal("accountant", ["author"], ["finance"])
    world.publish("ledger", by=accountant, visibility="team", **needing(stock="*"))

    order, stock = ok(world.author.get("/v1/map"))["skills"]
    assert order["inputs"][0]["type"] == "string | null"
    assert order["dependencies"] == [
        {"id": "stock", "range": ">=1", "resolves_to": "1.0.0", "is_step": False}
    ]
    assert stock["outputs"] == [{"name": "count", "type": "integer", "required": True}]
    assert world.author.get("/v1/map?format=mermaid").text.splitlines()[:-1] == [
        "flowchart LR",
        '  skill0["order 1.0.0<br/>in: #34;#93; #60;b#62;#96;x#96;#10;#37;#37;"]',
        '  skill1["stock 1.0.0<br/>in: order_id?<br/>out: count"]',
        '  skill0 -->|"#62;#61;1"| skill1',
        '  service0[("erp")]',
        "  skill0 -.-> service0",
    ]
    assert [skill["id"] for skill in ok(accountant.get("/v1/map?owner=finance"))["skills"]] == [
        "ledger",
        "stock",
    ]
    assert ok(world.author.get("/v1/skills/stock/dependents"))["hidden"] == 1
    assert "ledger" not in world.author.post("/v1/skills/stock/retire", json={"reason": "Done."}).text
    assert world.agent.get("/v1/map").status_code == 403
