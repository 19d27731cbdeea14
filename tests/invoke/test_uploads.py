"""Files as arguments: how they reach executors, their limits, and what is kept of them."""

import hashlib
import json
import random

import pytest

from tests.support.executor import Reply
from tests.support.uploads import PARAMETERS, PNG, b64, last_parts, publish_upload
from tests.support.world import ok, refusal, version_path

MIB = 2**20
IMAGE = {"name": "a.png", "base64": b64(PNG)}
TOO_LARGE = (413, "too_large")


def over_mcp(world, params, method="tools/call", path="/mcp"):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return world.agent.post(path, json=message, headers={"Accept": "application/json"})


def publish_put(world, **fields):
    url = world.executor.on("/put", {})
    world.publish(
        "put",
        parameters={"file": "file", "tag": {"default": "x"}},
        executor={"url": url, "body": "binary"},
        **fields,
    )


def test_files_go_as_parts_beside_the_other_fields(world):
    publish_upload(world)
    pages = [
        {"name": 'C:\\tmp\\报告"; x=".txt', "text": "é\r\n--"},
        {"name": "empty", "media_type": "application/x-thing", "base64": ""},
        {"type": "image", "data": b64(PNG), "mimeType": "image/png"},
    ]
    ok(world.agent.invoke("attach", {"note": "hi", "cover": IMAGE | {"text": None}, "pages": pages}))
    assert last_parts(world) == [
        ("note", None, None, b"hi"),
        ("cover", "a.png", "image/png", PNG),
        ("pages", "报告%22; x=%22.txt", "text/plain", "é\r\n--".encode()),
        ("pages", "empty", "application/x-thing", b""),
        ("pages", "image.png", "image/png", PNG),
    ]


def test_a_file_goes_as_the_body(world):
    publish_put(world)
    ok(world.agent.invoke("put", {"file": IMAGE | {"name": 'é".png'}}))
    request = world.executor.requests[-1]
    assert (request.path, request.body, request.headers["Content-Type"]) == ("/put?tag=x", PNG, "image/png")
    assert (
        request.headers["Content-Disposition"]
        == "attachment; filename=\"__.png\"; filename*=UTF-8''%C3%A9%22.png"
    )


def test_a_bad_file_is_refused_with_its_cause(world):
    publish_upload(world)
    for file, cause in [
        ({"name": "a.txt"}, "either `text` or `base64`"),
        (IMAGE | {"text": "x"}, "either `text` or `base64`"),
        ({"base64": "not base64!"}, "not valid base64"),
        (IMAGE | {"name": "a\r\nX: 1"}, "control character"),
        (IMAGE | {"name": "a/.."}, "a file's name"),
        (IMAGE | {"media_type": "image/png\r\nX: 1"}, "media type"),
        ("/home/me/a.png", "object"),
    ]:
        answer = ok(world.agent.invoke("attach", {"pages": [IMAGE, file]}), 422)
        assert [(each["pointer"], cause in each["detail"]) for each in answer["errors"]] == [
            ("/pages/1", True)
        ]
    assert world.executor.requests == []


def test_a_manifest_must_send_files_where_they_can_go(world):
    for parameters, executor, cause in [
        ({"f": "file"}, {"body": "form"}, "must go in the body"),
        ({"f": "file"}, {"send": {"f": {"to": "query"}}}, "must go in the body"),
        ({"f": "string"}, {"body": "binary", "send": {"f": {"to": "body"}}}, "give it `type: file`"),
        ({"f": PARAMETERS["pages"]}, {"body": "binary"}, "holds one file"),
        ({"f": {"type": "object", "properties": {"g": {"type": "file"}}}}, {}, "only a parameter"),
    ]:
        manifest = world.manifest(parameters=parameters, executor={"url": world.executor.url} | executor)
        assert cause in json.dumps(ok(world.author.post("/v1/skills", json=manifest), 422)["errors"])


