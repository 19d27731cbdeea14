"""The official conformance suite, on the scenarios that a server of tools and skills can meet.

The others need fixtures that no skill can be: resources and prompts with fixed names.
"""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.support.agents import publish_folder, run_node_tool
from tests.support.conformance_server import long_call_app, publish_long_calls
from tests.support.executor import Reply
from tests.support.jobs import TaskServer
from tests.support.upstream import SessionServer, serving

EVERY_REVISION = [
    *("tools-list", "tools-call-simple-text", "tools-call-error", "json-schema-2020-12"),
    *("resources-list", "prompts-list", "dns-rebinding-protection", "server-sse-multiple-streams"),
    *("tools-call-with-progress", "tools-call-image", "tools-call-audio"),
    *("tools-call-embedded-resource", "tools-call-mixed-content"),
]
INPUT_REQUIRED = [
    *("basic-elicitation", "basic-sampling", "basic-list-roots", "request-state", "multiple-input-requests"),
    *("multi-round", "missing-input-response", "result-type", "unsupported-methods", "tampered-state"),
    *("capability-check", "ignore-extra-params", "validate-input"),
]
TASKS = [
    *("lifecycle", "capability-negotiation", "wire-fields", "request-state-removal", "mrtr-input"),
    *("request-headers", "dispatch-and-envelope", "required-task-error", "mrtr-composition"),
]
"""The suite skips its tenth scenario, of status notifications, for every server."""
SCENARIOS = {
    "2025-11-25": [
        *(*EVERY_REVISION, "server-initialize", "server-session-lifecycle", "ping"),
        *(
            "tools-call-elicitation",
            "tools-call-sampling",
            "elicitation-sep1034-defaults",
            "elicitation-sep1330-enums",
        ),
    ],
    "2026-07-28": [
        *(*EVERY_REVISION, "server-stateless", "caching", "sep-2164-resource-not-found"),
        *("http-header-validation", "http-custom-header-server-validation"),
        *("sep-2640-skills-enumeration", "sep-2640-skills-manifest", "sep-2640-skills-directory"),
        *(f"input-required-result-{name}" for name in INPUT_REQUIRED),
    ],
}
# These two checks of server-stateless want a protocol error, where the registry gives a result that a model can read.
NOT_APPLICABLE = {"sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"}
# It wants a root `allOf` back, over which Anthropic refuses a host's whole list.
NOT_APPLICABLE.add("sep-2106-composition-keywords-preserved")
TEXT = {"type": "string"}
RICH_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": TEXT}}},
    "properties": {"address": {"$ref": "#/$defs/address"}, "phone": TEXT, "email": TEXT},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["address"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


def publish_what_the_suite_calls(world):
    for name in ("simple_text", "error_handling", "streaming_elicitation", "logging_tool"):
        world.publish(f"test_{name}")
    world.executor.on("/test_error_handling", Reply(status=500))
    numbers = count()
    for kind in ("tool", "prompt"):
        world.publish(f"test_trigger_{kind}_change")
    world.executor.on("/test_trigger_tool_change", lambda _: world.publish(f"tool_{next(numbers)}"))
    world.executor.on(
        "/test_trigger_prompt_change", lambda _: publish_folder(world, f"guide-{next(numbers)}")
    )
    world.publish("json_schema_2020_12_tool", parameters=RICH_SCHEMA)
    routed = {"type": "object", "properties": {"region": TEXT | {"x-mcp-header": "Region"}}}
    world.publish("test_custom_headers", parameters=routed)
    publish_folder(world)
    publish_content(world)


def publish_content(world):
    """Files from HTTP executors, and blocks from an MCP server."""
    png = b"\x89PNG\r\n\x1a\n"
    for name, body, media_type in (("image", png, "image/png"), ("audio", b"RIFF\0\0\0\0WAVE", "audio/wav")):
        world.publish(f"test_{name}_content")
        world.executor.on(f"/test_{name}_content", Reply(body, headers={"Content-Type": media_type}))
    resource = {
        "type": "resource",
        "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note"},
    }
    image = {"type": "image", "data": base64.b64encode(png).decode(), "mimeType": "image/png"}
    tools = {
        "test_embedded_resource": [resource],
        "test_multiple_content_types": [{"type": "text", "text": "Both:"}, image, resource],
    }
    upstream = SessionServer()
    upstream.answer = lambda call: {"result": {"content": tools[call["name"]]}}
    for name in tools:
        world.publish(
            name, executor={"type": "mcp", "url": world.executor.on("/mcp", upstream), "tool": name}
        )


def add_token(world, monkeypatch):
    """The suite has no option for a header."""
    door, header = world.server.app._mcp, (b"authorization", f"Bearer {world.agent.token}".encode())

    async def with_token(scope, receive, send):
        await door({**scope, "headers": [*scope["headers"], header]}, receive, send)

    monkeypatch.setattr(world.server.app, "_mcp", with_token)


@pytest.fixture
def long_calls(world):
    with serving(long_call_app()) as url:
        publish_long_calls(world, url)
        yield


@pytest.mark.external
@pytest.mark.usefixtures("long_calls")
@pytest.mark.parametrize("revision", SCENARIOS)
def test_the_scenarios_that_apply_pass(world, monkeypatch, tmp_path, revision):
    publish_what_the_suite_calls(world)
    add_token(world, monkeypatch)
    # One run of everything starts Node once, and is quicker than a run for each scenario that counts.
    command = ["conformance", "server", "--url", f"{world.url}/mcp", "--output-dir", "reports"]
    ran = run_node_tool(*command, "--suite", "all", "--spec-version", revision, cwd=tmp_path)
    for scenario in SCENARIOS[revision]:
        pattern = f"server-{scenario}-2*/checks.json"
        if not any((tmp_path / "reports").glob(pattern)):
            # The suite leaves out extensions once a revision is named.
            ran = run_node_tool(*command, "--scenario", scenario, cwd=tmp_path)
        assert_passed(list((tmp_path / "reports").glob(pattern)), ran)


def assert_passed(reports, ran):
    assert reports, ran.stdout + ran.stderr
    checks = [each for each in json.loads(reports[0].read_text()) if each["id"] not in NOT_APPLICABLE]
    assert any(each["status"] == "SUCCESS" for each in checks)
    assert [each for each in checks if each["status"] in ("FAILURE", "WARNING")] == []


@pytest.mark.external
def test_the_scenarios_for_tasks_pass(world, monkeypatch, tmp_path):
    TaskServer().publish(world)
    add_token(world, monkeypatch)
    # A quick call must not become a task just because the machine is busy.
    monkeypatch.setattr("skill_registry_server.mcp.tasks.DETACH_SECONDS", 10)

    def run(name):
        command = ["conformance", "server", "--url", f"{world.url}/mcp", "--output-dir", name]
        ran = run_node_tool(*command, "--scenario", f"tasks-{name}", cwd=tmp_path)
        assert_passed(list((tmp_path / name).glob("*/checks.json")), ran)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, TASKS))
