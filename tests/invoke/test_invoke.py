import gzip
import json

import pytest
import sqlalchemy as sa

from skill_registry_server.db.tables.calls import CallRow
from tests.support.executor import Reply
from tests.support.world import ok, refusal

pytestmark = pytest.mark.both_databases


FIELDS = {
    "code",
    "message",
    "data",
    "summary",
    "retryable",
    "errors",
    "invocation_id",
    "skill",
    "version",
    "receipt",
}
PARAMETERS = {
    "code": {"type": "string"},
    "count": {"type": "integer", "default": 5},
    "since": {"type": "string", "format": "date", "required": False},
}
PATIENT = {"failures": 1000}


def test_invalid_arguments_reach_no_executor(world):
    world.publish(parameters=PARAMETERS, fallback="Ask for the code.")
    answer = ok(world.agent.invoke("order_status", {"since": "last_week", "cuont": 1}), 422)
    assert {error["pointer"] for error in answer["errors"]} == {"/code", "/since", "/cuont"}
    assert (answer["code"], answer["fallback"]) == ("invalid_arguments", "Ask for the code.")
    assert world.executor.requests == []


def test_lossless_slips_are_coerced_and_reported(world):
    world.publish(parameters=PARAMETERS)
    answer = ok(
        world.agent.invoke("order_status", {"code": "007", "count": "12345678901234567890123", "since": None})
    )
    assert answer["data"]["echo"] == {"code": "007", "count": 12345678901234567890123}
    assert {fault["pointer"] for fault in answer["mended"]} == {"/count", "/since"}
    assert ok(world.agent.invoke("order_status", '{"code": "a"}'))["data"]["echo"] == {
        "code": "a",
        "count": 5,
    }


def test_every_error_has_the_shape_of_a_response(world):
    world.publish()
    for client, content, status in [
        (world.client(), "{}", 401),
        (world.agent, "{", 422),
        (world.agent, '{"skill": "order_status", "args": {}}', 422),
        (world.agent, '{"skill": "order_status", "arguments": [1]}', 422),
        (world.agent, '{"skill": "order_status", "arguments": {"order_id": NaN}}', 422),
        (world.agent, '{"skill": "order_status", "arguments": {"order_id": "\\ud800"}}', 422),
        (world.agent, '{"skill": "order_status", "arguments": ' + "[" * 100 + "]" * 100 + "}", 413),
        (world.agent, " " * (2**20 + 1), 413),
        (world.agent, iter([b" " * 2**19] * 3), 413),
    ]:
        assert ok(client.post("/v1/invoke", content=content), status).keys() >= FIELDS


def test_the_executor_learns_who_calls_and_never_gets_their_token_or_a_cookie(world):
    record = world.publish()
    world.executor.on("/order_status", Reply({}, headers={"Set-Cookie": "session=1"}))
    answer = [ok(world.agent.invoke("order_status")) for _ in range(2)][-1]
    headers = world.executor.requests[-1].headers
    names = ("Id", "Version", "Source-Hash", "Caller", "Invocation-Id")
    expected = ["order_status", "1.0.0", record["source_hash"], "agent", answer["invocation_id"]]
    assert [headers[f"Skill-{name}"] for name in names] == expected
    assert "Cookie" not in headers
    assert world.agent.token not in str(headers)


def test_what_each_reply_means(world):
    world.publish(output={"total": {"type": "number"}}, breaker=PATIENT)
    world.publish("get_note", breaker=PATIENT)
    for skill, reply, code, data in [
        ("order_status", {"total": 1.5}, "ok", {"total": 1.5}),
        ("order_status", Reply(b"", 204), "ok", None),
        ("order_status", Reply(b""), "ok", None),
        ("order_status", {"total": "private"}, "invalid_output", None),
        ("order_status", Reply(b"<html>"), "invalid_output", None),
        ("get_note", Reply("已发货".encode()), "ok", "已发货"),
        (
            "get_note",
            Reply(b'{"a": NaN}', headers={"Content-Type": "application/json"}),
            "invalid_output",
            None,
        ),
        ("get_note", Reply(b"\xff\xfe\x00"), "ok", None),
        (
            "get_note",
            Reply({"message": "No such order."}, 404),
            "executor_rejected",
            {"message": "No such order."},
        ),
        ("get_note", Reply({}, 302, {"Location": "/elsewhere"}), "executor_failed", None),
        *[("get_note", Reply(b"private", status), "executor_failed", None) for status in (401, 500)],
        (
            "get_note",
            Reply({"message": "No such order of yours."}, 403),
            "executor_rejected",
            {"message": "No such order of yours."},
        ),
        ("get_note", Reply(b"private", 429), "rate_limited", None),
        (
            "get_note",
            Reply(gzip.compress(b" " * (2**24 + 1)), headers={"Content-Encoding": "gzip"}),
            "executor_failed",
            None,
        ),
    ]:
        world.executor.on(f"/{skill}", reply)
        answer = world.agent.invoke(skill).json()
        assert (answer["code"], answer["data"]) == (code, data), reply
        assert "private" not in str(answer)
        assert ("No such order" in answer["message"]) == (code == "executor_rejected")
    assert world.executor.got("/elsewhere") == []


