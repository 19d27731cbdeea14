import json
from datetime import UTC, datetime, timedelta

import httpx
import pytest
import sqlalchemy as sa

from skill_registry_server.db.tables.skills import FileRow
from skill_registry_server.host.signatures import derived_secret
from skill_registry_server.outbound.signing import message_id, signature_headers
from tests.support.world import ok, refusal, version_path

GREETER = '''
import os
from skill_registry import SkillError, skill

@skill(permission_level={level!r}, requires_approval=False, timeout_seconds=20,
       context=[{{"name": "mark", "type": "string"}}])
def greet(name: str, context) -> str:
    """Greets someone by name."""
    if name == "nobody":
        raise SkillError("Ask for a name.")
    if name == "trouble":
        raise KeyError("a private detail")
    return f"{greeting} {{name}}{{context.get('mark', '')}}"
'''


class Team:
    """An author with a folder of functions, and a host for it."""

    def __init__(self, world, write, command, start_host):
        self.world, self.write, self.command = world, write, command
        self.variables = {"SKILL_REGISTRY_URL": world.url, "SKILL_REGISTRY_TOKEN": world.author.token}
        self.folder = self.edit("Unreviewed")
        self.url = start_host(self.folder, **self.variables)

    def edit(self, greeting, level="read"):
        return self.write("greet.py", GREETER.format(greeting=greeting, level=level))

    def register(self, greeting, level="read"):
        done = self.command(
            "register", self.edit(greeting, level), "--executor", self.url, "--json", **self.variables
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)[0]

    def publish(self, greeting, level="read", **options):
        record = self.world.approve(self.register(greeting, level))
        return ok(self.world.author.post(f"{version_path(record)}/publish", json=options))

    def signed(self, record, body=b'{"name":"you"}', secret=None, age=0):
        """The headers and body of a call, as the registry would send it."""
        call = ("call-1", record["id"], record["version"], record["source_hash"], "agent")
        names = ("Invocation-Id", "Id", "Version", "Source-Hash", "Caller")
        headers = {f"Skill-{name}": value for name, value in zip(names, call, strict=True)}
        at = datetime.now(UTC) - timedelta(seconds=age)
        secret = secret or derived_secret(self.world.author.token)
        return headers | signature_headers(secret, message_id(*call, ""), at, body), body

    def send(self, headers, body):
        return httpx.post(self.url, headers=headers, content=body, timeout=60, verify=False)


@pytest.fixture
def team(world, write, command, start_host):
    return Team(world, write, command, start_host)


def greeting(agent, **fields):
    return ok(agent.invoke("greet", {"name": "you"}, **fields))["data"]


def test_a_canary_and_a_rollback_change_the_code_that_runs(world, team):
    first = team.publish("Hello")
    agents = [world.principal(f"agent-{number}", grants=[{"skills": "*"}]) for number in range(8)]
    team.edit("Unreviewed")
    assert {greeting(agent) for agent in agents} == {"Hello you"}

    second = team.publish("Hi", canary_percent=50)
    answers = [ok(agent.invoke("greet", {"name": "you"})) for agent in agents]
    assert {(answer["version"], answer["data"]) for answer in answers} == {
        (first["version"], "Hello you"),
        (second["version"], "Hi you"),
    }

    ok(
        world.author.post(
            "/v1/skills/greet/rollback", json={"reason": "Too curt.", "from": second["version"]}
        )
    )
    assert {greeting(agent) for agent in agents} == {"Hello you"}


def test_an_agent_learns_of_refusals_and_not_the_text_of_exceptions(world, team):
    team.publish("Hello")
    assert greeting(world.agent, context={"mark": "！"}) == "Hello you！"
    refused = world.agent.invoke("greet", {"name": "nobody"})
    assert refusal(refused) == (424, "executor_rejected")
    assert "Ask for a name." in refused.json()["message"]
    broken = world.agent.invoke("greet", {"name": "trouble"})
    assert refusal(broken) == (502, "executor_failed")
    assert "KeyError" in broken.text
    path = f"/v1/calls/{broken.json()['invocation_id']}"
    assert "private" not in broken.text + world.agent.get(path).text
    assert "a private detail" in ok(world.author.get(path))["executor_error"]


