import io
import zipfile

import pytest

from skill_registry_server.core.jsontext import digest_bytes
from tests.support.agents import FILES, publish_folder
from tests.support.world import ok, refusal

pytestmark = pytest.mark.both_databases


SITE = "/.well-known/agent-skills"


def names(client, base=""):
    return [entry["name"] for entry in ok(client.get(f"{base}{SITE}/index.json"))["skills"]]


def link(client, *skills, **fields):
    return ok(client.post("/v1/download-links", json={"skills": skills, **fields}), 201)


def test_the_index_names_archives_of_the_callers_instruction_skills(world):
    publish_folder(world)
    publish_folder(world, "payroll")
    world.publish("returns-tool")
    agent = world.principal("narrow", grants=[{"skills": "returns*"}])
    (entry,) = ok(agent.get(f"{SITE}/index.json"))["skills"]
    archive = agent.get(f"{SITE}/{entry['url']}").content
    assert (entry["name"], entry["digest"]) == ("returns", digest_bytes(archive))
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        assert {path: files.read(path) for path in files.namelist() if path != "SKILL.md"} == FILES
    for name in ("payroll", "returns-tool", "absent"):
        assert refusal(agent.get(f"{SITE}/{name}.zip")) == (404, "skill_not_found")
    assert world.client().get(f"{SITE}/index.json").status_code == 401


def test_context_carries_over_from_the_index_to_its_archives(world):
    world.publish("staff-guide", parameters=None, executor=None, requires=[{"check": "staff"}])
    assert names(world.agent) == []
    (entry,) = ok(world.agent.get(f"{SITE}/index.json", params={"context": '{"staff": true}'}))["skills"]
    assert world.agent.get(f"{SITE}/{entry['url']}").status_code == 200
    assert world.agent.get(f"{SITE}/staff-guide.zip").status_code == 404


def test_a_link_downloads_its_skills_and_is_no_token(world):
    publish_folder(world)
    publish_folder(world, "payroll")
    world.publish()
    made, anyone = link(world.agent, "returns"), world.client()
    assert names(anyone, made["url"]) == ["returns"]
    assert anyone.get(f"{made['url']}{SITE}/returns.zip").status_code == 200
    assert anyone.get(f"{made['url']}{SITE}/payroll.zip").status_code == 404
    secret = made["url"].rpartition("/")[2]
    assert world.client(token=secret).get("/v1/me/skills").status_code == 401
    assert anyone.get(f"/downloads/{world.agent.token}{SITE}/index.json").status_code == 404
    assert secret not in str(world.events()) + world.ops.get("/v1/download-links").text

    refused = ok(world.agent.post("/v1/download-links", json={"skills": ["returns", "order_status"]}), 422)
    assert [fault["pointer"] for fault in refused["errors"]] == ["/skills/1"]


def test_a_link_ends_when_revoked_or_expired_and_never_outlasts_its_makers_rights(world):
    publish_folder(world)
    anyone, stranger = world.client(), world.principal("stranger")
    revoked, brief, lasting = (
        link(world.agent, "returns", expires_in_days=days) for days in (None, 1e-4, None)
    )
    assert ok(stranger.get("/v1/download-links"))["items"] == []
    assert stranger.delete(f"/v1/download-links/{revoked['id']}").status_code == 404
    ok(world.ops.delete(f"/v1/download-links/{revoked['id']}"))
    world.server.clock.advance(10)
    for ended in (revoked, brief):
        assert refusal(anyone.get(f"{ended['url']}{SITE}/returns.zip")) == (404, "link_not_found")

    assert names(anyone, lasting["url"]) == ["returns"]
    world.grant("agent")
    assert names(anyone, lasting["url"]) == []
    (token,) = ok(world.agent.get("/v1/principals/agent/tokens"))["items"]
    ok(world.admin.delete(f"/v1/principals/agent/tokens/{token['id']}"))
    assert refusal(anyone.get(f"{lasting['url']}{SITE}/index.json")) == (404, "link_not_found")