@pytest.mark.parametrize(
    ("level", "expected"), [("read", (504, "executor_timeout")), ("write", (502, "outcome_unknown"))]
)
def test_the_timeout_ends_a_call(world, level, expected):
    url = world.executor.on("/slow", world.executor.hang)
    world.publish(
        permission_level=level, requires_approval=False, executor={"url": url, "timeout_seconds": 0.2}
    )
    response = world.agent.invoke("order_status")
    assert (refusal(response), response.json()["retryable"]) == (expected, level == "read")


def test_a_receipt_covers_every_other_field(world):
    world.publish()
    world.executor.on("/order_status", {"total": 2.0, "id": 10**25, "name": "发票"})
    answer = ok(world.agent.invoke("order_status"))

    def valid(answer):
        return ok(world.agent.post("/v1/receipts/verify", content=json.dumps(answer, sort_keys=True)))[
            "valid"
        ]

    assert valid(answer)
    assert valid(answer | {"data": answer["data"] | {"total": 2}})
    assert not valid(answer | {"extra": 1})
    assert not any(valid(answer | {field: "made up"}) for field in answer)


def test_text_that_postgres_refuses_costs_no_record(world):
    world.publish()
    ok(world.agent.invoke("order_status", {"order_id": "a\0b"}, trace_id="t\0"))
    world.agent.invoke("no\0skill")
    ok(world.agent.invoke("order_status"))
    assert world.server.query(sa.select(CallRow.code).order_by(CallRow.id)) == [
        ("ok",),
        ("skill_not_found",),
        ("ok",),
    ]


def test_a_skill_without_an_executor_answers_with_its_instructions(world):
    world.publish("write-well", parameters=None, executor=None, instructions="Be brief.")
    assert ok(world.agent.invoke("write_well"))["data"]["instructions"] == "Be brief."


def test_a_refused_address_names_the_setting(start):
    world = start(executor_allow_list="127.0.0.2/32")
    world.publish()
    assert "SKILL_REGISTRY_EXECUTOR_ALLOW_LIST" in ok(world.agent.invoke("order_status"), 502)["message"]
    assert world.executor.requests == []


def test_the_record_keeps_a_reply_that_breaks_the_contract(world):
    output = {"type": "object", "properties": {"amount": {"type": "number"}}}
    world.publish("refund", permission_level="write", requires_approval=False, output=output)
    refund = {"id": "R77", "amount": "12.50", "password": "hunter22"}
    for reply in (
        refund,
        refund | {"lines": ["x" * 100] * 1000},
        Reply(b"Refund R77 made, password=hunter22"),
    ):
        world.executor.on("/refund", reply)
        answer = ok(world.agent.invoke("refund"), 502)
        assert (answer["code"], answer["data"], answer["retryable"]) == ("invalid_output", None, False)
        assert "did run" in answer["message"]
        kept = str(ok(world.author.get(f"/v1/calls/{answer['invocation_id']}"))["result"])
        assert ("R77" in kept, "hunter22" in kept) == (True, False)


@pytest.mark.parametrize("envelope", [False, True])
@pytest.mark.parametrize("lines", [1, 1000])
def test_a_kept_reply_has_its_id_and_none_of_its_sensitive_fields(world, envelope, lines):
    fields = {"amount": {"type": "number"}, "patient": {"type": "object", "sensitive": True}}
    reply = {"patient": {"ward": 3, "name": "Roe"}, "lines": ["x" * 100] * lines, "id": "R77", "amount": "1"}
    world.publish(
        "refund",
        permission_level="write",
        requires_approval=False,
        output={"type": "object", "properties": fields},
        executor={"url": world.executor.on("/refund", reply), "envelope": envelope},
    )
    answer = ok(world.agent.invoke("refund"), 502)
    kept = ok(world.agent.get(f"/v1/calls/{answer['invocation_id']}"))["result"]
    assert ("R77" in str(kept), "Roe" in str(kept)) == (True, False)


def test_a_read_that_breaks_the_contract_does_not_reach_its_caller_through_the_record(world):
    world.publish(postconditions=[{"check": "result.id == arguments.order_id"}])
    for reply in ({"id": "another customer's"}, Reply(b"\xff another customer's")):
        world.executor.on("/order_status", reply)
        answer = ok(world.agent.invoke("order_status", {"order_id": "mine"}), 502)
        assert ok(world.agent.get(f"/v1/calls/{answer['invocation_id']}"))["result"] is None
