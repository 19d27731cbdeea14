import asyncio
import datetime
import socket
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from skill_registry_server.outbound import client
from skill_registry_server.outbound.client import (
    AddressRefused,
    ConnectionLost,
    HttpClient,
    Reply,
    Unreachable,
)
from skill_registry_server.outbound.policy import AddressPolicy
from tests.support.postgres import free_port


def exchange(
    reply, method="GET", body=None, host="127.0.0.1", allow_list=(), tls=None, hang_up=True, times=1
):
    """Sends to a server that answers each request's head with these bytes. Returns the reply and the heads."""
    heads = []

    async def serve(reader, writer):
        while not reader.at_eof():
            heads.append((await reader.readuntil(b"\r\n\r\n"), writer.get_extra_info("peername")))
            writer.write(reply)
            if hang_up:
                writer.close()
                break

    async def run():
        outbound = HttpClient(AddressPolicy(allow_list, loopback=True), 1000)
        server = await asyncio.start_server(serve, "127.0.0.1", ssl=tls)
        url = f"http{'s' if tls else ''}://{host}:{server.sockets[0].getsockname()[1]}/a%2Fb?q=%26#fragment"
        try:
            return [await outbound.send(method, url, {"accept": "text/plain"}, body) for _ in range(times)][
                -1
            ]
        finally:
            await outbound.close()
            server.close()

    return asyncio.run(run()), heads


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nok",
        b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
    ],
)
def test_each_way_of_framing_a_reply(reply):
    got, [(head, _)] = exchange(reply, host="localhost")
    assert (got.status, got.body) == (200, b"ok")
    assert head.startswith(b"GET /a%2Fb?q=%26 HTTP/1.1\r\nHost: localhost:")
    assert head.lower().count(b"accept:") == 1


@pytest.mark.parametrize(
    "reply", [b"", b"nonsense\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok"]
)
def test_half_a_reply_is_no_reply(reply):
    with pytest.raises(ConnectionLost):
        exchange(reply)


@pytest.mark.parametrize(
    ("method", "reply", "connections"),
    [
        ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", 1),
        ("POST", b"HTTP/1.1 204 No Content\r\n\r\n", 1),
        ("POST", b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n", 3),
        ("GET", b"HTTP/1.1 204 No Content\r\n\r\nHTTP/1.1 500 Unasked\r\nContent-Length: 0\r\n\r\n", 3),
    ],
)
def test_a_connection_is_used_again_only_when_it_is_clean(method, reply, connections):
    got, heads = exchange(reply, method, hang_up=False, times=3)
    assert got.status < 300
    assert len({peer for _, peer in heads}) == connections


def test_the_policy_judges_the_address_that_a_name_resolves_to():
    with pytest.raises(AddressRefused, match="ALLOW_LIST"):
        exchange(b"", host="localhost", allow_list=["127.0.0.2"])


def test_an_untrusted_certificate_is_rejected(tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(days=1))
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "server.pem").write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    with pytest.raises(Unreachable, match="TLS"):
        exchange(b"HTTP/1.0 200 OK\r\n\r\n", tls=tls)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("30", 30),
        ("1.5", 1.5),
        ("Thu, 01 Jan 1970 00:02:00 GMT", 20),
        ("Thu Jan  1 00:02:00 1970", 20),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 0),
        ("9" * 400, 24 * 3600),
        ("-1", None),
        ("²", None),
        ("soon", None),
        ("", None),
    ],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert Reply(503, {"Retry-After": header}, b"").retry_after(now=100) == seconds


def test_a_busy_connection_follows_its_name_to_a_new_address(monkeypatch):
    port, records, resolve = free_port(), {"orders.test": "127.0.0.1"}, socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: resolve(records.get(host, host), *rest))
    monkeypatch.setattr(client, "MAX_CONNECTION_SECONDS", 0.1)

    async def say_own_address(reader, writer):
        while line := await reader.readline():
            if line == b"\r\n":
                address = writer.get_extra_info("sockname")[0].encode()
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n" + address)

    async def run():
        outbound = HttpClient(AddressPolicy(loopback=True), 1000)
        server = await asyncio.start_server(say_own_address, ["127.0.0.1", "127.0.0.2"], port)
        assert (await outbound.send("GET", f"http://orders.test:{port}/")).body == b"127.0.0.1"
        records["orders.test"] = "127.0.0.2"
        async with asyncio.timeout(10):
            while (await outbound.send("GET", f"http://orders.test:{port}/")).body != b"127.0.0.2":
                pass
        await outbound.close()
        server.close()

    asyncio.run(run())
