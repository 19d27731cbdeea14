"""Real responses that generated requests seldom get, checked against the OpenAPI document."""

from typing import get_args

from skill_registry_server.catalog import follower
from skill_registry_server.catalog.formats.__init__ import Format
from tests.catalog.test_failover import paused
from tests.guards.conformance import Conformance, valid_requests
from tests.guards.things import Things
from tests.support.executor import Reply


def test_changes_that_a_worker_has_yet_to_apply(world, start, monkeypatch):
    api, things, pending = Conformance(world), Things(world), set()
    lagging = start()
    monkeypatch.setattr(follower, "WAIT_SECONDS", 0)
    with paused(lagging):
        for operation, row in valid_requests():
            if row.method != "GET":
                if "pending_workers" in api.send(operation, row, *row.filled(things)).json():
                    pending.add(operation.label)
                things.forget_used()
    assert not api.errors, api.report()
    assert {"POST /v1/principals", "POST /v1/skills/{id}/versions/{version}/publish"} <= pending


def test_requests_without_a_token(world):
    api, things, anonymous = Conformance(world), Things(world), world.client()
    for operation, row in valid_requests():
        response = api.check(anonymous.request(row.method, row.filled(things)[0]))
        needs_token = operation.definition.raw.get("security") != []
        assert response.status_code == (401 if needs_token else 200), row
    assert not api.errors, api.report()


def test_each_outcome_of_a_call(world):
    api = Conformance(world)
    world.publish(output={"status": "string"})
    world.publish("cancel_order", permission_level="write")
    responses = [world.agent.invoke(skill) for skill in ("cancel_order", "absent")]
    responses.append(world.agent.invoke("order_status", {"order_id": [1]}))
    for reply in ({"status": "shipped"}, {}, Reply({"error": "No."}, 400), Reply({}, 500)):
        world.executor.on("/order_status", reply)
        responses.append(world.agent.invoke("order_status"))
    assert [api.check(response).json()["code"] for response in responses] == [
        *("approval_required", "skill_not_found", "invalid_arguments"),
        *("ok", "invalid_output", "executor_rejected", "executor_failed"),
    ]
    assert not api.errors, api.report()


def test_lists_and_searches_in_each_format(world):
    api = Conformance(world)
    world.publish()
    search = {"query": "How far along is my order?", "explain": True}
    for params in [{}, *({"format": name} for name in get_args(Format))]:
        assert api.check(world.agent.get("/v1/me/skills", params=params)).is_success
        found = api.check(world.agent.post("/v1/search", params=params, json=search)).json()
        assert found["results"][0]["explanation"]
    assert not api.errors, api.report()


def test_a_batch_with_a_rejected_item(world):
    api = Conformance(world)
    batch = {"action": "register", "items": [world.manifest(), {"id": "incomplete"}]}
    results = api.check(world.author.post("/v1/batch", json=batch)).json()["results"]
    assert [result["status"] for result in results] == [201, 422]
    assert not api.errors, api.report()
