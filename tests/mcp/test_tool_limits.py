import pytest

from skill_registry import Client
from skill_registry_server.catalog import formats
from tests.support.world import ok

pytestmark = pytest.mark.anyio
WARNING = "skill-registry/warning"


@pytest.fixture(autouse=True)
def three_skills_for_a_limit_of_two(world, monkeypatch):
    for format in ("openai", "mcp"):
        monkeypatch.setitem(formats._TOOL_LIMITS, format, (2, "The provider"))
    for name in ("first", "second", "third"):
        world.publish(name)


async def test_a_long_mcp_list_is_whole_and_points_to_search_mode(connect):
    async with connect() as client:
        listed = await client.list_tools()
        assert {"first", "second", "third"} <= {tool.name for tool in listed.tools}
        assert f"has {len(listed.tools)} tools" in listed.meta[WARNING]
        assert "/mcp?mode=search" in listed.meta[WARNING]
    async with connect(query="?ids=first") as client:
        assert WARNING not in ((await client.list_tools()).meta or {})


def test_a_long_rest_list_is_whole_and_the_client_logs_its_warning_once(world, caplog):
    warning = ok(world.agent.get("/v1/me/skills?format=openai"))["warning"]
    assert "has 3 tools" in warning and "/v1/search?format=openai" in warning
    assert "warning" not in ok(world.agent.get("/v1/me/skills?format=openai&ids=first,second"))
    with Client(world.url, world.agent.token, refresh_seconds=0) as client:
        assert [len(client.tools("openai")) for _ in range(2)] == [4, 4]
    assert caplog.messages.count(warning) == 1


async def test_the_result_tool_does_not_push_a_list_past_the_limit(world, connect):
    assert "result_tool" not in ok(world.agent.get("/v1/me/skills?format=openai&ids=first,second"))
    async with connect(query="?ids=first,second") as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["first", "second"]
