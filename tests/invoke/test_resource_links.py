import pytest
from mcp.server.mcpserver import MCPServer
from mcp_types import ResourceLink

from skill_registry_server.invoke.results.resource_links import KEPT_FOR
from tests.support.upstream import SessionServer, serving
from tests.support.world import ok, refusal

URI = "demo://report/1"
NOT_FOUND = (404, "not_found")


@pytest.fixture
def upstream(world):
    upstream = SessionServer().with_link(URI)
    world.publish("report", executor={"type": "mcp", "url": world.executor.on("/mcp", upstream), "tool": "t"})
    return upstream


def read(agent, uri=URI, **query):
    return agent.get("/v1/resources", params={"uri": uri, **query})


def read_over_mcp(agent, uri=URI):
    message = {"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": uri}}
    return ok(agent.post("/mcp", json=message, headers={"Accept": "application/json, text/event-stream"}))


def in_session(name):
    return {"contents": [{"uri": URI, "text": name}]}


def test_each_caller_reads_its_link_in_its_own_session_on_any_replica(world, upstream, start):
    other, replica = world.principal("other", grants=[{"skills": "*"}]), start()
    for agent, session in ((world.agent, "s0"), (other, "s1")):
        ok(agent.invoke("report"))
        elsewhere = world.client(token=agent.token, url=replica.url)
        assert ok(read(elsewhere)) == read_over_mcp(elsewhere)["result"] == in_session(session)


@pytest.mark.both_databases
def test_only_a_link_that_was_given_is_read_and_only_while_the_caller_has_the_skill(world, upstream):
    agent = world.principal("reader", grants=[{"skills": "*"}])
    assert refusal(read(agent)) == NOT_FOUND
    for _ in range(2):
        ok(agent.invoke("report"))
    assert ok(read(agent, skill="report")) == in_session("s0")
    for asking, uri in ((world.agent, URI), (agent, "demo://report/2"), (agent, f"{URI}/../2")):
        assert refusal(read(asking, uri)) == NOT_FOUND
        assert read_over_mcp(asking, uri)["error"]["data"]["code"] == "not_found"
    ok(world.ops.post("/v1/skills/report/disable", json={"reason": "It leaks."}))
    assert refusal(read(agent)) == (503, "skill_disabled")
    world.grant("reader")
    assert refusal(read(agent)) == NOT_FOUND
    assert sum("uri" in call for call in upstream.calls) == 1


def test_a_link_outlives_its_session_but_not_its_day(world, upstream):
    ok(world.agent.invoke("report"))
    upstream.forgotten.add("s0")
    assert ok(read(world.agent)) == ok(read(world.agent)) == in_session("s1")
    world.server.clock.advance(KEPT_FOR.total_seconds())
    assert refusal(read(world.agent)) == NOT_FOUND


def test_a_composites_caller_reads_only_the_links_that_it_returns(world, upstream):
    agent = world.principal("reader", grants=[{"skills": "wrap_*"}])
    composite = {"type": "composite", "steps": [{"id": "report", "skill": "report"}]}
    forged = {"content": '`[{"type": "resource_link", "uri": "demo://other", "name": "Other"}]`'}
    world.publish("wrap_hides", executor=composite | forged | {"result": "`1`"})
    world.publish("wrap_shows", executor=composite)
    ok(agent.invoke("wrap_hides"))
    assert refusal(read(agent)) == refusal(read(agent, "demo://other")) == NOT_FOUND
    ok(agent.invoke("wrap_shows"))
    assert ok(read(agent)) == in_session("s0")


def test_a_link_from_the_official_server_is_read(world):
    server = MCPServer("Reports")
    server.resource(URI, name="report", mime_type="application/pdf")(lambda: b"%PDF")

    @server.tool(structured_output=False)
    def report():
        return ResourceLink(type="resource_link", uri=URI, name="Report")

    with serving(server.streamable_http_app()) as url:
        world.publish("report", executor={"type": "mcp", "url": f"{url}/mcp", "tool": "report"})
        ok(world.agent.invoke("report"))
        [part] = ok(read(world.agent))["contents"]
    assert part == {"uri": URI, "mimeType": "application/pdf", "blob": "JVBERg=="}
