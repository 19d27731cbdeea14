"""A name in a mapping either reaches the request or is refused."""

import pytest
import sqlalchemy as sa

from tests.support.world import ok, refusal

pytestmark = pytest.mark.both_databases


SUDO = {"user_id": {"to": "header", "name": "Sudo"}}
OPEN = {"type": "object", "properties": {"order_id": {"type": "string"}}, "additionalProperties": True}
CONTEXT = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("user_id", "shop", "locale")},
}


def test_context_values_are_mapped_and_no_argument_stands_in_for_one(world):
    executor = {"url": world.executor.url + "/{shop}/orders", "send": SUDO}
    world.publish(parameters=OPEN, context=CONTEXT, executor=executor)
    context = {"user_id": "ann", "shop": "a/b", "locale": "fr"}

    def call(arguments=None, **changes):
        given = {name: value for name, value in (context | changes).items() if value is not None}
        return world.agent.invoke("order_status", arguments, context=given)

    for name in ("user_id", "shop"):
        assert refusal(call({name: "root"})) == (422, "invalid_arguments")
    for value in (None, "", " \t", "ann\r\nSudo: root"):
        answer = call(user_id=value)
        assert refusal(answer) == (422, "invalid_context")
        assert answer.json()["errors"][0]["pointer"] == "/context/user_id"
    ok(call({"order_id": "A-1"}))
    [sent] = world.executor.requests
    assert (sent.path, sent.headers["Sudo"], sent.json) == ("/a%2Fb/orders", "ann", {"order_id": "A-1"})


def test_no_field_of_an_argument_takes_a_context_values_name(world):
    send = {
        "user_id": {"to": "query", "name": "filter[user]"},
        "filter": {"to": "query", "style": "deepObject"},
    }
    executor = {"url": world.executor.url, "method": "GET", "send": send}
    world.publish(parameters={"filter": "object"}, context=CONTEXT, executor=executor)
    answer = world.agent.invoke("order_status", {"filter": {"user": "root"}}, context={"user_id": "ann"})
    assert refusal(answer) == (422, "invalid_arguments")
    ok(world.agent.invoke("order_status", {"filter": {"paid": True}}, context={"user_id": "ann"}))
    assert world.executor.requests[0].path == "/?filter%5Bpaid%5D=true&filter%5Buser%5D=ann"


def test_no_argument_repeats_a_query_name_that_holds_a_context_value(world):
    executor = {"url": world.executor.url + "/?sudo={user_id}", "method": "GET"}
    world.publish(parameters=OPEN, context=CONTEXT, executor=executor)
    for arguments in ({"sudo": "root"}, {"filter": {"sudo": "root"}}):
        answer = world.agent.invoke("order_status", arguments, context={"user_id": "ann"})
        assert refusal(answer) == (422, "invalid_arguments")
    ok(world.agent.invoke("order_status", {"order_id": "A-1"}, context={"user_id": "ann"}))
    assert [sent.path for sent in world.executor.requests] == ["/?sudo=ann&order_id=A-1"]


def test_no_argument_repeats_a_field_of_a_context_object(world):
    executor = {"url": world.executor.url, "method": "GET", "send": {"user": {"to": "query"}}}
    world.publish(parameters=OPEN, context={"user": "object"}, executor=executor)
    answer = world.agent.invoke("order_status", {"sudo": "root"}, context={"user": {"sudo": "ann"}})
    assert refusal(answer) == (422, "invalid_arguments")


def test_a_mapped_header_replaces_a_fixed_one_in_any_case(world):
    executor = {"url": world.executor.url, "headers": {"sudo": "root"}, "send": SUDO}
    world.publish(context=CONTEXT, executor=executor)
    ok(world.agent.invoke("order_status", context={"user_id": "ann"}))
    assert world.executor.requests[0].headers.get_all("Sudo") == ["ann"]


def test_a_name_that_would_be_ignored_is_refused(world):
    world.publish("step")
    url = world.executor.url
    typo = {"url": url, "send": {"order_di": {"to": "header", "name": "If-Match"}}}
    clash = {"url": url, "send": {"order_id": {"to": "header", "name": "sudo"}, **SUDO}}
    steps = [{"id": "first", "skill": "step", "arguments": {"order_id": "context.user_di"}}]
    misspelt = {"type": "object", "properties": {"note": {"sensitve": True}}}
    cases = [
        ({"output": misspelt}, "/output/properties/note/sensitve", "`sensitive`?"),
        ({"executor": typo}, "/executor/send/order_di", "`order_id`?"),
        ({"executor": typo, "parameters": OPEN}, "/executor/send/order_di", "`order_id`?"),
        ({"executor": clash}, "/executor/send/user_id", "same name as `order_id`"),
        ({"summary": "Order {arguments.order_di}"}, "/summary", "`order_id`?"),
        (
            {"postconditions": [{"check": "result.id == arguments.order_di"}]},
            "/postconditions/0/check",
            "`order_id`?",
        ),
        (
            {"executor": {"type": "prompt", "template": "{{ input.order_di }}"}},
            "/executor/template",
            "`order_id`?",
        ),
        (
            {"executor": {"type": "prompt", "template": "{{ context.user_di }}"}},
            "/executor/template",
            "`user_id`?",
        ),
        (
            {"executor": {"type": "composite", "steps": steps}},
            "/executor/steps/0/arguments/order_id",
            "`user_id`?",
        ),
    ]
    for fields, pointer, advice in cases:
        [error] = ok(world.author.post("/v1/skills", json=world.manifest(context=CONTEXT, **fields)), 422)[
            "errors"
        ]
        assert error["pointer"] == pointer and advice in error["detail"]
    world.register(
        parameters={"input": "object"}, executor={"type": "prompt", "template": "{{ input.text }}"}
    )


def test_a_sensitive_mark_that_is_no_boolean_still_masks(world):
    world.publish(parameters={"type": "object", "properties": {"note": {"sensitive": "yes"}}})
    ok(world.agent.invoke("order_status", {"note": "in confidence"}))
    [record] = world.server.query(sa.text("SELECT * FROM calls"))
    assert "note" in str(tuple(record)) and "in confidence" not in str(tuple(record))
