"""A client that stalls or never stops is cut off, and the others are still answered."""

import json
import socket
from contextlib import suppress

import pytest

from skill_registry_server.web import connections, requests
from tests.support.servers import ADMIN_TOKEN, eventually
from tests.support.world import ok

GET = b"GET /healthz HTTP/1.1\r\nHost: registry\r\n"
TOKEN = f"Authorization: Bearer {ADMIN_TOKEN}\r\n".encode()
CHUNKED = b"POST /v1/skills HTTP/1.1\r\n" + TOKEN + b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.3)
    monkeypatch.setattr(requests, "STALL_SECONDS", 0.3)


def connect(world, first=b""):
    client = socket.create_connection(("127.0.0.1", world.admin.base_url.port), timeout=20)
    client.sendall(first)
    return client


def is_cut_off(client, more):
    try:
        client.sendall(more)
    except ConnectionError:
        return True
    return False


def answer(client):
    with client, client.makefile("rb") as stream:
        status = int(stream.readline().split()[1])
        headers = dict(line.rstrip().split(b": ", 1) for line in iter(stream.readline, b"\r\n"))
        return status, json.loads(stream.read(int(headers[b"content-length"]))).get("code")


def test_a_request_that_never_ends_is_cut_off(world, impatient):
    with connect(world) as silent:
        assert silent.recv(1) == b""
    refused_early = b"POST /v1/skills HTTP/1.1\r\nContent-Length: 99999\r\n\r\n"
    for first in (GET + b"Slow: ", GET + b"\r\n" + GET + b"Slow: ", refused_early):
        with connect(world, first) as client:
            eventually(lambda client=client: is_cut_off(client, b"a"))


def test_a_body_that_drips_gets_408_at_every_door(world, impatient):
    for path in (b"/v1/skills", b"/v1/invoke", b"/v1/search", b"/v1/bundles", b"/mcp"):
        headers = b"Content-Type: application/json\r\nContent-Length: 99\r\n\r\n{"
        assert answer(connect(world, b"POST %b HTTP/1.1\r\n" % path + TOKEN + headers))[0] == 408, path


def test_a_reply_that_is_never_read_is_dropped_but_a_slow_call_is_not(world, impatient):
    world.executor.on("/large", "x" * 8_000_000)
    world.executor.on("/slow", lambda _: world.executor.released.wait(1))
    for skill in ("large", "slow"):
        world.publish(skill)
    head = (
        f"POST /v1/invoke HTTP/1.1\r\nAuthorization: Bearer {world.agent.token}\r\nContent-Length: 17\r\n\r\n"
    )
    with connect(world, head.encode() + b'{"skill":"large"}') as deaf:
        assert ok(world.agent.invoke("slow"))["code"] == "ok"
        eventually(lambda: is_cut_off(deaf, b"\r\n"))


def test_headers_and_pipelining_are_bounded(world):
    assert answer(connect(world, GET + b"Long: " + b"a" * 65_000 + b"\r\n\r\n"))[0] == 200
    assert answer(connect(world, GET + b"Long: " + b"a" * 65_536)) == (431, "too_large")
    assert answer(connect(world, b"\x16\x03\x01 not HTTP\r\n\r\n")) == (400, "malformed_request")
    for first, again in (
        (b"GET /", b"a"),
        (GET, b"Many: a\r\n"),
        (CHUNKED + b"1\r\n{\r\n0\r\n", b"Trailer: a\r\n"),
        (b"", GET + b"\r\n"),
    ):
        with connect(world, first) as client, suppress(ConnectionError):
            client.sendall(again * (32_000_000 // len(again)))
            pytest.fail(f"The server took 32 MB of {again}.")
    ok(world.admin.get("/healthz"))
