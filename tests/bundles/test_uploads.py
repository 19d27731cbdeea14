import pytest

from skill_registry.bundles.archives import pack, unpack
from tests.support.world import ok, refusal, version_path

pytestmark = pytest.mark.both_databases


BINARY = bytes(range(256))


def skill_md(body="One.", header="", description="Use when the user wants notes of a meeting."):
    return f"---\nname: notes\ndescription: {description}\n{header}---\n\n{body}\n".encode()


def upload(client, files, **options):
    return client.post("/v1/bundles", content=pack(files), params=options)


def release(world, files):
    record = world.approve(ok(upload(world.author, files), 201))
    return ok(world.author.post(f"{version_path(record)}/publish", json={}))


def test_files_are_stored_with_the_version_and_can_be_read(world):
    files = {"a/页.html": b"<script>1</script>\n", "logo.png": BINARY}
    wrapped = {f"notes/{path}": c for path, c in {"SKILL.md": skill_md(), ".env": b"KEY=1", **files}.items()}
    record = ok(upload(world.author, wrapped), 201)
    path = version_path(record)
    assert (record["version"], record["status"]) == ("1.0.0", "in_review")
    assert [each["path"] for each in ok(world.reviewer.get(f"{path}/files"))["items"]] == ["SKILL.md", *files]
    page = world.reviewer.get(f"{path}/files/a/页.html")
    assert (page.content, page.headers["content-type"]) == (files["a/页.html"], "text/plain; charset=utf-8")
    assert unpack(world.reviewer.get(f"{path}/bundle").content, max_files=9, max_bytes=999) == files
    assert refusal(world.reviewer.get(f"{path}/files/.env")) == (404, "file_not_found")
    assert refusal(world.agent.get(f"{path}/bundle")) == (403, "forbidden")


def test_the_next_version_follows_what_changed_and_a_repeat_changes_nothing(world):
    release(world, {"SKILL.md": skill_md()})
    events = world.events()
    assert ok(upload(world.author, {"SKILL.md": skill_md()}))["status"] == "published"
    assert world.events() == events

    small = ok(upload(world.author, {"SKILL.md": skill_md("One!")}), 201)
    assert small["version"] in ("1.0.1", "1.1.0")
    assert small["manifest"]["changelog"]
    assert ok(upload(world.author, {"SKILL.md": skill_md("One!")})) == small
    assert ok(upload(world.author, {"SKILL.md": skill_md("One?")}), 201)["version"] == small["version"]
    assert release(world, {"SKILL.md": skill_md(header="when_to_use: After calls.\n")})["version"] == "2.0.0"
    assert release(world, {"SKILL.md": skill_md()})["version"] == "3.0.0"


def test_a_version_that_the_file_names_is_kept_and_gets_a_changelog(world):
    release(world, {"SKILL.md": skill_md(header="version: 1.0.0\n")})
    assert refusal(upload(world.author, {"SKILL.md": skill_md("Two.", "version: 1.0.0\n")}))[0] == 409
    second = {"SKILL.md": skill_md("Two.", "version: 1.5.0\n")}
    assert release(world, second)["manifest"]["changelog"]
    assert ok(upload(world.author, second))["version"] == "1.5.0"


def test_a_reviewer_sees_each_changed_file(world):
    lines = "".join(f"{n}\n" for n in range(1, 21))
    release(world, {"SKILL.md": skill_md(), "run.sh": lines.encode(), "same.txt": b"x", "old.png": BINARY})
    files = {"SKILL.md": skill_md("Two."), "run.sh": lines.replace("10", "ten").encode(), "same.txt": b"x"}
    diff = ok(world.reviewer.get(f"{version_path(ok(upload(world.author, files), 201))}/file-diff"))
    instructions, image, script = diff["items"]
    assert diff["against"] == "1.0.0"
    assert instructions["diff"].endswith("-One.\n+Two.\n")
    assert (image["change"], image["omitted"]) == ("removed", "binary")
    assert (
        script["diff"]
        == "--- a/run.sh\n+++ b/run.sh\n@@ -7,7 +7,7 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n 12\n 13\n"
    )


def test_a_known_digest_gives_no_other_team_the_file(world):
    private = ok(
        upload(world.author, {"SKILL.md": skill_md(header="visibility: team\n"), "a.txt": b"a"}), 201
    )
    files = private["manifest"]["files"]
    outsider = world.principal("outsider", ["author"], ["other"])
    assert outsider.get(f"{version_path(private)}/files/a.txt").status_code == 404
    claim = world.manifest("copy", files=files)
    assert refusal(outsider.post("/v1/skills", json=claim)) == (422, "invalid_manifest")
    assert (
        ok(outsider.post("/v1/batch", json={"action": "register", "items": [claim]}))["results"][0]["status"]
        == 422
    )

    edited = private["manifest"] | {"notes": "Edited without the files."}
    ok(world.author.post("/v1/skills", json=edited), 201)
    assert world.author.get(f"{version_path(private)}/files/a.txt").content == b"a"
    assert (
        world.author.post("/v1/skills", json=edited | {"files": {"../a": files["a.txt"]}}).status_code == 422
    )


def test_only_a_draft_may_lack_its_script(world):
    manifest = {"SKILL.yaml": b"name: digest\ndescription: Sums up.\nentry: {script: run.py, method: run}"}
    assert ok(upload(world.author, manifest), 201)["status"] == "draft"
    assert refusal(upload(world.author, manifest, executor=world.executor.url)) == (422, "invalid_bundle")
    complete = ok(upload(world.author, manifest | {"run.py": b""}, executor=world.executor.url), 201)
    assert (complete["version"], complete["status"]) == ("1.0.0", "in_review")


def test_a_bad_archive_is_refused_and_stores_nothing(start):
    world = start(max_bundle_files=3, max_bundle_bytes=1000)
    for files, status in [
        ({"../a": b""}, 422),
        ({"a": b"", "A": b""}, 422),
        ({"a": b"", "a/b": b""}, 422),
        ({"SKILL.yaml": b"[1"}, 422),
        ({"a": bytes(1000)}, 413),
        (dict.fromkeys("abc", b""), 413),
    ]:
        assert upload(world.author, {"SKILL.md": skill_md(), **files}).status_code == status, files
    assert refusal(world.author.post("/v1/bundles", content=skill_md())) == (422, "invalid_bundle")
    assert ok(world.author.get("/v1/skills"))["items"] == []
