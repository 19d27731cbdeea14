import json
from unittest import mock

from tests.support.command_line import command
from tests.support.executor import Reply
from tests.support.upstream import SessionServer
from tests.support.world import ok, version_path


def tool(name, **fields):
    return {"name": name, "description": f"Runs {name}.", "inputSchema": {"type": "object"}, **fields}


def brief(outcomes):
    return [(each["outcome"], each["id"], each["version"]) for each in outcomes]


def test_a_document_is_fetched_by_the_command_and_its_relative_server_follows_it(world):
    xml = {"requestBody": {"content": {"application/xml": {"schema": {"type": "object"}}}}}
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Pets"},
        "servers": [{"url": "/v2"}],
        "paths": {"/pets/{id}": {"get": {"operationId": "showPet"}, "put": xml}},
    }
    url = world.executor.on("/docs/openapi.json", document)
    code, (shown, skipped) = command(world, "import", "openapi", url, "--publish", "--header", "X-Key: k")
    assert (code, skipped["outcome"], skipped["source"]) == (1, "skipped", "PUT /pets/{id}")
    assert "derived" in json.dumps(shown["findings"])
    [fetch] = world.executor.requests
    assert fetch.headers["X-Key"] == "k"

    assert world.agent.listed() == {}
    world.approve(shown)
    ok(world.agent.invoke("pets_show_pet", {"id": "a/b?c"}))
    assert (world.executor.requests[-1].method, world.executor.requests[-1].path) == (
        "GET",
        "/v2/pets/a%2Fb%3Fc",
    )
    assert command(world, "import", "openapi", url, "--only", "GET *")[0] == 0


def test_importing_again_proposes_versions_for_what_changed_upstream(world):
    read_only = {"annotations": {"readOnlyHint": True}}
    server = SessionServer(tools=[tool("search", **read_only), tool("addBook", description=None)])
    url = world.executor.on("/mcp", server)
    _, first = command(world, "import", "mcp", url, "--publish")
    search, add = map(world.approve, first)
    assert (search["permission_level"], add["permission_level"]) == ("read", "write")
    edited = add["manifest"] | {"version": "1.1.0", "description": "Adds a book.", "changelog": "Described."}
    ok(world.author.post("/v1/skills", json=edited), 201)

    server.tools[0]["inputSchema"] = {"type": "object", "properties": {"q": {}}, "required": ["q"]}
    assert [each["outcome"] for each in command(world, "import", "mcp", url, "--dry-run")[1]] == [
        "would register",
        "unchanged",
    ]
    _, second = command(world, "import", "mcp", url)
    assert brief(second) == [
        ("registered", "library_search", "2.0.0"),
        ("unchanged", "library_add_book", "1.1.0"),
    ]
    assert "q" in ok(world.reviewer.get(version_path(second[0])))["manifest"]["changelog"]
    assert world.agent.listed() == {"library_search": "1.0.0", "library_add_book": "1.0.0"}

    del server.tools[1]
    with mock.patch("skill_registry.terminal.warn") as warn:
        command(world, "import", "mcp", url)
    assert warn.call_args.args[0].endswith("deprecating them: library_add_book.")


def test_another_source_does_not_take_over_an_id(world):
    first, second = (world.executor.on(path, SessionServer(tools=[tool("search")])) for path in ("/a", "/b"))
    command(world, "import", "mcp", first)
    code, [refused] = command(world, "import", "mcp", second)
    assert (code, refused["code"]) == (1, "other_source")
    assert brief(command(world, "import", "mcp", second, "--prefix", "B")[1]) == [
        ("registered", "b_search", "1.0.0")
    ]
    assert brief(command(world, "import", "mcp", second, "--adopt")[1]) == [
        ("registered", "library_search", "1.0.0")
    ]


def test_a_source_that_cannot_be_read_says_why(world, tmp_path):
    (tmp_path / "old.yaml").write_text("swagger: '1.2'")
    locked = world.executor.on("/locked", Reply(b"", 401))
    for arguments, cause in [
        (("openapi", tmp_path / "old.yaml"), "its `swagger` is 1.2"),
        (("openapi", tmp_path / "gone.yaml"), "No such file"),
        (("openapi", locked), "401"),
        (("mcp", locked), "401). Give credentials"),
    ]:
        code, refusal = command(world, "import", *arguments)
        assert code == 1
        assert cause in refusal["detail"]


def test_an_invalid_tool_is_fixed_or_skipped_and_the_others_are_imported(world):
    page = {"type": "number", "minimum": 0, "exclusiveMinimum": True}
    tools = [
        {"description": "No name."},
        tool("bare", inputSchema={}),
        tool("read.PDF", inputSchema={"properties": {"page": page}}),
        tool("odd", inputSchema=[1]),
        tool("bare"),
    ]
    code, outcomes = command(world, "import", "mcp", world.executor.on("/mcp", SessionServer(tools=tools)))
    assert (code, [each["id"] for each in outcomes]) == (
        1,
        ["library_bare", "library_read_pdf", None, None, None],
    )
    mended = ok(world.author.get(version_path(outcomes[1])))["manifest"]["parameters"]
    assert mended["properties"]["page"] == {"type": "number", "exclusiveMinimum": 0}
