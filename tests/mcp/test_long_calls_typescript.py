"""The TypeScript SDK sees the same of the reference server's long calls through the registry as directly."""

import json
import shutil
from pathlib import Path

import pytest

from skill_registry_server.commands.upstream import list_tools
from skill_registry_server.mcp import response_stream
from tests.support.agents import NODE_TOOLS, run_node
from tests.support.everything import serving_everything
from tests.support.world import ok


@pytest.mark.external
def test_progress_and_requests_for_input_arrive_as_they_do_directly(world, monkeypatch, tmp_path):
    monkeypatch.setattr(response_stream, "KEEP_ALIVE_SECONDS", 0.2)
    script = shutil.copy(Path(__file__).with_name("long_calls.mjs"), tmp_path)
    (tmp_path / "node_modules").symlink_to(NODE_TOOLS / "node_modules")

    def seen_at(url):
        ran = run_node(script, url, world.agent.token, cwd=tmp_path)
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    with serving_everything() as url:
        for tool in list_tools(url, {})[2]:
            executor = {"type": "mcp", "url": url, "tool": tool["name"]}
            world.publish(tool["name"], executor=executor, parameters=tool["inputSchema"])
        direct, passed_on = seen_at(url), seen_at(f"{world.url}/mcp")
        assert "request for input" in ok(world.agent.invoke("trigger-elicitation-request"), 424)["message"]

    # Without the registry's keep-alive, the client times out.
    assert direct.pop("quiet") == -32001 and "completed" in passed_on.pop("quiet")[0]["text"]
    steps = [{"progress": done, "total": 3} for done in (1, 2, 3)]
    assert [each for each in passed_on.pop("progress") if each in steps] == direct.pop("progress") == steps
    assert passed_on == direct
    assert direct["page"] == -32042
    assert all(word in json.dumps(direct) for word in ("Ada", "Paris", "file:///books"))
