"""MCP's reference servers, as their packages install them."""

import json

import pytest

from tests.support.agents import NODE_PATH, NODE_TOOLS
from tests.support.skipping import missing
from tests.support.world import ok

pytestmark = pytest.mark.external


def test_server_memory_remembers_for_each_agent_on_both_replicas(world, start, start_host, tmp_path):
    if not (program := NODE_TOOLS / "node_modules" / ".bin" / "mcp-server-memory").exists():
        missing("server-memory (scripts/install-test-tools)")
    memory = {"command": str(program), "env": {"MEMORY_FILE_PATH": "${workspaceFolder}/${caller}.jsonl"}}
    (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"memory": memory}}))
    variables = {"SKILL_REGISTRY_URL": world.url, "SKILL_REGISTRY_TOKEN": world.author.token}
    start_host(file, "--publish", PATH=NODE_PATH, **variables)
    for record in ok(world.reviewer.get("/v1/reviews"))["items"]:
        world.approve(record)

    replica, grants = start(), [{"skills": "*", "max_level": "write"}]
    agents = {name: world.principal(name, grants=grants) for name in ("ann", "bob")}
    for name, agent in agents.items():
        entities = {"entities": [{"name": name, "entityType": "agent", "observations": []}]}
        approval = agent.invoke("memory_create_entities", entities).json()["approval_id"]
        ok(world.approver.post(f"/v1/approvals/{approval}", json={"decision": "approve"}))
        ok(agent.invoke("memory_create_entities", entities))
    for name, agent in agents.items():
        graph = ok(replica.client(token=agent.token).invoke("memory_read_graph"))["data"]
        assert [each["name"] for each in graph["entities"]] == [name]
