"""`auth: {scheme: query}`: the key is sent with every request, and is in nothing that is shown or stored."""

from urllib.parse import parse_qs, quote, urlsplit

import pytest
from sqlalchemy import text

from tests.commands.test_importing_apis import NO_REVIEW, serve, store_secret
from tests.support.command_line import command
from tests.support.executor import Reply
from tests.support.jobs import HttpJob, answer, started
from tests.support.servers import eventually
from tests.support.upstream import SessionServer
from tests.support.world import ok

KEY, PART = "Zq81xv/Ab+c&d==", "Zq81xv"
AUTH = {"secret": "key", "scheme": "query", "name": "api key"}


def stored(world):
    tables = world.server.query(text("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"))
    return str(
        world.server.query(text(" UNION ALL ".join(f'SELECT t::text FROM "{name}" t' for (name,) in tables)))
    )


def queries(world, path):
    return [
        parse_qs(urlsplit(each.path).query)
        for each in world.executor.requests
        if urlsplit(each.path).path == path
    ]


def test_an_imported_key_is_sent_once_and_is_no_argument(start):
    world = start(**NO_REVIEW)
    store_secret(world, KEY)
    parameters = [{"name": "api key", "in": "query", "required": True}, {"name": "q", "in": "query"}]
    url = serve(
        world,
        {"/a": {"get": {"parameters": parameters}}},
        securityDefinitions={"Key": {"type": "apiKey", "in": "query", "name": "api key"}},
        security=[{"Key": []}],
    )
    assert command(world, "import", "openapi", url, "--secret", "key", "--publish")[0] == 0
    ok(world.agent.invoke("pets_get_a", {"q": "cat"}))
    assert queries(world, "/a") == [{"q": ["cat"], "api key": [KEY]}]


def test_no_argument_stands_in_for_the_key_and_probes_send_it_too(world):
    store_secret(world, KEY)
    executor = {"type": "http", "method": "GET", "url": f"{world.executor.url}/a?v=1#top", "auth": AUTH}
    world.publish(
        executor=executor, parameters={"type": "object", "additionalProperties": True}, health={"path": "/up"}
    )
    ok(world.agent.invoke("order_status", {"api key": "mine"}))
    assert queries(world, "/a") == [{"v": ["1"], "api key": [KEY]}]
    eventually(lambda: queries(world, "/up") == [{"api key": [KEY]}])


def test_an_mcp_server_gets_the_key_with_each_request(world):
    store_secret(world, KEY)
    url = world.executor.on("/mcp", SessionServer())
    world.publish(executor={"type": "mcp", "url": url, "tool": "a", "auth": AUTH})
    ok(world.agent.invoke("order_status"))
    assert {each["api key"][0] for each in queries(world, "/mcp")} == {KEY}


@pytest.mark.parametrize("status", [200, 302, 400, 500])
def test_an_echoed_address_is_masked(world, capfd, status):
    def echo(request):
        spellings = [
            request.path,
            request.path.replace("%2F", "%2f").replace("%2B", "%2b").replace("%3D", "%3d"),
        ]
        spellings += [request.path.replace("%2F", "/").replace("%3D", "=")]
        headers = {"Location": f"/login?next={quote(request.path, safe='')}", "Link": " ".join(spellings)}
        return Reply({"message": " ".join(spellings)}, status, headers)

    store_secret(world, KEY)
    world.publish(executor={"type": "http", "url": world.executor.on("/a", echo), "auth": AUTH})
    response = world.agent.invoke("order_status")
    assert queries(world, "/a")[0] == {"api key": [KEY]}
    assert PART not in response.text + stored(world) + "".join(capfd.readouterr())


def test_a_polling_address_that_echoes_the_key_has_it_once(world):
    store_secret(world, KEY)
    job = HttpJob(world.executor).publish(world, executor={"auth": AUTH})
    world.executor.on(
        "/export", lambda sent: Reply({}, 202, {"Location": f"/jobs/export?n=1&{urlsplit(sent.path).query}"})
    )
    id = started(world.agent, "export")
    eventually(lambda: queries(world, "/jobs/export"))
    assert PART not in stored(world)
    job.finish()
    assert answer(world.agent, id)["data"] == {"rows": 3}
    assert queries(world, "/jobs/export")[0] == {"n": ["1"], "api key": [KEY]}
