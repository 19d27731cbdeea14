"""Importing or registering a source again keeps what the team has edited since."""

import json

import pytest
import sqlalchemy as sa

from skill_registry.bundles.archives import pack
from skill_registry_server.db.tables.merge_bases import MergeBaseRow
from skill_registry_server.importers.result import imported
from skill_registry_server.lifecycle.registration import upload
from tests.support.command_line import command
from tests.support.upstream import SessionServer
from tests.support.world import ok, version_path

RESTRICTED = {"visibility": "team", "store_payloads": False}
NO_ORIGIN = {"metadata": {}}


class Library:
    """An MCP server with one tool, and the team that imports it."""

    def __init__(self, world):
        self.world = world
        self.tool = {
            "name": "search",
            "description": "Finds books.",
            "inputSchema": {"type": "object", "properties": {"q": {"type": "string"}}},
        }
        self.url = world.executor.on("/mcp", SessionServer(tools=[self.tool]))

    def add_parameter(self, name="page"):
        self.tool["inputSchema"]["properties"][name] = {"type": "integer"}

    def import_first(self, by_0_1_0):
        if not by_0_1_0:
            return self.run("--publish")
        document = {
            "id": "library_search",
            "name": "search",
            "description": self.tool["description"],
            "parameters": self.tool["inputSchema"],
            "permission_level": "write",
            "executor": {"type": "mcp", "url": self.url, "tool": "search"},
        }
        output = imported("search", f"library at {self.url}", document, []).document
        archive = pack({"SKILL.json": json.dumps(output).encode()})
        return ok(self.world.author.post("/v1/bundles?publish_on_approval=true", content=archive), 201)

    def run(self, *options, exits=0):
        return run(self.world, "import", "mcp", self.url, *options, exits=exits)


@pytest.fixture
def database():
    """It starts sooner, and the first test merges on Postgres too."""
    return "sqlite"


@pytest.fixture
def library(world):
    return Library(world)


def run(world, *arguments, exits=0):
    code, [outcome] = command(world, *arguments)
    assert code == exits, outcome
    return outcome


def manifest_of(world, outcome):
    return ok(world.author.get(version_path(outcome)))["manifest"]


def edit(world, outcome, version, publish=True, **fields):
    manifest = manifest_of(world, outcome) | {"version": version, "changelog": "Edited.", **fields}
    record = ok(world.author.post("/v1/skills?publish_on_approval=true", json=manifest), 201)
    return world.approve(record) if publish else record


def forget_bases(world):
    """Leave the database as release 0.1.0 would have."""
    world.server.run(world.server.registry.db.write(sa.delete(MergeBaseRow)))


def is_restricted(manifest):
    return manifest.items() >= RESTRICTED.items()


@pytest.mark.parametrize(
    ("database", "by_0_1_0", "dropped"),
    [
        ("sqlite", False, {}),
        ("postgres", False, NO_ORIGIN),
        ("postgres", True, {}),
        ("sqlite", True, NO_ORIGIN),
    ],
)
def test_edits_and_upstream_changes_are_merged(world, library, by_0_1_0, dropped):
    first = world.approve(library.import_first(by_0_1_0))
    edit(world, first, "1.1.0", description="Use to find a book.", **RESTRICTED, **dropped)
    if by_0_1_0:
        forget_bases(world)

    library.add_parameter()
    second = library.run()
    merged = manifest_of(world, second)
    assert (second["version"], merged["description"]) == ("1.2.0", "Use to find a book.")
    assert is_restricted(merged)
    assert list(merged["parameters"]["properties"]) == ["q", "page"]
    assert "/visibility" in next(f["message"] for f in second["findings"] if f["code"] == "edits_kept")
    assert library.run()["outcome"] == "unchanged"


def test_an_edit_that_replaced_an_import_of_0_1_0_is_kept(world, library):
    edit(world, library.import_first(by_0_1_0=True), "1.0.0", **RESTRICTED)
    forget_bases(world)
    library.add_parameter()
    assert is_restricted(manifest_of(world, library.run()))


