from email import message_from_bytes
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from skill_registry_server.core.errors import Invalid
from skill_registry_server.invoke.executors.http.request import build_request
from skill_registry_server.manifest.executors.http import HttpExecutor

COLORS, RGB = ["blue", "black"], {"R": 100, "G": 200}


def request(arguments, path="/things", **fields):
    executor = HttpExecutor(url=f"http://api.test{path}", **fields)
    return build_request(executor, executor.url, arguments)


def test_without_a_mapping_arguments_are_posted_as_json():
    assert request({"n": 10**20, "name": "发票"}) == (
        "POST",
        "http://api.test/things",
        {"Content-Type": "application/json"},
        '{"n":100000000000000000000,"name":"发票"}'.encode(),
    )


def test_unmapped_arguments_fill_placeholders_and_then_the_query():
    sent = request({"id": 7.0, "all": True, "skip": None, "q": "a&b"}, "/订单/{id}?v=2&q={q}", method="GET")
    assert sent == ("GET", "http://api.test/%E8%AE%A2%E5%8D%95/7?v=2&q=a%26b&all=true", {}, None)


@pytest.mark.parametrize(
    ("place", "style", "explode", "value", "expected"),
    [
        ("path", "simple", False, COLORS, "/blue,black"),
        ("path", "simple", False, RGB, "/R,100,G,200"),
        ("path", "simple", True, RGB, "/R=100,G=200"),
        ("path", "label", False, COLORS, "/.blue,black"),
        ("path", "label", True, COLORS, "/.blue.black"),
        ("path", "matrix", False, RGB, "/;color=R,100,G,200"),
        ("path", "matrix", True, COLORS, "/;color=blue;color=black"),
        ("path", "matrix", True, RGB, "/;R=100;G=200"),
        ("query", "form", None, COLORS, "/?color=blue&color=black"),
        ("query", "form", None, RGB, "/?R=100&G=200"),
        ("query", "form", False, ["a,b", "c"], "/?color=a%2Cb,c"),
        ("query", "spaceDelimited", None, COLORS, "/?color=blue%20black"),
        ("query", "pipeDelimited", None, COLORS, "/?color=blue%7Cblack"),
        ("query", "deepObject", True, {"a": {"b": 1}}, "/?color%5Ba%5D%5Bb%5D=1"),
        ("query", "json", None, {"a": 1}, "/?color=%7B%22a%22%3A1%7D"),
    ],
)
def test_styles_follow_openapi(place, style, explode, value, expected):
    send = {"color": {"to": place, "style": style, "explode": explode}}
    sent = request({"color": value}, "/{color}" if place == "path" else "/", method="GET", send=send)
    assert sent.url == "http://api.test" + expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"./\\?#%&=;@: a\n好", "..", "%2e", "//h", "{q}"])).map("".join))
def test_no_value_changes_the_host_the_path_or_other_parameters(value):
    try:
        sent = request({"id": value, "q": value}, "/a/{id}/b", method="GET")
    except Invalid as refusal:
        assert [error.pointer for error in refusal.errors] == ["/id"]
        assert value == "" or "." in value
        return
    url = urlsplit(sent.url)
    assert (url.netloc, url.fragment) == ("api.test", "")
    assert [unquote(segment) for segment in url.path.split("/")] == ["", "a", value, "b"]
    assert parse_qsl(url.query) == [("q", value)]


@pytest.mark.parametrize("value", ["", ".", "..", "../admin", "a\\..\\b", "..;x", [], None])
def test_a_value_that_a_server_could_resolve_upwards_is_refused(value):
    with pytest.raises(Invalid) as refusal:
        request({"id": value}, "/users/{id}", method="DELETE")
    assert refusal.value.errors[0].pointer == "/id"


def test_headers_and_cookies():
    send = {"trace": {"to": "header", "name": "X-Trace"}, "session": {"to": "cookie"}}
    sent = request({"trace": COLORS, "session": "a; admin=1"}, method="GET", send=send, headers={"X-V": "2"})
    assert sent.headers == {"X-V": "2", "X-Trace": "blue,black", "Cookie": "session=a%3B%20admin%3D1"}
    with pytest.raises(Invalid) as refusal:
        request({"trace": "a\r\nHost: elsewhere"}, method="GET", send=send)
    assert refusal.value.errors[0].pointer == "/trace"


def test_bodies():
    renamed = {"body_id": {"to": "field", "name": "id"}}
    assert request({"id": 1, "body_id": 2, "a": None}, "/{id}", send=renamed).body == b'{"id":2,"a":null}'
    assert request({"to": "+1 2", "tag": COLORS}, body="form").body == b"to=%2B1%202&tag=blue&tag=black"
    whole = {"body": {"to": "body"}}
    assert request({"body": COLORS}, send=whole).body == b'["blue","black"]'
    assert request({}, send=whole)[2:] == ({}, None)
    xml = request({"body": "<a/>"}, send=whole, body="text", content_type="application/xml")
    assert xml[2:] == ({"Content-Type": "application/xml"}, b"<a/>")


def test_multipart_is_read_back_by_a_mime_parser():
    sent = request({"note": "a\r\n--b", "tag": COLORS, "rgb": RGB}, body="multipart")
    message = message_from_bytes(f"Content-Type: {sent.headers['Content-Type']}\r\n\r\n".encode() + sent.body)
    parts = [
        (p.get_param("name", header="content-disposition"), p.get_payload()) for p in message.get_payload()
    ]
    assert parts == [("note", "a\r\n--b"), ("tag", "blue"), ("tag", "black"), ("rgb", '{"R":100,"G":200}')]


@pytest.mark.parametrize(
    "fields",
    [
        {"send": {"host": {"to": "header"}}},
        {"send": {"a": {"to": "header", "name": "X_HTTP_Method_Override"}}},
        {"headers": {"Authorization": "Bearer key"}},
        {"send": {"id": {"to": "path"}}},
        {"method": "GET", "send": {"a": {"to": "field"}}},
        {"send": {"a": {"to": "body"}, "b": {"to": "field"}}},
        {"send": {"a": {"to": "query", "style": "matrix"}}},
    ],
)
def test_a_mapping_that_is_unsafe_or_cannot_work_is_refused(fields):
    with pytest.raises(ValidationError):
        HttpExecutor(url="http://api.test/", **fields)
