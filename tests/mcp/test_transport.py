import subprocess
import sys

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from skill_registry_server.mcp.transport import Transport
from tests.support.world import ok, refusal

MODERN = "2026-07-28"
ANSWER = "skill-registry/answer"


def post(client, method, params=None, version=MODERN, headers=None, path="/mcp"):
    params = dict(params or {})
    sent = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": version}
    if version == MODERN:
        prefix = "io.modelcontextprotocol/"
        envelope = {f"{prefix}protocolVersion": version, f"{prefix}clientCapabilities": {}}
        params["_meta"] = envelope | params.get("_meta", {})
        sent |= {"Mcp-Method": method, "Mcp-Name": str(params.get("name", ""))}
    body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
    return client.post(path, json=body, headers=sent | (headers or {}))


def test_the_shortcut_responds_as_the_sdk_does(world, monkeypatch):
    parameters = {"type": "object", "properties": {"note": {"default": None}, "any": True}}
    world.publish(parameters=parameters, output={"type": "object"})
    requests = [
        ("tools/list", {}),
        ("tools/list", {"_meta": {"skill-registry/context": 1}}),
        ("tools/call", {"name": "order_status", "arguments": {"note": None, "any": [10**20, 1.5]}}),
        ("tools/call", {"name": "order_status", "arguments": {"other": 1}}),
        ("tools/call", {"name": "order_status", "arguments": [1]}),
        ("tools/call", {"name": "order_status", "_meta": {"skill-registry/version": "what"}}),
        ("tools/call", {"name": 5}),
        ("tools/call", {}),
    ]

    def answers():
        for version in (*HANDSHAKE_PROTOCOL_VERSIONS, MODERN):
            for method, params in requests:
                response = post(world.agent, method, params, version)
                body = response.json()
                if answer := body.get("result", {}).get("_meta", {}).get(ANSWER):
                    del answer["invocation_id"], answer["receipt"]
                yield response.status_code, body

    shortcuts, take = [], Transport._shortcut
    monkeypatch.setattr(Transport, "_shortcut", lambda *given: shortcuts.append(1) or take(*given))
    short = list(answers())
    assert len(shortcuts) == 5 * 5
    monkeypatch.setattr(Transport, "_is_regular", lambda *_: False)
    assert short == list(answers())


def test_the_sdk_decides_what_a_client_accepts(world):
    for accept, status in [("*/*", 200), ("application/json", 200), ("application/json-seq", 406)]:
        assert post(world.agent, "tools/list", headers={"Accept": accept}).status_code == status


def test_a_token_is_needed_and_foreign_pages_are_refused(start):
    world = start(public_url="https://skills.example.com/registry")
    anonymous = post(world.client(), "tools/list")
    assert (anonymous.status_code, anonymous.headers["www-authenticate"]) == (401, "Bearer")
    for origin, status in [("https://skills.example.com", 200), ("https://example.org", 403), ("null", 403)]:
        assert post(world.agent, "tools/list", headers={"Origin": origin}).status_code == status


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"{", 400),
        (b'{"a": NaN}', 400),
        (b"\xff", 400),
        (b"[]", 400),
        (b"[" * 99 + b"]" * 99, 413),
        (b" " * 2**21, 413),
    ],
    ids=["broken", "nan", "not-utf-8", "batch", "deep", "large"],
)
def test_a_bad_body_is_refused(world, content, status):
    response = world.agent.post("/mcp", content=content, headers={"Content-Type": "application/json"})
    assert response.status_code == status


def test_bad_options_name_their_cause(world):
    assert refusal(post(world.agent, "tools/list", path="/mcp?mode=all")) == (422, "invalid_request")
    assert "JSON object" in ok(post(world.agent, "tools/list", headers={"Skill-Context": "1"}), 422)["detail"]


def test_the_sdk_is_not_loaded_at_start_up():
    subprocess.run(
        [sys.executable, "-c", "import sys, skill_registry_server.main; assert 'mcp' not in sys.modules"],
        check=True,
    )