def test_with_no_base_each_difference_is_a_conflict(world, library):
    edit(world, library.run(), "1.0.0", description="Use to find a book.", **RESTRICTED)
    forget_bases(world)
    library.add_parameter()
    refused = library.run(exits=1)
    assert "/description" in refused["reason"]
    assert "/parameters/properties/page" in refused["reason"]
    assert is_restricted(manifest_of(world, library.run("--prefer", "source")))


def test_a_conflict_changes_nothing_until_it_is_settled(world, library):
    edit(world, library.run(), "1.0.0", description="Use to find a book.", **RESTRICTED)
    library.tool["description"] = "Searches the shelves."
    library.add_parameter()
    before = ok(world.author.get("/v1/skills/library_search"))
    refused = library.run(exits=1)
    assert refused["code"] == "merge_conflict"
    assert (
        '/description: the team has "Use to find a book.", and the source has "Searches' in refused["reason"]
    )
    assert ok(world.author.get("/v1/skills/library_search")) == before

    for upstream, options, description in [
        ("Searches.", ("--prefer", "team"), "Use to find a book."),
        ("Looks up.", ("--set", "description=Both."), "Both."),
        ("Browses.", ("--prefer", "source"), "Browses."),
    ]:
        library.tool["description"] = upstream
        merged = manifest_of(world, library.run(*options))
        assert (merged["description"], "page" in merged["parameters"]["properties"]) == (description, True)
        assert is_restricted(merged)
        assert library.run()["outcome"] == "unchanged"


def test_an_edit_that_is_made_during_a_merge_is_not_overwritten(world, library, monkeypatch):
    first, merge = library.run(), upload.with_edits

    def merge_while_a_colleague_edits(*arguments):
        monkeypatch.undo()
        edit(world, first, "1.0.0", publish=False, **RESTRICTED)
        return merge(*arguments)

    monkeypatch.setattr(upload, "with_edits", merge_while_a_colleague_edits)
    library.add_parameter()
    assert library.run(exits=1)["code"] == "concurrent_change"
    assert is_restricted(manifest_of(world, library.run()))


def test_an_imported_folder_that_names_its_version_is_merged_too(world, library, tmp_path):
    library.run("--out", tmp_path)
    edit(world, world.approve(run(world, "register", tmp_path, "--publish")), "1.0.1", **RESTRICTED)
    library.add_parameter()
    library.run("--out", tmp_path)
    with (tmp_path / "library_search" / "SKILL.yaml").open("a") as file:
        file.write("version: 3.0.0\nchangelog: Has pages.\n")
    merged = world.approve(run(world, "register", tmp_path, "--publish"))["manifest"]
    assert (merged["version"], merged["changelog"], is_restricted(merged)) == ("3.0.0", "Has pages.", True)
    assert run(world, "register", tmp_path)["outcome"] == "unchanged"


def test_an_edit_made_while_a_proposal_waits_is_kept(world, library):
    first = world.approve(library.run("--publish"))
    library.add_parameter()
    library.run()
    world.server.clock.advance(1)
    edit(world, first, "1.0.1", tags=["books"])
    merged = manifest_of(world, library.run())
    assert (merged["tags"], list(merged["parameters"]["properties"])) == (["books"], ["q", "page"])


def test_an_edit_of_an_older_import_does_not_undo_the_newer(world, library):
    first = world.approve(library.run("--publish"))
    library.add_parameter()
    edit(world, first, library.run()["version"], publish=False, **RESTRICTED)
    merged = manifest_of(world, library.run())
    assert is_restricted(merged)
    assert "page" in merged["parameters"]["properties"]


def test_fields_that_an_import_sets_stay_set(world, library):
    world.approve(library.run("--publish"))
    options = (
        "--set",
        "visibility=team",
        "--set",
        "store_payloads=false",
        "--set",
        "executor.timeout_seconds=5",
    )
    assert library.run(*options)["outcome"] == "registered"
    library.add_parameter()
    merged = manifest_of(world, library.run())
    assert is_restricted(merged)
    assert merged["executor"]["timeout_seconds"] == 5
    assert manifest_of(world, library.run("--set", "store_payloads=true"))["store_payloads"] is True
    code, refusal = command(world, "import", "mcp", library.url, "--set", "visiblity=team")
    assert (code, "Did you mean `visibility`?" in refusal["detail"]) == (1, True)


