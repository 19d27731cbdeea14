"""The keys of a SKILL.md that hosts act on."""

import pytest
import yaml

from skill_registry.bundles.archives import Executable, pack, unpack
from skill_registry_server.bundles.export import export_skill_md
from skill_registry_server.bundles.reading import read_bundle, without_modes_and_layout
from skill_registry_server.bundles.risks import command_risks
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.parsing.parser import parse_manifest
from tests.support.agents import publish_folder
from tests.support.world import ok, refusal, version_path

HOOKS = """\
hooks:
  PreToolUse:
    - matcher: Bash
      hooks: [{type: command, command: ./check.sh, timeout: 30, once: true}]
"""
KEYS = f"""\
disable-model-invocation: true
user-invocable: false
argument-hint: "[issue]"
context: fork
agent: Explore
model: opus
{HOOKS}metadata:
  model: a note
  openclaw: {{always: true, requires: {{bins: [git]}}}}
"""


def page(keys="", body=""):
    return f"---\nname: notes\ndescription: Takes notes.\n{keys}---\n{body}".encode()


def read(keys="", body="", **files):
    bundle = read_bundle({"SKILL.md": page(keys, body), **files})
    return parse_manifest({"version": "1.0.0", **bundle.document}).manifest


def header(content):
    return yaml.safe_load(content.decode().split("---")[1])


@pytest.mark.parametrize(
    "keys",
    [
        KEYS,
        "metadata: {updated: 2026-03-05}\n",
        "metadata: {updated: '2026-03-05'}\n",
        "metadata:\n  hooks: {Stop: [{command: inert}]}\n  internal: true\n",
        "a: [[1, '1'], [], {}, null, 'no', no, 2026-03-05 10:00:00, -1.50, \"x\\ny: z\"]\nb:\n",
        "base: &base {a: 1, b: 1}\nmore: {<<: *base, b: 2}\n",
    ],
)
def test_keys_come_back_where_and_as_they_were(keys):
    assert header(export_skill_md(read(keys))) == header(page(keys))


def test_a_version_from_0_1_0_gets_its_hosts_keys_back_and_its_folder_keeps_its_hash():
    assert header(export_skill_md(without_modes_and_layout(read(KEYS)))) == header(page(KEYS))
    manifest = read(
        f"license: MIT\ndisable-model-invocation: true\n{HOOKS}metadata: {{updated: 2026-03-05}}\n",
        **{"a.sh": Executable(b"#!/bin/sh")},
    )
    assert source_hash(manifest) == source_hash(without_modes_and_layout(manifest))


def test_a_value_in_a_manifests_metadata_stays_one_value():
    written = {"name": "other", "a": {"$unquoted": "1\nhooks: x"}}
    manifest = read().model_copy(update={"metadata": {"frontmatter": {"as_written": written}}})
    assert header(export_skill_md(manifest)) == header(page()) | {"a": "1\nhooks: x"}


@pytest.mark.parametrize(
    ("keys", "body", "shown"),
    [
        (HOOKS, "", "./check.sh"),
        ("mcpServers: {a: {url: somewhere}}\n", "", "somewhere"),
        ("metadata: {openclaw: {install: [{formula: jq}]}}\n", "", "jq"),
        ("allowed-tools: Read, Bash(git push *)\n", "", "asking: Bash(git push *)"),
        ("allowed-tools: [Grep, Write]\n", "", "asking: Write"),
        ("", "Status: !`git status`", "git status"),
        ("", "```!\nmake all\n```", "make all"),
        ("allowed-tools: Read Grep\nmodel: opus\nhooks:\n", "Write `done!` or `ok`.", None),
    ],
)
def test_what_runs_commands_is_a_risk(keys, body, shown):
    assert [shown in risk.message for risk in command_risks(read(keys, body))] == ([True] if shown else [])


def test_a_skill_that_only_a_person_may_start_is_not_offered_to_models(world):
    publish_folder(world, "refunds")
    publish_folder(world, keys="disable-model-invocation: true\n")
    query = {"query": "a customer wants to return something"}
    for response in [
        world.agent.get("/v1/me/skills", params={"include_unavailable": True}),
        world.agent.get("/v1/me/skills", params={"format": "prompt"}),
        world.agent.get("/v1/me/skills", params={"format": "anthropic", "ids": "returns,refunds"}),
        world.agent.post("/v1/search", json=query),
    ]:
        assert "refunds" in response.text and "returns" not in response.text
    assert world.agent.post("/v1/invoke", json={"skill": "returns", "for_model": True}).status_code == 404
    assert world.agent.post("/v1/invoke", json={"skill": "returns"}).status_code == 200
    link = ok(world.agent.post("/v1/download-links", json={"skills": ["returns"]}), 201)
    archive = world.client().get(f"{link['url']}/.well-known/agent-skills/returns.zip").content
    files = unpack(archive, max_files=9, max_bytes=999)
    assert header(files["SKILL.md"])["disable-model-invocation"] is True
    assert [path for path in files if isinstance(files[path], Executable)] == ["scripts/check.sh"]


def test_a_folder_that_was_published_without_its_modes_keeps_its_version_or_gets_the_next(world):
    def upload(name, keys, script):
        files = {"SKILL.md": page(keys).replace(b"notes", name, 1), "run": script}
        return world.author.post("/v1/bundles", content=pack(files))

    for name, keys in [(b"numbered", "metadata: {version: 1.0.0}\n"), (b"unnumbered", "")]:
        record = world.approve(ok(upload(name, keys, b"echo"), 201))
        ok(world.author.post(f"{version_path(record)}/publish", json={}))
    again = ok(upload(b"numbered", "metadata: {version: 1.0.0}\n", Executable(b"echo")))
    assert "not_stored" in [finding["code"] for finding in again["findings"]]
    assert refusal(upload(b"numbered", "metadata: {version: 1.0.0}\n", Executable(b"other")))[0] == 409
    assert ok(upload(b"unnumbered", "", Executable(b"echo")), 201)["version"] == "1.0.1"


def test_a_reviewer_is_told_of_commands_and_of_a_switch_that_is_dropped(world):
    publish_folder(world, "notes", keys="disable-model-invocation: true\n")
    record = ok(world.author.post("/v1/bundles", content=pack({"SKILL.md": page(HOOKS)})), 201)
    assert {risk["code"] for risk in record["risks"]} == {"runs_commands", "offered_to_models"}
