import json
from copy import deepcopy

import pytest

from skill_registry_server.core.documents import load_document
from skill_registry_server.core.errors import Invalid
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.parser import parse_manifest

BASE = {"id": "find_book", "version": "1.0.0", "description": "Finds a book."}
URL = {"url": "http://library.example/find"}
TITLE = {"title": {"type": "string"}}


def read(**fields):
    return parse_manifest(BASE | fields).manifest


def errors(document):
    with pytest.raises(Invalid) as raised:
        parse_manifest(document)
    assert raised.value.code == "invalid_manifest"
    return {error.pointer: error.detail for error in raised.value.errors}


def test_a_map_of_fields_is_required_unless_it_says_otherwise():
    fields = {"isbn": "string", "type": {"default": "any"}, "year": {"type": "integer", "required": False}}
    assert read(parameters=fields).parameters == {
        "type": "object",
        "properties": {"isbn": {"type": "string"}, "type": {"default": "any"}, "year": {"type": "integer"}},
        "required": ["isbn"],
    }


def test_in_lists_inputs_are_optional_and_outputs_promised():
    fields = [{"name": "a"}, {"name": "b", "required": True}, {"name": "c", "required": False}]
    manifest = read(input=fields, output=fields)
    assert manifest.parameters["required"] == ["b"]
    assert manifest.output["required"] == ["a", "b"]


def test_aliases_and_bare_strings_are_read_without_changing_the_document():
    document = {
        "name": "find_book",
        "version": "1.0.0+build.5",
        "description": "Finds a book.\r\n",
        "not_use_when": "For films.",
        "inputSchema": TITLE,
        "requires": ["user_id"],
        "examples": ["Who wrote Emma?"],
        "executor": URL,
        "tags": None,
    }
    before = deepcopy(document)
    assert parse_manifest(document).manifest == read(
        when_not_to_use=["For films."],
        parameters=TITLE,
        requires=[{"check": "user_id"}],
        examples=[{"input": "Who wrote Emma?"}],
        executor={"type": "http", **URL},
    )
    assert document == before


@pytest.mark.parametrize(
    ("fields", "level", "approval", "codes"),
    [
        ({}, "read", False, []),
        ({"executor": URL}, "write", True, ["level_defaulted"]),
        (
            {"parameters": {"n": {"type": "integer"}}},
            "write",
            True,
            ["level_defaulted"],
        ),
        ({"executor": URL, "permission_level": "read"}, "read", False, []),
        ({"executor": URL, "permission_level": "admin", "requires_approval": False}, "admin", False, []),
    ],
)
def test_level_and_approval_defaults(fields, level, approval, codes):
    manifest, findings = parse_manifest(BASE | fields)
    assert (manifest.permission_level, manifest.requires_approval) == (level, approval)
    assert [finding.code for finding in findings] == codes


def test_draft_4_bounds_keep_their_meaning_in_later_drafts():
    bounds = {"minimum": 0, "exclusiveMinimum": True, "maximum": 9, "exclusiveMaximum": False}
    assert read(parameters={"n": bounds}).parameters["properties"]["n"] == {
        "exclusiveMinimum": 0,
        "maximum": 9,
    }


def test_an_entry_replies_in_envelopes():
    assert read(entry={"script": "run.py", "method": "find"}, executor=URL).executor.envelope


def test_every_error_is_listed_where_it_was_written():
    found = errors(
        {
            "skill_id": "Find Book",
            "description": " ",
            "tgas": [],
            "params": [{"name": "a", "type": "str"}, {"name": "b", "requried": True}, {"name": "a"}],
            "output": {"book": {"$ref": "book.json"}},
            "executor": {**URL, "timeout_second": 3},
            "requires": ["a ||"],
        }
    )
    assert set(found) == {
        *("/skill_id", "/version", "/description", "/tgas", "/params/0/type", "/params/1/requried"),
        *("/params/2/name", "/output/book/$ref", "/executor/timeout_second", "/requires/0"),
    }
    assert "`tags`" in found["/tgas"]
    assert "`required`" in found["/params/1/requried"]
    assert "`timeout_seconds`" in found["/executor/timeout_second"]


