import pytest

from skill_registry_server.catalog.formats import tool as listed
from skill_registry_server.importers.mcp import import_tools
from skill_registry_server.manifest.parsing.parser import parse_manifest
from tests.support.command_line import command
from tests.support.upstream import SessionServer

SAFE = {
    "readOnlyHint": False,
    "destructiveHint": False,
    "idempotentHint": True,
    "openWorldHint": False,
    "title": "Tag",
}
DESTRUCTIVE = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False}


@pytest.mark.parametrize(
    ("upstream", "level", "served"),
    [
        ({"destructiveHint": True}, "admin", DESTRUCTIVE),
        ({}, "write", DESTRUCTIVE),
        ({"readOnlyHint": "yes", "destructiveHint": "no"}, "write", DESTRUCTIVE),
        (SAFE, "write", SAFE),
        (
            {"readOnlyHint": True},
            "read",
            {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True},
        ),
        (DESTRUCTIVE | {"readOnlyHint": True}, "read", DESTRUCTIVE | {"readOnlyHint": True}),
    ],
)
def test_annotations_are_served_as_the_server_gave_them(upstream, level, served):
    url = "http://library.test/mcp"
    [result] = import_tools(
        [{"name": "tag", "annotations": upstream}], server="web", url=url, executor={"url": url}
    )
    manifest = parse_manifest(result.document | {"version": "1.0.0"}).manifest
    assert (manifest.permission_level, listed("mcp", manifest)["annotations"]) == (level, served)


@pytest.mark.parametrize(("options", "wrong_type"), [((), "ok"), (("--check-output",), "invalid_output")])
def test_results_are_checked_only_on_request_and_never_for_their_formats(world, options, wrong_type):
    output = {"type": "object", "properties": {"at": {"type": "string", "format": "date-time"}}}
    server = SessionServer(tools=[{"name": "lend", "description": "Lends.", "outputSchema": output}])
    url = world.executor.on("/mcp", server)
    world.approve(
        *command(world, "import", "mcp", url, "--publish", "--set", "requires_approval=false", *options)[1]
    )
    for at, code in (("2026-01-02T03:04:05", "ok"), (7, wrong_type)):
        server.answer = lambda _, at=at: {"result": {"content": [], "structuredContent": {"at": at}}}
        assert world.agent.invoke("library_lend").json()["code"] == code
