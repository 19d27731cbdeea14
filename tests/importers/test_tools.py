import pytest

from skill_registry_server.importers.mcp import import_tools
from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.validation.arguments import ArgumentChecker

TEXT = {"type": "string"}


@pytest.mark.parametrize(
    "takes",
    [
        {"url": TEXT},
        {"title": "Fetch", "properties": {"url": TEXT}},
        {"type": ["object", "null"], "properties": {"url": TEXT}},
        {"type": "dict", "properties": {"url": TEXT}},
        {"type": "object", "properties": {"url": TEXT, "options": {"$ref": "#/$defs/Gone"}}},
    ],
)
def test_a_tool_with_a_nonstandard_schema_still_imports_and_is_checked(takes):
    url = "http://library.test/mcp"
    [tool] = import_tools(
        [{"name": "fetch", "inputSchema": takes}], server="web", url=url, executor={"url": url}
    )
    checker = ArgumentChecker(parse_manifest({**tool.document, "version": "1.0.0"}).manifest.parameters)
    assert checker.errors({"url": "a"}) == []
    assert [fault.pointer for fault in checker.errors({"url": []})] == ["/url"]


@pytest.mark.parametrize(("support", "seconds"), [("required", 3630), ("forbidden", 30)])
def test_a_tool_that_runs_as_a_task_may_take_long(support, seconds):
    url, listed = "http://library.test/mcp", {"name": "index", "execution": {"taskSupport": support}}
    [tool] = import_tools([listed], server="web", url=url, executor={"url": url})
    assert parse_manifest({**tool.document, "version": "1.0.0"}).manifest.executor.total_seconds == seconds