def test_a_folder_of_imported_manifests_keeps_edits_comments_and_the_base(world, library, tmp_path):
    out = tmp_path / "skills"
    file = out / "library_search" / "SKILL.yaml"
    assert library.run("--out", out, "--set", "store_payloads=false")["outcome"] == "written"
    assert ok(world.author.get("/v1/skills"))["items"] == []
    file.write_text(
        file.read_text().replace("Finds books.", "Use to find a book.") + "visibility: team  # HR\n"
    )
    assert library.run("--out", out)["outcome"] == "unchanged"

    library.add_parameter()
    library.run("--out", out)
    assert "visibility: team  # HR" in file.read_text()
    registered = run(world, "register", out)
    assert manifest_of(world, registered)["files"] == {}

    library.add_parameter("limit")
    merged = manifest_of(world, library.run())
    assert is_restricted(merged)
    assert merged["description"] == "Use to find a book."
    assert list(merged["parameters"]["properties"]) == ["q", "page", "limit"]

    library.tool["description"] = "Searches the shelves."
    before = {path: path.read_bytes() for path in file.parent.iterdir()}
    assert library.run("--out", out, exits=1)["code"] == "merge_conflict"
    assert {path: path.read_bytes() for path in file.parent.iterdir()} == before


@pytest.mark.parametrize("by_0_1_0", [False, True])
def test_registering_a_skill_folder_again_keeps_edits(world, tmp_path, by_0_1_0):
    def register(body, description="Use for gift notes.", exits=0):
        (tmp_path / "SKILL.md").write_text(f"---\nname: notes\ndescription: {description}\n---\n{body}\n")
        return run(world, "register", tmp_path, "--publish", exits=exits)

    first = world.approve(register("Be brief."))
    edit(world, first, "2.0.0", description="Use for cards.", when_to_use=["a card"], **RESTRICTED)
    if by_0_1_0:
        forget_bases(world)
    assert register("Be kind.", description="Use for letters.", exits=1)["code"] == "merge_conflict"
    merged = manifest_of(world, register("Be kind."))
    assert is_restricted(merged)
    assert (merged["description"], merged["when_to_use"]) == ("Use for cards.", ["a card"])
    assert merged["instructions"] == "Be kind.\n"


def test_a_folder_with_a_history_from_0_1_0_has_no_false_conflict(world, tmp_path):
    def register(body):
        (tmp_path / "SKILL.md").write_text(f"---\nname: notes\ndescription: Use for gift notes.\n---\n{body}")
        return world.approve(run(world, "register", tmp_path, "--publish"))

    first = register("Be brief, and mention the recipeint.")
    fixed = {"instructions": "Be brief, and mention the recipient."}
    edit(world, first, "1.0.1", changelog="`instructions` has a typo mended.", **fixed)
    forget_bases(world)
    assert register("Sign each note.")["manifest"]["instructions"] == "Sign each note."


def test_a_base_is_recovered_from_an_import_with_a_bearer_secret(world, tmp_path):
    operation = {"summary": "Lists pets.", "security": [{"key": []}]}
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Pets"},
        "paths": {"/pets": {"get": operation}},
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }

    def import_document():
        (tmp_path / "api.json").write_text(json.dumps(document))
        options = ("--base-url", world.executor.url, "--secret", "pets")
        return run(world, "import", "openapi", tmp_path / "api.json", *options)

    edit(world, import_document(), "1.0.0", publish=False, **RESTRICTED)
    forget_bases(world)
    operation["summary"] = "Lists every pet."
    merged = manifest_of(world, import_document())
    assert (merged["description"], is_restricted(merged)) == ("Lists every pet.", True)