def test_only_a_fresh_signed_call_runs_and_a_write_only_once(team):
    record = team.publish("Hello", level="write")
    headers, body = team.signed(record)
    for wrong in (
        ({name: value for name, value in headers.items() if name.startswith("Skill")}, body),
        (headers, b'{"name":"me"}'),
        (headers | {"Skill-Context": '{"mark":"!"}'}, body),
        (headers | {"Skill-Caller": "admin"}, body),
        team.signed(record, secret="another secret"),
        team.signed(record, age=3600),
    ):
        assert refusal(team.send(*wrong)) == (401, "bad_signature")
    assert ok(team.send(headers, body))["data"] == "Hello you"
    assert "already been run" in team.send(headers, body).text


def test_only_the_reviewed_files_run(world, team):
    record = team.register("Hello")
    assert refusal(team.send(*team.signed(record))) == (501, "not_reviewed")
    world.approve(record)
    assert refusal(team.send(*team.signed(record | {"source_hash": "sha256:0"}))) == (501, "not_reviewed")
    assert refusal(team.send(*team.signed(record | {"id": "other_skill"}))) == (501, "not_hosted")
    tried = world.author.post(f"{version_path(record)}/try", json={"arguments": {"name": "you"}})
    assert ok(tried)["data"] == "Hello you"

    altered = world.approve(team.register("Hi"))

    async def alter_the_stored_files():
        async with world.server.registry.db.transaction() as session:
            await session.execute(sa.update(FileRow).values(content=b"def greet(name): return 'Altered'"))

    world.server.run(alter_the_stored_files())
    assert refusal(team.send(*team.signed(altered))) == (501, "not_reviewed")


def test_a_second_host_takes_over_the_secret_only_when_asked(world, team, start_host):
    team.publish("Hello")
    other = team.variables | {"SKILL_REGISTRY_HOST_SECRET": "a secret of our own"}
    start_host(**other)
    assert greeting(world.agent) == "Hello you"
    start_host("--replace-secret", **other)
    assert refusal(world.agent.invoke("greet", {"name": "you"})) == (502, "executor_failed")


DRAWER = '''
from pydantic import BaseModel
from skill_registry import File, skill

class Report(BaseModel):
    title: str
    pages: list[File]

@skill(permission_level="read")
def draw(title: str) -> Report:
    """Draws a report."""
    return Report(title=title, pages=[File(b"PNG\\xff", "chart.png"), File(b"%PDF", "all", "application/pdf")])
'''


def test_a_function_returns_files(world, team):
    folder = team.write("greet.py", DRAWER)
    done = team.command("register", folder, "--executor", team.url, "--json", **team.variables)
    ok(world.author.post(f"{version_path(world.approve(json.loads(done.stdout)[0]))}/publish", json={}))
    answer = ok(world.agent.invoke("draw", {"title": "May"}))
    image, pdf = answer["content"]
    assert answer["data"]["pages"][0] == {"name": "chart.png", "media_type": "image/png", "size": 4}
    assert (image["type"], image["data"]) == ("image", "UE5H/w==")
    assert pdf["resource"] == {"uri": "attachment:///all", "mimeType": "application/pdf", "blob": "JVBERg=="}


READER = '''
from skill_registry import File, skill

@skill(permission_level="read")
def measure(scan: File, more: list[File] | None = None) -> list[str]:
    """Measures files."""
    return [f"{each.name} {each.media_type} {len(each.content)}" for each in [scan, *(more or ())]]
'''


def test_a_function_takes_files(world, team):
    folder = team.write("greet.py", READER)
    assert team.command("test", folder).returncode == 0
    done = team.command("register", folder, "--executor", team.url, "--json", **team.variables)
    ok(world.author.post(f"{version_path(world.approve(json.loads(done.stdout)[0]))}/publish", json={}))
    arguments = {"scan": {"name": "a.pdf", "base64": "AAAA" * 5 * 2**20}, "more": [{"text": "é"}]}
    answer = ok(world.agent.invoke("measure", arguments))
    assert answer["data"] == [f"a.pdf application/pdf {15 * 2**20}", "file text/plain 2"]
