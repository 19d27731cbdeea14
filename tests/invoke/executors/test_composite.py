import threading

import pytest

from skill_registry_server.invoke.call import Call
from skill_registry_server.invoke.ledger.idempotency import key_digest
from tests.support.executor import HANG_UP, Reply
from tests.support.world import ok, refusal, version_path

WRITE = {"permission_level": "write", "requires_approval": False}
STOCK = {"type": "object", "properties": {"in_stock": {"type": "boolean"}, "shelf": {"type": "string"}}}


def step(skill, order_id="input.order_id", **fields):
    return {"id": skill, "skill": skill, "arguments": {"order_id": order_id}, **fields}


def composite(*steps, **fields):
    return {"type": "composite", "steps": list(steps), **fields}


@pytest.fixture
def shop(world):
    world.executor.on("/check", {"in_stock": True, "shelf": "B2"})
    world.publish("check", output=STOCK)
    world.publish("order", **WRITE)
    return world


def run(world, **fields):
    return world.agent.invoke("flow", {"order_id": "A1"}, **fields)


def test_data_flows_between_steps_in_one_trace_with_a_grant_for_the_composite_alone(shop):
    steps = step("check"), step("order", "steps.check.shelf", when="steps.check.in_stock")
    shop.publish("flow", executor=composite(*steps), **WRITE)
    buyer = shop.principal("buyer", grants=[{"skills": "flow", "max_level": "write"}])

    answer = ok(buyer.invoke("flow", {"order_id": "A1"}))
    assert answer["data"] == {
        "check": {"in_stock": True, "shelf": "B2"},
        "order": {"echo": {"order_id": "B2"}},
    }
    assert refusal(buyer.invoke("order")) == (404, "skill_not_found")
    trace = f"/v1/traces/{answer['invocation_id']}"
    assert [(call["skill"], call["arguments"]) for call in ok(buyer.get(trace))["entries"]] == [
        ("flow", {"order_id": "A1"}),
        ("check", None),
        ("order", None),
    ]
    assert ok(shop.author.get(trace))["entries"][2]["arguments"] == {"order_id": "B2"}

    shop.executor.on("/check", {"in_stock": False})
    skipped = ok(buyer.invoke("flow", {"order_id": "A1"}, trace_id="task"))
    entries = ok(buyer.get(f"/v1/traces/{skipped['invocation_id']}"))["entries"]
    assert [call["skill"] for call in entries] == ["flow", "check"]
    assert skipped["data"]["order"] is None and "order was skipped" in skipped["message"]
    assert len(shop.executor.got("/order")) == 1


def test_reads_run_side_by_side_and_a_write_never_overtakes_them(shop):
    both = threading.Barrier(2, timeout=20)
    shop.executor.on("/check", lambda _: (both.wait(), {})[1])
    shop.executor.on("/price", lambda _: (both.wait(), Reply({"message": "no price"}, 404))[1])
    shop.publish("price")
    shop.publish("flow", executor=composite(step("check"), step("price"), step("order")), **WRITE)

    # More often than a breaker would stand.
    for _ in range(6):
        answer = ok(run(shop), 424)
    assert [each["status"] for each in answer["data"]["steps"]] == ["ok", "executor_rejected", "not_run"]
    assert "no price" in answer["message"] and "No step took effect" in answer["message"]
    assert shop.executor.got("/order") == []


def test_what_a_failure_does(shop):
    replies = [{"shelf": "C3"}, Reply(status=500)]
    shop.executor.on("/check", lambda _: replies.pop())
    shop.executor.on("/broken", Reply(status=500))
    shop.publish("broken")
    shop.publish("spare")
    steps = [
        step("check", on_failure="retry"),
        step("broken", "steps.check.shelf", id="first", on_failure="fallback", fallback={"skill": "spare"}),
        step("broken", "context.user", id="second", on_failure="continue", default={"known": False}),
    ]
    shop.publish("flow", executor=composite(*steps, result="[steps.first.echo.order_id, steps.second]"))

    assert ok(run(shop, context={"user": "u1"}))["data"] == ["C3", {"known": False}]
    assert {request.json["order_id"] for request in shop.executor.got("/broken")} == {"C3", "u1"}


