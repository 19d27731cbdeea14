import json
import os
import tarfile

import httpx
import pytest
import yaml
from skills_ref import validate

from skill_registry import Client
from tests.support.agents import FILES, files_in, publish_folder, run_node_tool
from tests.support.command_line import in_a_process
from tests.support.world import ok


@pytest.fixture
def pull(world, tmp_path):
    def pull(*names, client=None, **options):
        with client or Client(world.url, world.agent.token) as registry:
            return {each.name: each.outcome for each in registry.pull(tmp_path / "skills", names, **options)}

    return pull


def command(client, *arguments):
    connection = ["--url", str(client.base_url), "--token", client.token, "--json"]
    return in_a_process(*arguments, *connection)


def test_pull_installs_updates_and_prunes(world, pull, tmp_path):
    folder = tmp_path / "skills" / "returns"
    publish_folder(world)
    assert [pull(), pull()] == [{"returns": "installed"}, {"returns": "unchanged"}]
    assert validate(folder) == [] and FILES.items() < files_in(folder).items()
    assert os.access(folder / "scripts/check.sh", os.X_OK)

    (folder / "mine.txt").write_text("my notes")
    publish_folder(world, body="Ask for the receipt.\n", files={"assets": b"now a file"})
    assert pull() == {"returns": "updated"}
    assert sorted(each.name for each in folder.iterdir()) == ["SKILL.md", "assets", "mine.txt"]

    world.grant("agent")
    assert [pull(), pull(prune=True), pull()] == [{"returns": "withdrawn"}, {"returns": "removed"}, {}]
    assert files_in(folder) == {"mine.txt": b"my notes"}


def test_a_marketplace_comes_back_with_its_keys_its_modes_and_both_namesakes(start, tmp_path):
    world, market = start(approvals_read=0), tmp_path / "market"
    header = "description: Sets up {}.\ndisable-model-invocation: true\nhooks:\n  Stop: [{{timeout: 5}}]\n"
    listing = {"plugins": [{"name": "mail", "source": "./b"}]}
    for path, text, mode in [
        (".claude-plugin/marketplace.json", json.dumps(listing), 0o644),
        ("a/.claude-plugin/plugin.json", '{"name": "chat"}', 0o644),
        ("a/skills/setup/SKILL.md", f"---\nname: setup\n{header.format('chat')}---\n", 0o644),
        ("a/skills/setup/run", "echo hello\n", 0o755),
        ("a/skills/setup/library.sh", "#!/bin/sh\n", 0o644),
        ("a/skills/notes/SKILL.md", "---\nname: notes\ndescription: Takes notes.\n---\n", 0o644),
        ("b/skills/setup/SKILL.md", f"---\nname: setup\n{header.format('mail')}---\n", 0o644),
    ]:
        (market / path).parent.mkdir(parents=True, exist_ok=True)
        (market / path).write_text(text)
        (market / path).chmod(mode)
    with tarfile.open(tmp_path / "market.tgz", "w:gz") as archive:
        archive.add(market, "market")

    def register(path):
        outcomes = json.loads(command(world.author, "register", path, "--publish").stdout)
        return {each["id"]: each["outcome"] for each in outcomes}

    assert register(market / "b") == {"mail-setup": "registered"}
    assert register(market) == {"chat-setup": "registered", "notes": "registered", "mail-setup": "unchanged"}
    assert set(register(tmp_path / "market.tgz").values()) == {"unchanged"}
    assert command(world.agent, "pull", tmp_path / "pulled").returncode == 0
    folder = tmp_path / "pulled/chat-setup"
    pulled = yaml.safe_load((folder / "SKILL.md").read_text().split("---")[1])
    assert pulled == {"name": "chat-setup", **yaml.safe_load(header.format("chat"))}
    assert [each.name for each in folder.iterdir() if each.stat().st_mode & 0o111] == ["run"]


def test_work_done_here_is_overwritten_only_by_force(world, pull, tmp_path):
    page = tmp_path / "skills" / "returns" / "SKILL.md"
    page.parent.mkdir(parents=True)
    publish_folder(world)
    for outcome in ("installed", "updated"):
        page.write_text("mine")
        assert (pull(), page.read_text()) == ({"returns": "failed"}, "mine")
        assert pull(force=True) == {"returns": outcome}
    page.unlink()
    assert pull() == {"returns": "updated"} and page.exists()


def test_nothing_is_written_through_a_link(world, pull, tmp_path):
    publish_folder(world)
    for name in ("skills", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "skills" / "returns").symlink_to(tmp_path / "elsewhere")
    assert pull(force=True) == {"returns": "failed"} and files_in(tmp_path / "elsewhere") == {}


def test_an_archive_that_does_not_match_its_digest_is_not_installed(world, pull, tmp_path):
    class Damaging(httpx.HTTPTransport):
        def handle_request(self, request):
            response = super().handle_request(request)
            return (
                httpx.Response(200, content=response.read() + b"!")
                if ".zip" in request.url.path
                else response
            )

    publish_folder(world)
    assert pull(client=Client(world.url, world.agent.token, transport=Damaging())) == {"returns": "failed"}
    assert not (tmp_path / "skills").exists()


def test_the_command_pulls_what_it_can_and_fails_for_the_rest(world, tmp_path):
    publish_folder(world)
    ran = command(world.agent, "pull", tmp_path / "skills", "returns", "absent", "../up")
    assert ran.returncode == 1
    assert [each["outcome"] for each in json.loads(ran.stdout)] == ["failed", "failed", "installed"]


@pytest.mark.external
def test_npx_skills_installs_from_a_link_until_it_is_revoked(world, tmp_path):
    publish_folder(world)
    link = json.loads(command(world.agent, "links", "create", "returns").stdout)
    add = ["skills", "add", link["url"], "--yes", "--copy", "--agent", "claude-code"]
    ran = run_node_tool(*add, cwd=tmp_path)
    assert FILES.items() < files_in(tmp_path / ".claude/skills/returns").items(), ran.stdout
    assert command(world.agent, "links", "revoke", link["id"]).returncode == 0
    assert run_node_tool(*add, cwd=tmp_path).returncode != 0


def test_real_folders_come_back_intact(start, shared_data, tmp_path):
    world, archive = start(approvals_read=0), shared_data / "skill-folders.tar.gz"
    assert command(world.author, "register", archive, "--publish").returncode == 0
    assert command(world.agent, "pull", tmp_path / "pulled").returncode == 0
    pulled = list((tmp_path / "pulled").glob("*/"))
    faults = [fault for folder in pulled for fault in validate(folder)]
    assert [fault for fault in faults if not fault.startswith("Unexpected fields")] == []

    with tarfile.open(archive) as files:
        files.extractall(tmp_path / "source", filter="data")
    marked = {page.parent for page in (tmp_path / "source").rglob("SKILL.md")}
    sources = [folder for folder in marked if not marked.intersection(folder.parents)]
    assert len(sources) == len(pulled) == len(ok(world.agent.get("/v1/me/skills"))["skills"]) == 420
    assert sorted(map(contents, pulled)) == sorted(map(contents, sources))


def contents(folder):
    """Everything but the header of SKILL.md, which is laid out anew, and the blank lines around its body."""
    files = files_in(folder)
    body = files.pop("SKILL.md").replace(b"\r\n", b"\n").split(b"\n---", 1)[1].partition(b"\n")[2]
    return body.strip(b"\n"), sorted(files.items())
