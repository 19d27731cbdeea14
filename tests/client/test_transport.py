"""The command line and the clients share a transport, and differ in what they repeat."""

import socket
import threading

import pytest

from skill_registry import Client, Unreachable
from skill_registry.address import Address
from skill_registry.connection import Connection


@pytest.fixture
def hanging_up():
    """The URL of a server that hangs up on every request, and the requests that it has read."""
    requests = []

    def serve():
        while request := (connection := listener.accept()[0]).recv(65536):
            requests.append(request)
            connection.close()
        connection.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", requests
        socket.create_connection(listener.getsockname()).close()
        thread.join()


def test_the_command_line_never_repeats_a_request(hanging_up):
    url, requests = hanging_up
    with pytest.raises(Unreachable, match="may have acted"):
        Connection(Address(url, "token")).post("/v1/skills")
    assert len(requests) == 1


def test_a_client_repeats_a_read_once(hanging_up):
    url, requests = hanging_up
    with pytest.raises(Unreachable, match="No answer from"):
        Client(url, "token").skills()
    assert len(requests) == 2