@pytest.mark.parametrize(
    ("last", "code", "unsure"), [("check", "executor_timeout", []), ("notify", "outcome_unknown", ["notify"])]
)
def test_a_run_that_times_out_says_which_steps_took_effect(shop, last, code, unsure):
    shop.publish("notify", **WRITE)
    shop.executor.on(f"/{last}", shop.executor.hang)
    shop.publish("flow", executor=composite(step("order"), step(last), timeout_seconds=2), **WRITE)

    answer = run(shop).json()
    assert (answer["code"], answer["retryable"]) == (code, False)
    assert (answer["data"]["took_effect"], answer["data"]["may_have_taken_effect"]) == (["order"], unsure)
    assert len(shop.executor.got("/order")) == 1


def test_a_write_with_an_unknown_outcome_stops_the_run_whatever_the_step_says(shop):
    shop.executor.on("/order", HANG_UP)
    shop.publish("inner", executor=composite(step("order", on_failure="continue"), step("check")), **WRITE)
    outer = step("inner", on_failure="fallback", fallback={"skill": "order"})
    shop.publish("flow", executor=composite(outer), **WRITE)

    assert refusal(run(shop)) == (502, "outcome_unknown")
    assert [request.path for request in shop.executor.requests] == ["/order"]


def test_one_approval_and_one_key_cover_every_step(shop):
    shop.publish("refund", permission_level="write")
    shop.publish("flow", executor=composite(step("order"), step("refund")), **WRITE)

    approval = ok(run(shop, key="k"), 202)["approval_id"]
    assert shop.executor.requests == []
    ok(shop.approver.post(f"/v1/approvals/{approval}", json={"decision": "approve"}))
    assert ok(run(shop, key="k")) == ok(run(shop, key="k"))
    first, second = (request.headers["Idempotency-Key"] for request in shop.executor.requests)
    assert first != second


def test_registration_lists_every_error(shop):
    steps = [
        step("check", "input.order"),
        step("order", "steps.later.id", when="steps.check.in_stok", on_failure="retry"),
        {"id": "check", "skill": "check", "arguments": {"sku": "MUG"}},
        step("nowhere"),
        step("flow"),
    ]
    problem = ok(shop.author.post("/v1/skills", json=shop.manifest("flow", executor=composite(*steps))), 422)
    faults = "\n".join(f"{fault['pointer']} {fault['detail']}" for fault in problem["errors"])
    for expected in [
        "/permission_level its steps need the level write",
        "/0/arguments/order_id `order` is not among the composite's parameters; did you mean `order_id`?",
        "/1/arguments/order_id no earlier step has the id `later`",
        "/1/when `in_stok` is not declared in the output of the step check; did you mean `in_stock`?",
        "/1/on_failure only a read is retried",
        "/2/id an earlier step has this id",
        "/2/arguments/sku `MUG` is never there",
        "/2/arguments/sku `sku` is not among the parameters of check",
        "/3/skill no version of nowhere",
        "/4/skill a composite cannot call itself",
    ]:
        assert expected in faults


def test_another_team_needs_the_owners_permission_and_the_level_follows_the_steps(shop):
    support = shop.principal("support", ["author"], ["support"])
    reader = shop.principal("reader", grants=[{"skills": "flow"}])
    flow = {"executor": composite(step("check"))}
    assert "has not allowed support" in support.post("/v1/skills", json=shop.manifest("flow", **flow)).text
    draft = ok(support.post("/v1/skills?draft=true", json=shop.manifest("flow", "0.1.0", **flow)), 201)
    shop.approve(ok(support.post(f"{version_path(draft)}/submit")))
    assert "has not allowed support" in ok(support.post(f"{version_path(draft)}/publish"), 409)["detail"]
    leave = "/v1/skills/check/step-teams"
    assert support.put(leave, json={"teams": ["support"]}).status_code == 403
    ok(shop.author.put(leave, json={"teams": ["support"]}))
    shop.publish("flow", by=support, **flow)
    ok(reader.invoke("flow"))

    ok(shop.author.put(leave, json={"teams": []}))
    assert refusal(reader.invoke("flow")) == (503, "skill_disabled")
    ok(shop.author.put(leave, json={"teams": ["support"]}))
    shop.publish("check", "2.0.0", output=STOCK, **WRITE)
    assert refusal(reader.invoke("flow")) == (404, "skill_not_found")


def test_a_steps_secret_stays_masked_in_the_later_steps(shop):
    shop.executor.on("/vault", {"code": "open-sesame"})
    shop.publish("vault", output={"code": {"type": "string", "sensitive": True}})
    shop.publish("flow", executor=composite(step("vault"), step("order", "steps.vault.code")), **WRITE)

    assert "open-sesame" in run(shop).text
    log = shop.ops.get("/v1/calls")
    assert len(ok(log)["items"]) == 3 and "open-sesame" not in log.text