def test_a_file_at_the_limit_goes_over_rest_and_mcp(world):
    publish_put(world)
    content = random.Random(0).randbytes(16 * MIB)
    arguments = {"file": {"base64": b64(content)}}
    ok(world.agent.invoke("put", arguments, key="k"))
    assert ok(over_mcp(world, {"name": "put", "arguments": arguments}))["result"]["isError"] is False
    assert [request.body == content for request in world.executor.requests] == [True, True]
    assert refusal(world.agent.invoke("put", {"file": {"base64": b64(content + b"x")}})) == TOO_LARGE


def test_a_large_file_goes_through_search_mode(world):
    publish_put(world)
    call = {"skill": "put", "arguments": {"file": {"text": '"a",\n' * MIB}}}
    ok(over_mcp(world, {"name": "invoke_skill", "arguments": call}, path="/mcp?mode=search"))
    assert len(world.executor.requests[-1].body) == 5 * MIB


def test_a_trial_takes_a_large_file_but_no_other_large_value(world):
    executor = {"url": world.executor.on("/attach", {}), "body": "multipart"}
    path = version_path(world.approve(world.register(parameters=PARAMETERS, executor=executor))) + "/try"
    long = "x" * 2 * MIB
    ok(world.author.post(path, json={"arguments": {"cover": {"text": long}}}))
    assert last_parts(world)[0][3] == long.encode()
    assert refusal(world.author.post(path, json={"arguments": {"note": long}})) == TOO_LARGE


def test_only_files_may_pass_the_usual_limit(world):
    publish_upload(world)
    world.publish("plain", parameters={"note": "object"})
    long = "x" * (MIB + 1)
    for response in [
        world.agent.invoke("attach", {"note": long, "cover": IMAGE}),
        world.agent.invoke("attach", {"cover": IMAGE}, context={"a": long}),
        world.agent.invoke("attach", {"pages": [IMAGE] * 101}),
        world.agent.invoke("plain", {"note": {"text": long}}),
        world.agent.post("/v1/invoke", content=b"[" * (MIB + 1)),
        world.agent.post("/v1/search", json={"query": "a", "context": {"text": long}}),
        over_mcp(world, {"arguments": {"cover": {"text": long}}}, "ping"),
    ]:
        assert refusal(response) == TOO_LARGE
    assert world.executor.requests == []


@pytest.mark.both_databases
def test_an_approval_shows_a_description_and_holds_for_those_bytes(world):
    publish_upload(world, permission_level="write")
    sent, other = ({"cover": {"name": "pay.txt", "text": text}} for text in ("pay 10", "pay 99"))
    digest = hashlib.sha256(b"pay 10").hexdigest()
    described = {
        "cover": {"name": "pay.txt", "media_type": "text/plain", "sha256": digest, "$omitted_bytes": 6}
    }
    path = f"/v1/approvals/{ok(world.agent.invoke('attach', sent), 202)['approval_id']}"
    assert ok(world.approver.get(path))["arguments"] == described
    ok(world.approver.post(path, json={"decision": "approve"}))
    assert world.agent.invoke("attach", other).json()["code"] == "approval_required"
    answer = ok(world.agent.invoke("attach", sent))
    assert ok(world.author.get(f"/v1/calls/{answer['invocation_id']}"))["arguments"] == described


def test_a_composite_passes_on_a_download_and_its_own_file(world):
    content = PNG * 20_000
    headers = {"Content-Type": "application/pdf", "Content-Disposition": 'attachment; filename="q1.pdf"'}
    world.publish("fetch", executor={"url": world.executor.on("/fetch", Reply(content, headers=headers))})
    publish_upload(world)
    steps = [
        {"id": "get", "skill": "fetch", "version": "1.x"},
        {
            "id": "put",
            "skill": "attach",
            "version": "1.x",
            "arguments": {"cover": "input.cover", "pages": "content.get"},
        },
    ]
    world.publish("copy", parameters={"cover": "file"}, executor={"type": "composite", "steps": steps})
    ok(world.agent.invoke("copy", {"cover": IMAGE}))
    assert last_parts(world) == [
        ("cover", "a.png", "image/png", PNG),
        ("pages", "q1.pdf", "application/pdf", content),
    ]
