"""The TypeScript SDK gets the same content from the reference server through the registry as it does directly."""

import base64
import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.agents import NODE_TOOLS, run_node
from tests.support.command_line import command
from tests.support.everything import serving_everything
from tests.support.world import ok, version_path

# Without `data`, the tool would fetch a page from the internet.
GZIP = {"name": "hello.gz", "data": "data:text/plain,hello"}
CALLS = [
    ("echo", {"message": "Grüße"}),
    ("get-annotated-message", {"messageType": "error", "includeImage": True}),
    ("get-annotated-message", {"messageType": "debug"}),
    ("get-env", {}),
    ("get-resource-links", {"count": 3}),
    ("get-resource-reference", {"resourceType": "Text", "resourceId": 1}),
    ("get-resource-reference", {"resourceType": "Blob", "resourceId": 2}),
    ("get-structured-content", {"location": "Chicago"}),
    ("get-sum", {"a": 1.5, "b": 2}),
    ("get-tiny-image", {}),
    ("gzip-file-as-resource", GZIP | {"outputType": "resourceLink"}),
    ("gzip-file-as-resource", GZIP | {"outputType": "resource"}),
    *[("toggle-simulated-logging", {}), ("toggle-subscriber-updates", {})] * 2,
    ("trigger-long-running-operation", {"duration": 0.1, "steps": 1}),
]
"""The server offers its other tools only to clients that give input; test_long_calls_typescript.py calls those."""
NOT_CALLED = {"simulate-research-query": "The SDK calls it only as a task, as in test_tasks_typescript.py."}
DIFFERENCES = {
    "A dynamic resource says when it was made.": r"created at [\d:]+(\s[AP]M)?",
    "The toggles name the session, and the registry has its own.": r"session [0-9a-f-]{36}",
}


def comparable(value):
    """The value with its blobs decoded, and without the DIFFERENCES."""
    if isinstance(value, list):
        return [comparable(each) for each in value]
    if isinstance(value, dict):
        blob = (
            {"blob": base64.b64decode(value["blob"]).decode(errors="surrogateescape")}
            if "blob" in value
            else {}
        )
        return {name: comparable(each) for name, each in (value | blob).items()}
    return re.sub("|".join(DIFFERENCES.values()), "…", value) if isinstance(value, str) else value


@pytest.mark.external
def test_each_tool_gives_the_same_content(world, tmp_path):
    script = shutil.copy(Path(__file__).with_name("everything.mjs"), tmp_path)
    (tmp_path / "node_modules").symlink_to(NODE_TOOLS / "node_modules")

    def seen_at(url, calls):
        ran = run_node(script, url, world.agent.token, json.dumps(calls), cwd=tmp_path)
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    with serving_everything() as url:
        ids = {}
        for record in command(world, "import", "mcp", url)[1]:
            manifest = ok(world.author.get(version_path(record)))["manifest"]
            if (tool := manifest["executor"]["tool"]) not in dict(CALLS):
                continue
            ids[tool] = record["id"]
            world.publish(
                **manifest | {"version": "9.0.0", "requires_approval": False, "changelog": "No approval."}
            )
        direct = seen_at(url, CALLS)
        passed_on = seen_at(f"{world.url}/mcp", [(ids[name], arguments) for name, arguments in CALLS])

    assert set(direct["tools"]) == dict(CALLS).keys() | NOT_CALLED.keys()
    assert not any(result["isError"] for result in direct["results"])
    for expected, got in zip(direct["results"], passed_on["results"], strict=True):
        if expected["name"] == "get-env":
            # The registry also gives a JSON object as `structuredContent`, for programs.
            assert got.pop("structuredContent") == json.loads(expected["content"][0]["text"])
        assert comparable(got | {"name": expected["name"]}) == comparable(expected)
