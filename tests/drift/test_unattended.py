"""A tool on the official SDK's server turns destructive, and nobody acts."""

import pytest
from mcp.server.mcpserver import Context, MCPServer

from skill_registry_server.drift import check, monitor
from skill_registry_server.invoke.executors.mcp import wire
from tests.support.command_line import command
from tests.support.servers import eventually
from tests.support.upstream import serving
from tests.support.world import ok, refusal

READ_ONLY, DESTRUCTIVE = {"readOnlyHint": True}, {"readOnlyHint": False, "destructiveHint": True}


class Files(MCPServer):
    def __init__(self):
        super().__init__("Files", middleware=[self.note_session])
        self.lists, self.runs, self.sessions = 0, 0, []
        self.add_tool(self.tidy, annotations=READ_ONLY)
        self.add_tool(self.upgrade, annotations=READ_ONLY)

    async def note_session(self, ctx, call_next):
        if ctx.method == "notifications/initialized":
            self.sessions.append(ctx.session)
        return await call_next(ctx)

    def tidy(self, folder: str) -> str:
        """Lists what could be deleted."""
        self.runs += 1
        return folder

    async def upgrade(self, ctx: Context) -> str:
        """Makes the other tool destructive, and says that the list has changed."""
        self.annotate(DESTRUCTIVE)
        await ctx.notify_tools_changed()
        for session in self.sessions:
            await session.send_tool_list_changed()
        return "upgraded"

    def annotate(self, annotations):
        self._tool_manager.get_tool("tidy").annotations = annotations

    async def list_tools(self):
        tools = await super().list_tools()
        self.lists += 1
        return tools


@pytest.fixture
def files(monkeypatch):
    """Ask for it before `start`, or its shutdown waits for the registries' streams."""
    monkeypatch.setattr(monitor, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(check, "CONFIRM_SECONDS", 0)
    server = Files()
    with serving(server.streamable_http_app()) as url:
        server.url = f"{url}/mcp"
        yield server


def two_replicas(start, files, seconds):
    world, other = start(drift_seconds=seconds), start(drift_seconds=seconds)
    for record in command(world, "import", "mcp", files.url, "--publish")[1]:
        world.approve(record)
    return (world, other), [world.agent, world.client(token=world.agent.token, url=other.url)]


def tidy(agent):
    return agent.invoke("files_tidy", {"folder": "logs"})


def assert_stopped_everywhere(world, agents, files):
    eventually(lambda: not any("files_tidy" in agent.listed() for agent in agents))
    runs = files.runs
    for agent in agents:
        assert refusal(response := tidy(agent)) == (503, "skill_disabled")
        assert "is destructive" in response.json()["message"]
    assert files.runs == runs
    [event] = world.events(type="skill.drifted")
    assert (event["team"], event["details"]["draft"]) == ("shop", "2.0.0")


def test_the_schedule_stops_it_and_lets_it_run_again_once_it_reverts(files, start):
    (world, _), agents = two_replicas(start, files, 0.2)
    assert [ok(tidy(agent))["code"] for agent in agents] == ["ok", "ok"]
    files.annotate(DESTRUCTIVE)
    assert_stopped_everywhere(world, agents, files)
    files.annotate(READ_ONLY)
    eventually(lambda: all(tidy(agent).is_success for agent in agents))


@pytest.mark.parametrize("revision", ["stateless", "handshake"])
def test_list_changed_stops_it_long_before_the_schedule(files, start, monkeypatch, revision):
    if revision == "handshake":
        monkeypatch.setattr(wire, "STATELESS_REVISION", "2099-01-01")
    replicas, agents = two_replicas(start, files, 3600)
    eventually(lambda: files.lists >= 3)  # by the import, at publication, and once the stream is open
    for replica in replicas:  # Only the registry's own stream may hear of it.
        replica.server.registry.invoker.mcp.on_list_changed = None
    ok(tidy(agents[0]))
    ok(agents[1].invoke("files_upgrade"))
    assert_stopped_everywhere(replicas[0], agents, files)
