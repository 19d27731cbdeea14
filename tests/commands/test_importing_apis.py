"""Importing APIs as a team would: credentials, ids, addresses, and a real Gitea."""

import base64
import io
import zipfile
from unittest import mock

import httpx
import pytest

from skill_registry_server.manifest import naming
from tests.commands.test_importing import tool
from tests.support.command_line import command
from tests.support.executor import Reply
from tests.support.gitea import serving_gitea
from tests.support.upstream import SessionServer
from tests.support.world import ok

NO_REVIEW = {"approvals_read": 0, "approvals_write": 0, "approvals_admin": 0}
EVERYTHING = [{"skills": "*", "max_level": "admin", "waive_approval": True}]
LONG = "listAdmissionregistrationV1ValidatingAdmissionPolicyBinding"


def serve(world, paths, **rest):
    return world.executor.on(
        "/api.json", {"swagger": "2.0", "info": {"title": "Pets"}, "paths": paths, **rest}
    )


def store_secret(world, value):
    ok(world.author.put("/v1/teams/shop/secrets/key", json={"value": value, "hosts": ["127.0.0.1"]}))


def test_the_security_scheme_is_named_and_can_be_chosen(start):
    world = start(**NO_REVIEW)
    store_secret(world, "me:a-long-password")
    schemes = {"Basic": {"type": "basic"}, "Key": {"type": "apiKey", "in": "header", "name": "X-Key"}}
    security = [{name: []} for name in schemes]
    url = serve(world, {"/a": {"get": {}}}, securityDefinitions=schemes, security=security)
    importing = ("import", "openapi", url, "--secret", "key", "--publish")
    with mock.patch("skill_registry.terminal.warn") as warn:
        command(world, *importing, "--dry-run")
    assert warn.call_args.args[0] == (
        "--secret is sent by the security scheme Basic, as basic auth, so it must be USER:PASSWORD. "
        "With --security-scheme, choose Key instead."
    )
    assert "Choose from Basic, Key" in command(world, *importing, "--security-scheme", "Kye")[1]["detail"]
    command(world, *importing, "--security-scheme", "Key")
    ok(world.agent.invoke("pets_get_a"))
    [sent] = [each.headers for each in world.executor.got("/a")]
    assert (sent["X-Key"], sent["Authorization"]) == ("me:a-long-password", None)


@pytest.mark.parametrize("kind", ["openapi", "mcp"])
def test_ids_leave_room_for_a_hosts_prefix_and_imported_skills_keep_theirs(world, kind):
    def ids(names, prefix):
        if kind == "mcp":
            url = world.executor.on("/mcp", SessionServer(tools=list(map(tool, names))))
        else:
            url = serve(world, {f"/{name}": {"get": {"operationId": name}} for name in names})
        return [
            (each["id"], each["outcome"])
            for each in command(world, "import", kind, url, "--prefix", prefix)[1]
        ]

    names = [LONG, LONG.removesuffix("PolicyBinding"), "getPet"]
    with (
        mock.patch.object(naming, "MAX_DERIVED_ID_LENGTH", 64),
        mock.patch.object(naming, "_abridged", lambda _, id: id),
    ):
        before = [id for id, _ in ids(names, "old")]
    assert list(map(len, before)) == [64, 54, 11]
    *kept, (clashing, _) = ids([*names, "get_pet"], "old")
    assert (kept, clashing[:-6]) == ([(id, "unchanged") for id in before], "old_get_pet_")
    assert [id[:-6] for id, _ in ids(names[:2], "new")] == [
        "new_list_v1_admission_policy_binding_",
        "new_list_v1_validating_admission_",
    ]


@pytest.mark.parametrize("kind", ["http", "mcp"])
@pytest.mark.parametrize("level", ["read", "write"])
def test_a_redirect_is_explained(world, kind, level):
    url = world.executor.on("/old", Reply(b"", 308, {"Location": "https://pets.example/new?signature=abc"}))
    executor = {"type": kind, "url": url} | ({"tool": "a"} if kind == "mcp" else {})
    world.publish(executor=executor, permission_level=level)
    answer = ok(world.principal("all", grants=EVERYTHING).invoke("order_status"), 502)
    assert "308, a redirect to https://pets.example/new. The registry follows none" in answer["message"]


def test_an_address_outside_the_allow_list_is_explained(start):
    world = start(executor_allow_list="127.0.0.2", **NO_REVIEW)
    command(world, "import", "openapi", serve(world, {"/a": {"post": {}}}), "--publish")
    answer = ok(world.principal("all", grants=EVERYTHING).invoke("pets_post_a"), 502)
    assert "127.0.0.1 is not in SKILL_REGISTRY_EXECUTOR_ALLOW_LIST" in answer["message"]


@pytest.mark.external
def test_gitea_imports_whole_and_is_used_through_its_skills(start, tmp_path):
    world = start(**NO_REVIEW)
    agent = world.principal("all", grants=EVERYTHING)
    with serving_gitea(tmp_path) as gitea:
        store_secret(world, f"token {gitea.token}")
        document = f"{gitea.url}/swagger.v1.json"
        options = ("--secret", "key", "--security-scheme", "AuthorizationHeaderToken", "--publish")
        code, outcomes = command(world, "import", "openapi", document, *options)
        paths = httpx.get(document).json()["paths"]
        assert code == 0
        assert {each["source"] for each in outcomes} == {f"{m.upper()} {p}" for p in paths for m in paths[p]}
        assert len(agent.listed()) == len(outcomes) > 400

        def call(name, **arguments):
            return ok(agent.invoke(f"gitea_{name}", {"owner": gitea.user, "repo": "notes", **arguments}))

        ok(agent.invoke("gitea_create_current_user_repo", {"name": "notes", "auto_init": True}))
        content = bytes(range(256))
        encoded = base64.b64encode(content).decode()
        call("repo_create_file", filepath="docs/all bytes.bin", content=encoded)
        for title in "abcde":
            call("issue_create_issue", title=title)

        file = {"name": "scan.png", "base64": encoded}
        attached = call("issue_create_issue_attachment", index=1, attachment=file)["data"]
        assert (attached["name"], httpx.get(attached["browser_download_url"]).content) == (
            "scan.png",
            content,
        )

        pages = [call("issue_list_issues", limit=2, page=1)]
        while 'rel="next"' in pages[-1]["headers"]["link"]:
            pages.append(call("issue_list_issues", limit=2, page=len(pages) + 1))
        assert (len(pages), sorted(each["title"] for page in pages for each in page["data"])) == (
            3,
            [*"abcde"],
        )
        assert call("repo_get_all_commits", limit=1)["headers"]["x-total"] == "2"

        [block] = call("repo_get_archive", archive="main.zip")["content"]
        archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(block["resource"]["blob"])))
        assert archive.read("notes/docs/all bytes.bin") == content