@pytest.mark.parametrize(
    ("fields", "place", "cause"),
    [
        ({"id": "3d_print", "executor": URL}, "/id", "start with a letter"),
        ({"id": None, "name": "Find a book"}, "/name", "read as the id"),
        ({"parameters": TITLE, "input": {}}, "/input", "same as `parameters`"),
        ({"parameters": {"properties": TITLE}}, "/parameters", "could be a JSON Schema or a map"),
        ({"parameters": {"type": "object", **TITLE, "isbn": "string"}}, "/parameters", "`isbn`"),
        ({"output": {"type": "string", "isbn": {"type": "string"}}}, "/output", "could be"),
        ({"parameters": {"type": "array"}}, "/parameters/type", "must be `object`"),
        (
            {"parameters": {"$ref": "#/$defs/a", "$defs": {"a": {"type": "string"}}}},
            "/parameters/type",
            "`object`",
        ),
        (
            {"parameters": TITLE, "examples": [{"input": "x", "output": {"title": 1}}]},
            "/examples/0/output/title",
            "string",
        ),
        ({"examples": [{"input": "x", "output": {"isbn": 1}}]}, "/examples/0/output/isbn", "takes none"),
        ({"examples": [{"input": "x", "outptu": {}}]}, "/examples/0/outptu", "`output`"),
        ({"executor": URL, "health": {"arguments": {}}}, "/health/arguments", "only a `read` skill"),
        (
            {"parameters": TITLE, "permission_level": "read", "health": {"arguments": {}}},
            "/health/arguments/title",
            "required",
        ),
        ({"parameters": TITLE, "context": TITLE}, "/context/title", "also a parameter"),
        ({"executor": {"type": "grpc"}}, "/executor/type", "'http'"),
        ({"summary": "Found {result.title"}, "/summary", "unmatched brace"),
        ({"summary": "Found {title}"}, "/summary", "result.title"),
        ({"postconditions": ["length(books) > `0`"]}, "/postconditions/0", "result.books"),
        ({"requires": ["size(user_id)"]}, "/requires/0", "no function size()"),
        ({"requires": ["contains(roles)"]}, "/requires/0", "takes 2"),
        ({"dependencies": {"skills": {"a": 1.1}}}, "/dependencies/skills/a", "quotes"),
        ({"metadata": {"a": float("nan")}}, "/metadata/a", "finite"),
    ],
)
def test_errors_say_how_to_fix(fields, place, cause):
    assert cause in errors(BASE | fields)[place]


@pytest.mark.parametrize("text", [b"version: 1.10", b'{"version": 1.10}', b"version: 1.0", b"version: 2"])
def test_a_version_written_as_a_number_is_refused(text):
    assert "three numbers" in errors(BASE | load_document(text, 64))["/version"]


def test_errors_are_bounded():
    assert len(errors(BASE | {f"field_{n}": n for n in range(5000)})) == 101


def test_the_stored_form_reads_back_the_same():
    manifest = read(
        parameters={"a": {"default": None}}, output=[{"name": "b"}], executor=URL, metadata={"c": None}
    )
    stored = json.loads(json.dumps(manifest.document()))
    for again in (parse_manifest(stored).manifest, Manifest.model_validate(stored)):
        assert (again, source_hash(again)) == (manifest, source_hash(manifest))


def test_the_hash_ignores_owner_defaults_and_the_order_of_keys():
    plain = read(parameters={"n": {"type": "number", "maximum": 5}}, executor=URL)
    spelled = read(
        parameters={"n": {"maximum": 5.0, "type": "number"}},
        executor={**URL, "timeout_seconds": 30},
        owner="library",
        visibility="organization",
    )
    assert source_hash(plain) == source_hash(spelled)


def test_the_hash_follows_content_and_the_order_of_parameters():
    variants = [
        {"a": {}, "b": {}},
        {"b": {}, "a": {}},
        {"a": {"properties": {"x": {}, "y": {}}}},
        {"a": {"properties": {"y": {}, "x": {}}}},
        {"a": {"maximum": 10**20}},
        {"a": {"maximum": 10**20 + 1}},
    ]
    hashes = {source_hash(read(parameters={"type": "object", "properties": each})) for each in variants}
    assert len(hashes) == len(variants)


def test_a_release_that_adds_a_field_changes_no_hash():
    class Later(Manifest):
        colour: str = "blue"

    assert source_hash(Later.model_validate(read().document())) == source_hash(read())
