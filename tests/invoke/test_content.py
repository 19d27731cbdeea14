"""Replies that are more than JSON data: files, MCP content blocks, headers and the bodies of errors."""

import base64
import json
import os

import pytest

from tests.support.executor import Reply
from tests.support.upstream import SessionServer
from tests.support.world import ok

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
ASCII_PDF = b"%PDF-1.4\n%%EOF\n"
SECRET = "s3cr3t-of-the-shop"
WRITE = {"permission_level": "write", "requires_approval": False}


def b64(body):
    return base64.b64encode(body).decode()


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def resource(name, media_type, **body):
    return {"type": "resource", "resource": {"uri": f"attachment:///{name}", "mimeType": media_type, **body}}


IMAGE = {"type": "image", "data": b64(PNG), "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": b64(b"RIFF"), "mimeType": "audio/wav", "annotations": {"priority": 0.5}}
FOR_USER = {"annotations": {"audience": ["user"]}}
LINK = {"type": "resource_link", "uri": "demo://report/1", "name": "Report"}


def typed(body, content_type, disposition=None):
    named = {"Content-Disposition": disposition} if disposition else {}
    return Reply(body, headers={"Content-Type": content_type, **named})


def publish_http(world, reply, id="fetch", executor=None, **fields):
    world.publish(id, executor={"url": world.executor.on(f"/{id}", reply), **(executor or {})}, **fields)


def publish_mcp(world, result, executor=None, **fields):
    upstream = SessionServer()
    upstream.answer = lambda _: {"result": result}
    reached = {"type": "mcp", "url": world.executor.on("/mcp", upstream), "tool": "fetch"}
    world.publish("fetch", executor=reached | (executor or {}), **fields)


def with_secret(world):
    stored = world.author.put("/v1/teams/shop/secrets/key", json={"value": SECRET, "hosts": ["127.0.0.1"]})
    assert stored.is_success, stored.text
    return {"auth": {"secret": "key"}}


def over_mcp(world, name="fetch"):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
    accept = {"Accept": "application/json"}
    return ok(world.agent.post("/mcp", json=message, headers=accept))["result"]


def verifies(world, answer):
    return ok(world.agent.post("/v1/receipts/verify", json=answer))["valid"]


def record(reader, answer):
    return ok(reader.get(f"/v1/calls/{answer['invocation_id']}"))


def test_an_http_reply_arrives_as_what_it_is(world):
    publish_http(world, None)
    csv, named = "name\nZoë\n", "attachment; filename=\"plain.pdf\"; filename*=UTF-8''Zo%C3%AB.pdf"
    cases = [
        (typed(PNG, "image/png"), None, [IMAGE]),
        (
            typed(PNG, "IMAGE/PNG", 'inline; filename="../../a b.png"'),
            None,
            [IMAGE | {"_meta": {"skill-registry/filename": "a b.png"}}],
        ),
        (
            typed(ASCII_PDF, "application/pdf", named),
            None,
            [resource("Zo%C3%AB.pdf", "application/pdf", blob=b64(ASCII_PDF))],
        ),
        (
            typed(b"PK\3\4\0", "application/x-zip"),
            None,
            [resource("reply", "application/x-zip", blob="UEsDBAA=")],
        ),
        (typed(b"Zo\xeb", "text/csv"), None, [resource("reply", "text/csv", blob="Wm/r")]),
        (
            typed(b"hi", "application/octet-stream"),
            "hi",
            [resource("reply", "application/octet-stream", blob="aGk=") | FOR_USER],
        ),
        (typed(PNG, ""), None, [resource("reply", "application/octet-stream", blob=b64(PNG))]),
        (typed(b"7", "application/msgpack"), None, [resource("reply", "application/msgpack", blob="Nw==")]),
        (typed(b'{"a":1}\n{"a":2}\n', "application/x-ndjson"), '{"a":1}\n{"a":2}\n', None),
        (typed(b"", "text/plain", "inline; filename=a"), None, [resource("a", "text/plain", blob="")]),
        (
            typed(b'{"a": 1}', "text/plain", "inline; filename=a.json"),
            {"a": 1},
            [resource("a.json", "text/plain", text='{"a": 1}')],
        ),
        (
            typed(b"Zo\xeb", "text/csv; charset=latin1", "inline; filename=a.csv"),
            "Zoë",
            [resource("a.csv", "text/csv", blob="Wm/r") | FOR_USER],
        ),
        (typed(csv.encode("cp1252"), "text/csv; charset=windows-1252"), csv, None),
        (
            typed(csv.encode(), "text/csv", "attachment; filename=people.csv"),
            csv,
            [resource("people.csv", "text/csv", text=csv)],
        ),
        (typed('{"a": "Zoë"}'.encode("latin-1"), "application/json; charset=ISO-8859-1"), {"a": "Zoë"}, None),
        (typed('{"a": "東京"}'.encode("utf-16"), 'application/json; charset="utf-16"'), {"a": "東京"}, None),
        (typed('["表"]'.encode("shift_jis"), "text/plain; charset=Shift_JIS"), ["表"], None),
        (typed('["é"]'.encode(), "application/json; charset=utf8mb4"), ["é"], None),
    ]
    for reply, data, content in cases:
        world.executor.on("/fetch", reply)
        answer = ok(world.agent.invoke("fetch"))
        assert (answer["data"], answer.get("content")) == (data, content), reply
        assert verifies(world, answer)


