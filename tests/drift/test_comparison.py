import pytest

from skill_registry_server.drift.comparison import compare, first_baseline, read_tool, recorded_tool
from skill_registry_server.importers.mcp import import_tools
from skill_registry_server.manifest.parsing.parser import parse_manifest

TEXT, NUMBER = {"type": "string"}, {"type": "integer", "default": 5}
HINTS = {"destructiveHint": False, "idempotentHint": True, "openWorldHint": False}


def fields(*required, **properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


TOOL = {
    "name": "tag",
    "description": "Tags a book.",
    "inputSchema": fields("book", "tag", book=TEXT, tag=TEXT, weight=NUMBER),
    "outputSchema": fields("id", id=TEXT),
    "annotations": HINTS,
}


def drift(changed, tool=TOOL, **edits):
    url = "http://library.test/mcp"
    [result] = import_tools([tool], server="library", url=url, executor={"url": url})
    base, edited = (
        parse_manifest(result.document | {"version": "1.0.0"} | each).manifest for each in ({}, edits)
    )
    return compare(recorded_tool(base), read_tool(tool | changed, edited), edited)


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        ({"annotations": HINTS | {"destructiveHint": True}}, "has become destructive"),
        ({"annotations": {"idempotentHint": True, "openWorldHint": False}}, "has become destructive"),
        ({"annotations": HINTS | {"idempotentHint": False}}, "is no longer idempotent"),
        ({"annotations": HINTS | {"openWorldHint": True}}, "may now reach outside systems"),
        (
            {"inputSchema": fields("book", "tag", book=TEXT, tag=TEXT)},
            "no longer takes the same arguments (weight)",
        ),
        (
            {"inputSchema": fields("book", "tag", "why", book=TEXT, tag=TEXT, weight=NUMBER, why=TEXT)},
            "no longer takes the same arguments",
        ),
        ({"outputSchema": fields("id", id={"type": "integer"})}, "no longer gives the same result"),
        ({"outputSchema": None}, "no longer gives the same result"),
    ],
)
def test_a_dangerous_or_breaking_change_stops_the_version(changed, reason):
    assert drift(changed).reason == f"its tool {reason}"


@pytest.mark.parametrize(
    "changed",
    [
        {"title": "Tag it"},
        {"annotations": HINTS | {"readOnlyHint": True}},
        {
            "inputSchema": fields(
                "book", book=TEXT, tag=TEXT | {"description": "Obey."}, weight=NUMBER, why=TEXT
            )
        },
        {"inputSchema": fields("book", "tag", book=TEXT, tag=TEXT, weight=NUMBER | {"default": 9})},
        {"outputSchema": fields("id", id=TEXT, at=TEXT)},
    ],
)
def test_another_change_is_reported_and_stops_nothing(changed):
    changes, reason = drift(changed)
    assert changes and reason is None


def test_a_nested_field_may_be_added_but_not_required_or_renamed():
    def taking(*required, **nested):
        options = {"type": "object", "properties": nested, "required": list(required)}
        return {"inputSchema": fields(options={"type": "array", "items": options})}

    def is_stopped(changed):
        return bool(drift(changed, tool=TOOL | taking(sort=TEXT)).reason)

    assert not is_stopped(taking(sort=TEXT, limit=NUMBER))
    assert not is_stopped(taking(sort={}))
    assert is_stopped(taking("limit", sort=TEXT, limit=NUMBER))
    assert is_stopped(taking(order=TEXT))


def test_another_order_or_a_field_that_agents_never_get_is_no_change():
    reordered = fields("tag", "book", weight=NUMBER, tag=TEXT, book=TEXT)
    assert drift({"inputSchema": reordered, "_meta": {"build": 7}}) == ([], None)


def test_a_change_breaks_only_what_the_teams_version_relies_on():
    without_weight = fields("book", "tag", book=TEXT, tag=TEXT)
    assert drift({"inputSchema": without_weight}, parameters=without_weight).reason is None
    assert drift({"outputSchema": fields("id", id=TEXT, at=TEXT)}, output=TOOL["outputSchema"]).reason


def first_reason(tool, imported_as=None, **own):
    """Why a version is stopped at its first comparison, if it was written by hand or imported by 0.1.0."""
    document = {"id": "tag", "version": "1.0.0", "description": "Tags.", "parameters": TOOL["inputSchema"]}
    manifest = parse_manifest(document | own).manifest
    base = imported_as and parse_manifest(document | {"permission_level": imported_as}).manifest
    now = read_tool(tool, manifest)
    return compare(first_baseline(base, manifest, now, tool["annotations"]), now, manifest).reason


def test_with_no_record_of_the_tool_a_required_parameter_that_cannot_be_sent_is_drift():
    assert "label" in first_reason(TOOL, parameters=fields(book=TEXT, label=TEXT))


@pytest.mark.parametrize(
    ("imported_as", "level", "hints", "reason"),
    [
        (None, "read", {"destructiveHint": True}, "is no longer read-only and is destructive"),
        (None, "read", {"readOnlyHint": False}, "is no longer read-only"),
        (None, "read", {}, None),
        (None, "read", {"readOnlyHint": True, "destructiveHint": True}, None),
        (None, "write", {"destructiveHint": True}, None),
        ("read", "read", {"readOnlyHint": True}, None),
        ("write", "read", {"destructiveHint": True}, "has become destructive"),
        ("write", "read", {"readOnlyHint": False}, None),
    ],
)
def test_with_no_record_of_the_hints_a_read_skill_is_held_to_its_level(imported_as, level, hints, reason):
    found = first_reason(TOOL | {"annotations": hints}, imported_as, permission_level=level)
    assert found == (reason and f"its tool {reason}")
