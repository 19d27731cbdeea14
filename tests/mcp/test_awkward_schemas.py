"""No schema that the registry accepts costs a client its list, or a result."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.agents import NODE_TOOLS, run_node
from tests.support.awkward_schemas import AWKWARD
from tests.support.skipping import missing

VALUES = {name: value for name, (_, value) in AWKWARD.items()}


@pytest.fixture
def published(world):
    for name, (schema, value) in AWKWARD.items():
        world.publish(name, parameters=schema, output=schema, examples=[])
        world.executor.on(f"/{name}", value)


@pytest.mark.anyio
@pytest.mark.external
async def test_the_python_sdk_lists_every_tool_and_takes_its_result(published, connect):
    async with connect() as client:
        *tools, _ = (await client.list_tools()).tools
        assert all(tool.output_schema and "oneOf" not in tool.input_schema for tool in tools)
        results = {tool.name: await client.call_tool(tool.name, VALUES[tool.name]) for tool in tools}
    assert {name: result.structured_content for name, result in results.items()} == VALUES


@pytest.mark.external
def test_the_typescript_sdk_lists_every_tool_and_takes_its_result(world, published, tmp_path):
    if not (NODE_TOOLS / "node_modules/@modelcontextprotocol/sdk").exists():
        missing("MCP's TypeScript SDK (scripts/install-test-tools)")
    (tmp_path / "node_modules").symlink_to(NODE_TOOLS / "node_modules")
    # JavaScript cannot tell the two long ids apart.
    calls = VALUES | {"long_ids": {}}
    job = {"url": f"{world.url}/mcp", "token": world.agent.token, "calls": calls}
    (tmp_path / "job.json").write_text(json.dumps(job))
    ran = run_node(shutil.copy(Path(__file__).with_name("list_and_call.mjs"), tmp_path), cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout) == VALUES | {"long_ids": {"a": [2**53, 2**53]}}