def test_a_plain_answer_has_neither_content_nor_headers(world):
    publish_http(world, Reply({"a": 1}, headers={"X-Request-Id": "7"}))
    assert not {"content", "headers"} & ok(world.agent.invoke("fetch")).keys()


def test_a_file_does_not_meet_an_output_that_describes_data(world):
    publish_http(world, typed(PNG, "image/png"), output={"type": "object"})
    publish_http(world, typed(PNG, "image/png"), "binary", output={"type": "string", "format": "binary"})
    assert "the reply is a file (image/png)" in ok(world.agent.invoke("fetch"), 502)["message"]
    assert ok(world.agent.invoke("binary"))["content"] == [IMAGE]


@pytest.mark.parametrize(
    ("result", "data"),
    [
        ({"content": [text("Before"), IMAGE, text("After"), AUDIO, LINK]}, "Before\nAfter"),
        ({"content": [resource("a.txt", "text/plain", text="A")]}, None),
        ({"content": [text("One"), text("Two")]}, "One\nTwo"),
        ({"content": [text("Psst", annotations={"audience": ["user"]})]}, "Psst"),
        ({"content": [text("It is warm.")], "structuredContent": {"celsius": 30}}, {"celsius": 30}),
        ({"content": [IMAGE], "structuredContent": {"file": IMAGE}}, {"file": IMAGE}),
    ],
)
def test_an_mcp_servers_blocks_arrive_unchanged(world, result, data):
    publish_mcp(world, result)
    answer, passed_on = ok(world.agent.invoke("fetch")), over_mcp(world)
    assert (answer["data"], answer["content"]) == (data, result["content"])
    assert passed_on["content"] == result["content"]
    assert passed_on.get("structuredContent") == result.get("structuredContent")


def test_text_that_only_spells_the_data_is_kept_for_mcp_clients_alone(world):
    publish_mcp(world, {"content": [text('{\n  "a": 1\n}')], "structuredContent": {"a": 1}})
    assert "content" not in ok(world.agent.invoke("fetch"))
    assert over_mcp(world)["content"] == [text('{\n  "a": 1\n}')]


def test_a_block_that_a_client_could_not_read_becomes_text(world):
    publish_mcp(world, {"content": [{"type": "video", "url": "v"}, IMAGE]})
    assert over_mcp(world)["content"] == [text('{"type":"video","url":"v"}'), IMAGE]


def test_a_tools_error_keeps_its_blocks_and_data(world):
    publish_mcp(world, {"content": [text("No."), IMAGE], "structuredContent": {"line": 3}, "isError": True})
    answer, result = ok(world.agent.invoke("fetch"), 424), over_mcp(world)
    assert (answer["data"], answer["content"]) == ({"line": 3}, [text("No."), IMAGE])
    assert result["isError"] and result["content"][:2] == [text("No."), IMAGE]


def test_a_receipt_covers_the_blocks_and_an_mcp_result_holds_them_once(world):
    publish_http(world, typed(PNG, "image/png"))
    result = over_mcp(world)
    answer = result["_meta"]["skill-registry/answer"]
    assert json.dumps(result).count(b64(PNG)) == 1
    assert verifies(world, answer) and verifies(world, answer | {"content": result["content"]})
    for forged in ({"content": [IMAGE | {"data": "AAAA"}]}, {"content": []}, {"headers": {"location": "/"}}):
        assert not verifies(world, answer | forged)


