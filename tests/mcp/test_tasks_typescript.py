"""The reference server's task tool, directly and through the registry."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.agents import NODE_TOOLS, run_node
from tests.support.everything import serving_everything
from tests.support.jobs import WRITE
from tests.support.world import ok

TOOL = "simulate-research-query"
PARAMETERS = {"type": "object", "properties": {"topic": {"type": "string"}, "ambiguous": {"type": "boolean"}}}


@pytest.mark.external
def test_a_task_with_a_question_gives_the_same_content(world, tmp_path):
    script = shutil.copy(Path(__file__).with_name("tasks.mjs"), tmp_path)
    (tmp_path / "node_modules").symlink_to(NODE_TOOLS / "node_modules")

    def seen_at(url, name):
        ran = run_node(script, url, world.agent.token, name, cwd=tmp_path)
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    with serving_everything() as url, ThreadPoolExecutor() as pool:
        executor = {"type": "mcp", "url": url, "tool": TOOL, "job": {}}
        world.publish("research", executor=executor, parameters=PARAMETERS, **WRITE)
        plain = pool.submit(world.agent.invoke, "research", {"topic": "owls"})
        direct, passed_on = pool.map(seen_at, (url, f"{world.url}/mcp"), (TOOL, "research"))
        assert ok(plain.result())["data"].startswith("# Research Report: owls")

    assert passed_on == direct
    assert direct["statuses"] == ["working", "input_required"]
    assert "python (snake)" in direct["content"][0]["text"]
