"""`skill-registry host` with a stdio server, behind two replicas."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult

from skill_registry_server.host.signatures import HostAuth
from tests.support.servers import COMMAND, eventually
from tests.support.world import ok, refusal

NOTEBOOK = [sys.executable, "-IS", str(Path(__file__).with_name("notebook.py"))]
EVERYTHING = [{"skills": "*", "max_level": "admin"}]


class Host:
    def __init__(self, world, folder, *arguments):
        self.world, self.folder = world, folder
        self.variables = {"SKILL_REGISTRY_URL": world.url, "SKILL_REGISTRY_TOKEN": world.author.token}
        self.process = subprocess.Popen(
            [COMMAND, "host", "--port", "0", *arguments],
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=os.environ | self.variables | {"PRIVATE": "the host's"},
        )
        self.url = next(line.split()[-1] for line in self.process.stdout if line.startswith("Serving"))

    def publish(self, *tools, **fields):
        """Publishes tools under their own names, with no approval of calls."""
        for tool in tools:
            auth = {"secret": "skill-host", "scheme": "signature"}
            executor = {"type": "mcp", "url": f"{self.url}/book", "tool": tool, "auth": auth}
            parameters = {"type": "object", "properties": {"text": {"type": "string"}}}
            self.world.publish(
                tool, executor=executor, parameters=parameters, output=None, requires_approval=False, **fields
            )

    def log(self):
        return (self.folder / "log").read_text().split() if (self.folder / "log").exists() else []


@pytest.fixture
def start_stdio(world, tmp_path):
    hosts = []

    def start(*arguments, tools=()):
        book = {"command": NOTEBOOK[0], "args": [*NOTEBOOK[1:], *tools], "env": {"WITH_CHILD": "yes"}}
        servers = {"book": book, "dead": {"command": "false"}}
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        hosts.append(Host(world, tmp_path, *arguments))
        return hosts[-1]

    yield start
    for host in hosts:
        host.process.terminate()
        host.process.communicate(timeout=20)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state) and not state.strip().startswith("Z")


@asynccontextmanager
async def connect(world, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {world.agent.token}"}, verify=False) as http,
        Client(
            streamable_http_client(f"{world.url}/mcp", http_client=http), mode="legacy", **options
        ) as client,
    ):
        yield client


def test_each_agent_keeps_its_own_state_through_any_replica_until_a_crash(world, start, start_stdio):
    host, replica = start_stdio("mcp.json", "--max-processes", "2"), start()
    host.publish("notes", "whoami", "picture", "large", permission_level="read")
    host.publish("note", "crash", permission_level="write")
    ann, bob, late = (world.principal(name, grants=EVERYTHING) for name in ("ann", "bob", "late"))
    ann_there, bob_there = (replica.client(token=each.token) for each in (ann, bob))

    for agent, text in ((ann, "a1"), (bob_there, "b1"), (ann_there, "a2"), (bob, "b2")):
        ok(agent.invoke("note", {"text": text}))
    assert [ok(each.invoke("notes"))["data"] for each in (ann, bob_there)] == [["a1", "a2"], ["b1", "b2"]]
    assert refusal(late.invoke("note", {"text": "c"})) == (429, "rate_limited")

    image, link = ok(ann.invoke("picture"))["content"]
    assert image["data"] == "iVBORw0KGgo="
    assert ok(ann_there.get("/v1/resources", params={"uri": link["uri"]}))["contents"][0]["text"] == "a1 a2"
    assert len(ok(ann.invoke("large", {"text": "5000000"}))["data"]) == 5_000_000

    before = ok(ann.invoke("whoami"))["data"]
    assert before["env"]["WITH_CHILD"] == "yes"
    assert not [name for name in before["env"] if name.startswith(("SKILL_REGISTRY", "PRIVATE"))]
    assert ann.invoke("crash").json()["code"] == "outcome_unknown"
    assert ok(ann_there.invoke("note", {"text": "a3"}))["data"] == ["a3"]
    assert (host.log(), is_running(before["child"])) == (["crash"], False)
    assert ok(bob.invoke("notes"))["data"] == ["b1", "b2"]

    left = ok(bob.invoke("whoami"))["data"]
    host.process.kill()
    eventually(lambda: not is_running(left["pid"]) and not is_running(left["child"]))


def test_progress_input_and_cancellation_pass_through(world, start_stdio):
    host = start_stdio("mcp.json")
    host.publish("count", "greet", "wait", "whoami", permission_level="read")
    progress = []

    async def note(done, total, _):
        progress.append((done, total))

    async def give_name(_, params):
        return ElicitResult(action="accept", content={"name": params.message.upper()})

    async def scenario():
        async with connect(world, elicitation_callback=give_name) as client:
            await client.call_tool("count", progress_callback=note)
            waiting = None
            for name in ("alone", "beside another call"):
                assert name.upper() in (await client.call_tool("greet", {"text": name})).content[0].text
                waiting = waiting or asyncio.create_task(client.call_tool("wait"))
                await asyncio.to_thread(eventually, host.log)
            waiting.cancel()
            await asyncio.to_thread(eventually, lambda: host.log() == ["waiting", "cancelled"])

    asyncio.run(scenario())
    assert progress == [(1, 2), (2, 2)]
    assert "elicitation" in ok(world.agent.invoke("greet", {"text": "x"}), 424)["message"]

    running = ok(world.agent.invoke("whoami"))["data"]
    host.process.terminate()
    assert (host.process.wait(20), is_running(running["pid"]), is_running(running["child"])) == (
        0,
        False,
        False,
    )


def test_tools_are_submitted_and_listed_only_with_the_hosts_secret(world, start_stdio, command):
    host = start_stdio("--register", "--", *NOTEBOOK, "notes")
    record = ok(world.author.get("/v1/skills/notebook_notes/versions/1.0.0"))
    assert record["status"] == "in_review"
    assert record["manifest"]["executor"]["auth"] == {"secret": "skill-host", "scheme": "signature"}

    url = f"{host.url}/mcp"
    again = command("import", "mcp", url, "--json", **host.variables)
    assert [each["outcome"] for each in json.loads(again.stdout)] == ["unchanged"]
    colleague = world.principal("colleague", ["author"], ["shop"])
    refused = command("import", "mcp", url, **host.variables | {"SKILL_REGISTRY_TOKEN": colleague.token})
    assert "has another secret" in refused.stderr

    with httpx.Client(verify=False) as http:
        hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize"}
        assert http.post(url, json=hello).status_code == 401
        auth = HostAuth(lambda: world.author.token)
        session = {"Mcp-Session-Id": http.post(url, json=hello, auth=auth).headers["Mcp-Session-Id"]}
        call = hello | {"method": "tools/call", "params": {"name": "notes", "arguments": {}}}
        first = http.post(url, json=call, headers=session, auth=auth)
        assert '"result"' in first.text
        assert "already been run" in ok(http.send(first.request), 401)["message"]
        first.request.headers["Skill-Caller"] = "ann"
        assert "not those that were signed" in ok(http.send(first.request), 401)["message"]


def test_a_host_with_nothing_that_starts_says_why(world, command):
    variables = {"SKILL_REGISTRY_URL": world.url, "SKILL_REGISTRY_TOKEN": world.author.token}
    done = command("host", "--port", "0", "--", "sh", "-c", "echo No key >&2; exit 4", **variables)
    assert done.returncode == 1
    assert "[sh] No key" in done.stderr and "sh exited with status 4" in done.stderr


def test_the_registry_stops_a_hosted_tool_that_no_longer_only_reads(world, start, start_stdio):
    host = start_stdio("mcp.json", "--publish", tools=["notes"])
    world.approve(ok(world.author.get("/v1/skills/book_notes/versions/1.0.0")))
    start(drift_seconds=1)
    ok(world.agent.invoke("book_notes"))
    (host.folder / "changed").touch()
    eventually(lambda: world.agent.invoke("book_notes").json()["code"] == "skill_disabled")
