"""Uploads with software that we did not write: Gitea as the executor, and MCP's TypeScript SDK as the caller."""

import json
import random
import shutil
from pathlib import Path

import httpx
import pytest

from skill_registry import Client, File
from tests.support.agents import NODE_TOOLS, run_node
from tests.support.gitea import serving_gitea
from tests.support.skipping import missing
from tests.support.uploads import b64, last_parts, publish_upload

pytestmark = pytest.mark.external
CONTENT = random.Random(0).randbytes(10 * 2**20)


def test_gitea_takes_a_binary_body_and_a_part_and_gives_the_same_bytes_back(world, tmp_path):
    with serving_gitea(tmp_path) as gitea, Client(world.url, world.agent.token) as client:
        repository = f"{gitea.url}/api/v1/repos/{gitea.user}/site"
        with httpx.Client(
            headers={"Authorization": f"Bearer {gitea.token}"}, timeout=60, trust_env=False
        ) as api:
            api.post(
                f"{gitea.url}/api/v1/user/repos", json={"name": "site", "auto_init": True}
            ).raise_for_status()
            release = (
                api.post(f"{repository}/releases", json={"tag_name": "v1"}).raise_for_status().json()["id"]
            )
            secret = {"value": gitea.token, "hosts": ["127.0.0.1"]}
            world.author.put("/v1/teams/shop/secrets/gitea", json=secret).raise_for_status()
            package = f"{gitea.url}/api/packages/{gitea.user}/generic/site/1/site.zip"
            for id, parameters, executor in [
                ("put", {"file": "file"}, {"url": package, "method": "PUT", "body": "binary"}),
                ("get", None, {"url": package, "method": "GET"}),
                (
                    "attach",
                    {"attachment": "file"},
                    {"url": f"{repository}/releases/{release}/assets", "body": "multipart"},
                ),
            ]:
                world.publish(id, parameters=parameters, executor=executor | {"auth": {"secret": "gitea"}})

            client.invoke("put", {"file": CONTENT}).unwrap()
            downloaded = client.invoke("get")
            assert [(file.name, file.content == CONTENT) for file in downloaded.files] == [("site.zip", True)]
            for file, name in [
                (downloaded.content[0], "site.zip"),
                (File(CONTENT, "报告 1.zip"), "报告 1.zip"),
            ]:
                asset = client.invoke("attach", {"attachment": file}).unwrap()
                assert (asset["name"], api.get(asset["browser_download_url"]).content == CONTENT) == (
                    name,
                    True,
                )


def test_the_typescript_sdk_sends_a_file(world, tmp_path):
    if not (NODE_TOOLS / "node_modules/@modelcontextprotocol/sdk").exists():
        missing("MCP's TypeScript SDK (scripts/install-test-tools)")
    publish_upload(world)
    (tmp_path / "node_modules").symlink_to(NODE_TOOLS / "node_modules")
    calls = {"attach": {"cover": {"name": "a.zip", "base64": b64(CONTENT)}}}
    job = {"url": f"{world.url}/mcp", "token": world.agent.token, "calls": calls}
    (tmp_path / "job.json").write_text(json.dumps(job))
    ran = run_node(shutil.copy(Path(__file__).parents[1] / "mcp/list_and_call.mjs", tmp_path), cwd=tmp_path)
    assert json.loads(ran.stdout) == {"attach": {"saved": True}}, ran.stderr
    assert last_parts(world) == [("cover", "a.zip", "application/zip", CONTENT)]