def test_a_file_of_ten_mebibytes_is_replayed_and_its_record_describes_it(world):
    body = b"\xff" + os.urandom(10 * 2**20)
    publish_mcp(world, {"content": [resource("a.zip", "application/zip", blob=b64(body))]}, **WRITE)
    first, again = (ok(world.agent.invoke("fetch", key="k")) for _ in range(2))
    assert base64.b64decode(first["content"][0]["resource"]["blob"]) == body
    assert again == first and verifies(world, again)
    assert record(world.agent, first)["content"] == [
        {"type": "resource", "mimeType": "application/zip", "uri": "attachment:///a.zip", "bytes": len(body)}
    ]


def test_summary_only_leaves_out_the_data_but_not_the_files_or_headers(world):
    publish_mcp(world, {"content": [text("A long story"), IMAGE]})
    publish_http(world, Reply({"a": 1}, 201, {"Location": "/a/1"}), "create")
    assert ok(world.agent.invoke("fetch", summary_only=True))["content"] == [IMAGE]
    assert ok(world.agent.invoke("create", summary_only=True))["headers"] == {"location": "/a/1"}


def test_the_executors_secret_is_redacted_from_text_and_files(world):
    echo = f"key={SECRET};".encode()
    blocks = [text(echo.decode()), resource("a", "application/pdf", blob=b64(SECRET.encode() + b"\xff"))]
    auth = with_secret(world)
    publish_mcp(world, {"content": blocks}, auth)
    publish_http(world, typed(echo, "application/pdf"), "pdf", auth)
    assert ok(world.agent.invoke("fetch"))["content"] == [
        text("key=[secret];"),
        resource("a", "application/pdf", blob=b64(b"[secret]\xff")),
    ]
    assert ok(world.agent.invoke("pdf"))["content"][0]["resource"]["blob"] == b64(b"key=[secret];")


def test_location_link_and_declared_headers_reach_programs_and_the_model(world):
    sent = {"Location": "/tickets/T77", "Link": f'</t?page=2&key={SECRET}>; rel="next"', "X-Total": "9"}
    reply = Reply(b"", 201, sent | {"X-Other": "1", "Set-Cookie": "a=b"})
    publish_http(world, reply, executor=with_secret(world) | {"reply_headers": ["X-Total", "ETag"]})
    headers = {"location": "/tickets/T77", "link": '</t?page=2&key=[secret]>; rel="next"', "x-total": "9"}
    assert ok(world.agent.invoke("fetch"))["headers"] == headers
    assert json.loads(over_mcp(world)["content"][-1]["text"]) == {"headers": headers}
    cookies = world.manifest("other", executor={"url": world.executor.url, "reply_headers": ["Set-Cookie"]})
    assert "holds credentials" in world.author.post("/v1/skills", json=cookies).text


def test_a_long_header_is_read(world):
    link = f'</t?cursor={"a" * 20_000}>; rel="next"'
    publish_http(world, Reply([], headers={"Link": link}))
    assert ok(world.agent.invoke("fetch"))["headers"] == {"link": link}


def test_a_write_in_doubt_keeps_its_headers(world):
    publish_http(world, Reply(b"", 303, {"Location": "/tickets?id=T77"}), **WRITE)
    answer = ok(world.agent.invoke("fetch"), 502)
    assert (answer["code"], answer["headers"]) == ("outcome_unknown", {"location": "/tickets?id=T77"})


def test_a_304_says_that_nothing_changed(world):
    named = {"ETag": '"a"', "Content-Disposition": "inline; filename=a.txt"}
    publish_http(world, Reply(b"", 304, named), executor={"reply_headers": ["ETag"]})
    answer = ok(world.agent.invoke("fetch"))
    assert (answer["data"], answer.get("content"), answer["headers"]) == (None, None, {"etag": '"a"'})
    assert over_mcp(world)["content"][0]["text"].startswith("Not modified")


def test_an_envelopes_caption_does_not_hide_its_data_from_the_model(world):
    reply = {"code": "ok", "data": [1, 2], "content": [text("A caption.")]}
    publish_http(world, reply, executor={"envelope": True})
    assert over_mcp(world)["content"] == [text("A caption."), text("[1,2]")]