def test_a_failed_run_does_not_tell_its_caller_a_steps_secret(shop):
    shop.executor.on("/vault", {"code": "open-sesame"})
    shop.executor.on("/check", Reply({"message": "open-sesame has expired"}, 400))
    shop.publish("vault", output={"code": {"type": "string", "sensitive": True}}, store_payloads=False)
    shop.publish("flow", executor=composite(step("vault"), step("check", "steps.vault.code")))

    assert "[masked] has expired" in ok(run(shop), 424)["message"]


def test_a_step_that_stores_no_payloads_covers_the_whole_run_at_any_depth(shop):
    shop.publish("private", store_payloads=False)
    shop.publish("inner", executor=composite(step("private")))
    shop.publish("flow", executor=composite(step("order"), step("inner")), permission_level="write")

    shop.agent.invoke("flow", {"order_id": ["A-1"]})
    approval = ok(shop.agent.invoke("flow", {"order_id": "A-1"}), 202)["approval_id"]
    ok(shop.approver.post(f"/v1/approvals/{approval}", json={"decision": "approve"}))
    ok(shop.agent.invoke("flow", {"order_id": "A-1"}))
    log = shop.ops.get("/v1/calls")
    assert len(ok(log)["items"]) == 6 and "A-1" not in log.text


def test_one_approval_covers_nested_composites_and_their_steps_resolve_once(shop):
    shop.publish("refund", permission_level="write")
    shop.publish("inner", executor=composite(step("refund")), **WRITE)
    shop.publish("flow", executor=composite(step("check"), step("inner")), **WRITE)
    newer = {"type": "http", "url": f"{shop.executor.url}/newer"}
    newer = shop.approve(shop.register("refund", "1.1.0", permission_level="write", executor=newer))
    shop.executor.on("/check", lambda _: ok(shop.author.post(f"{version_path(newer)}/publish")))

    approval = ok(run(shop), 202)["approval_id"]
    ok(shop.approver.post(f"/v1/approvals/{approval}", json={"decision": "approve"}))
    ok(run(shop))
    assert [request.path for request in shop.executor.requests] == ["/check", "/refund"]


def test_a_write_that_a_nested_composite_skipped_is_not_reported_as_done(shop):
    shop.publish("inner", executor=composite(step("order", when="`false`")), **WRITE)
    shop.publish("flow", executor=composite(step("inner"), step("check")), **WRITE)

    assert "order was skipped" in ok(run(shop))["message"]
    shop.executor.on("/check", Reply(status=400))
    assert ok(run(shop), 424)["data"]["took_effect"] == []


def test_a_run_whose_result_breaks_its_schema_says_which_steps_took_effect(shop):
    shop.publish("flow", executor=composite(step("order")), output={"type": "array"}, **WRITE)

    answer = ok(run(shop), 502)
    assert (answer["code"], answer["data"]["took_effect"]) == ("invalid_output", ["order"])


def test_a_writes_fallback_is_another_skill_and_the_response_says_that_it_was_used(shop):
    def flow(fallback):
        return {"executor": composite(step("order", on_failure="fallback", fallback=fallback)), **WRITE}

    refused = shop.author.post("/v1/skills", json=shop.manifest("flow", **flow({"skill": "order"})))
    assert "twice" in ok(refused, 422)["detail"]
    shop.publish("flow", **flow({"skill": "check"}))
    shop.executor.on("/order", Reply(status=500))
    assert "check was called instead. It may have taken effect" in ok(run(shop))["message"]


def test_a_caller_cannot_use_a_steps_idempotency_key(shop):
    shop.publish("flow", executor=composite(step("order"), result="`true`"), **WRITE)
    buyer = shop.principal("buyer", grants=[{"skills": "flow", "max_level": "write"}])
    ok(buyer.invoke("flow", {"order_id": "A1"}, key="k"))

    key = key_digest(Call(shop.server.registry.catalog.directory.principals["buyer"], "flow"), "k") + "/order"
    assert refusal(buyer.invoke("order", {"order_id": "A1"}, key, version="*")) == (404, "skill_not_found")


def test_a_composite_with_a_short_timeout_does_not_open_its_steps_breaker(shop):
    shop.publish("slow", breaker={"failures": 1})
    shop.publish("flow", executor=composite(step("slow"), timeout_seconds=0.2))
    shop.executor.on("/slow", shop.executor.hang)
    assert refusal(run(shop)) == (504, "executor_timeout")

    shop.executor.released.set()
    ok(shop.agent.invoke("slow"))
