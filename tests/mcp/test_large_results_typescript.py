"""The TypeScript SDK reads large results page by page."""

import json
import shutil
from pathlib import Path

import pytest

from tests.invoke.test_content import publish_http
from tests.invoke.test_large_results import LOG, ROWS, compact, joined, texts
from tests.support.agents import NODE_TOOLS, run_node
from tests.support.everything import serving_everything
from tests.support.executor import Reply


@pytest.mark.external
def test_the_pages_add_up_with_and_without_an_output_schema(world, tmp_path):
    (tmp_path / "node_modules").symlink_to(NODE_TOOLS / "node_modules")
    script = shutil.copy(Path(__file__).with_name("large_results.mjs"), tmp_path)

    def read(name, **arguments):
        ran = run_node(
            script, f"{world.url}/mcp", world.agent.token, name, json.dumps(arguments), cwd=tmp_path
        )
        assert ran.returncode == 0, ran.stderr
        return json.loads((tmp_path / "results.json").read_text())

    with serving_everything() as url:
        executor = {"type": "mcp", "url": url, "tool": "echo"}
        world.publish("echo", parameters={"message": {"type": "string"}}, executor=executor)
        echoed = read("echo", message=LOG[:80_000])
    assert len(echoed) > 1 and joined(map(texts, echoed)) == f"Echo: {LOG[:80_000]}"

    publish_http(world, Reply(ROWS), output={"type": "object", "required": ["rows"]})
    fetched = read("fetch")
    assert fetched[0]["structuredContent"] == ROWS and joined(map(texts, fetched)) == compact(ROWS)