def test_a_rejection_keeps_what_it_says_of_a_secret_but_not_the_secret(world):
    said = {"password": ["is too short"], "token": "required", "detail": "password: not accepted"}
    body = {
        "message": "Not for open-sesame",
        "errors": said,
        "input": "open-sesame",
        "api_key": "k3y-of-ours",
    }
    context = [{"name": "pin", "type": "string", "sensitive": True}]
    publish_http(world, Reply(body, 422), context=context, **WRITE)
    composite(world, [{"id": "new", "skill": "fetch"}])
    alone, run = (ok(world.agent.invoke(id, context={"pin": "open-sesame"}), 424) for id in ("fetch", "both"))
    kept = {"message": "Not for [masked]", "errors": said, "input": "[masked]", "api_key": "[masked]"}
    assert alone["data"] == run["data"]["reply"] == kept
    assert "sesame" not in json.dumps([alone, run])


@pytest.mark.parametrize("body", [b"", {"job": 7}])
def test_a_202_says_that_the_work_was_accepted(world, body):
    publish_http(world, Reply(body, 202), **WRITE)
    assert "accepted the work, but has not finished" in ok(world.agent.invoke("fetch"))["message"]
    assert json.dumps(over_mcp(world)["content"]).count("accepted the work") == 1


def test_a_202_that_is_not_the_promised_result_still_says_where_the_work_is(world):
    output = {"type": "object", "required": ["report"]}
    publish_http(world, Reply({"job": 7}, 202, {"Location": "/jobs/7"}), output=output, **WRITE)
    answer = ok(world.agent.invoke("fetch"), 502)
    assert "accepted the work" in answer["message"] and answer["headers"] == {"location": "/jobs/7"}


def test_a_rejections_body_reaches_programs_and_the_model(world):
    body = {"message": "Invalid", "errors": [{"field": "title", "code": "missing"}], "sent": SECRET}
    publish_http(world, Reply(body, 409, {"Location": "/tickets/T1"}), executor=with_secret(world))
    answer, kept = ok(world.agent.invoke("fetch"), 424), body | {"sent": "[secret]"}
    assert (answer["data"], answer["headers"]) == (kept, {"location": "/tickets/T1"})
    assert json.loads(over_mcp(world)["content"][0]["text"])["data"] == kept


@pytest.mark.parametrize("store_payloads", [True, False])
def test_only_the_owner_sees_why_an_executor_failed(world, store_payloads):
    reply = Reply(f"KeyError: 'sku' with password=hunter22 and {SECRET}".encode(), 500)
    publish_http(world, reply, executor=with_secret(world), store_payloads=store_payloads)
    answer = ok(world.agent.invoke("fetch"), 502)
    assert "KeyError" not in json.dumps([answer, record(world.agent, answer)])
    why = "KeyError: 'sku' with password=[masked] and [secret]"
    assert record(world.author, answer)["executor_error"] == (why if store_payloads else None)


def composite(world, steps, **fields):
    world.publish("both", executor={"type": "composite", "steps": steps, **fields}, parameters=None, **WRITE)


def test_a_composite_uses_and_returns_its_steps_headers_and_content(world):
    publish_http(world, Reply(b"", 201, {"Location": "/tickets/T77"}), "create")
    publish_http(world, typed(PNG, "image/png"), "draw")
    steps = [
        {"id": "new", "skill": "create"},
        {"id": "chart", "skill": "draw", "arguments": {"order_id": "headers.new.location"}},
    ]
    result = "{type: content.chart[0].mimeType}"
    composite(world, steps, result=result, content="content.chart", headers="headers.new")
    answer = ok(world.agent.invoke("both"))
    assert world.executor.got("/draw")[0].json == {"order_id": "/tickets/T77"}
    assert (answer["content"], answer["headers"]) == ([IMAGE], {"location": "/tickets/T77"})
    assert over_mcp(world, "both")["content"][:2] == [IMAGE, text('{"type":"image/png"}')]


@pytest.mark.parametrize(("fields", "content"), [({}, [IMAGE]), ({"result": "steps.chart"}, None)])
def test_a_composite_returns_its_steps_files_unless_it_selects_a_result(world, fields, content):
    publish_http(world, typed(PNG, "image/png"), "draw")
    composite(world, [{"id": "chart", "skill": "draw"}], **fields)
    assert ok(world.agent.invoke("both")).get("content") == content


def test_a_steps_rejection_is_passed_on_and_is_not_taken_for_a_composites_report(world):
    body = {"took_effect": ["all"], "errors": {"title": "is missing"}}
    publish_http(world, Reply(body, 422), "create", **WRITE)
    composite(world, [{"id": "new", "skill": "create"}])
    report = ok(world.agent.invoke("both"), 424)["data"]
    assert (report["took_effect"], report["reply"]) == ([], body)
