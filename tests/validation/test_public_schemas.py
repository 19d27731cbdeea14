import json
import tarfile

import pytest

from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.validation.arguments import ArgumentChecker
from skill_registry_server.validation.schema_checks import inspect_schema
from skill_registry_server.validation.validator import Validator
from tests.support.data import json_lines


def read(skill):
    return parse_manifest({**skill, "version": "1.0.0"}).manifest


@pytest.mark.parametrize(("name", "count"), [("toole", 199), ("seal", 4076), ("acebench_zh", 1733)])
def test_search_skills_are_read(shared_data, name, count):
    assert (
        len({read(skill).id for skill in json_lines(shared_data / "routing" / name / "skills.jsonl")})
        == count
    )


def test_real_calls_pass_unchanged(shared_data):
    folder = shared_data / "routing" / "bfcl_live"
    checkers = {
        skill["id"]: ArgumentChecker(read(skill).parameters) for skill in json_lines(folder / "skills.jsonl")
    }
    calls = json_lines(folder / "calls.jsonl")
    assert (len(checkers), len(calls)) == (515, 332)
    for call in calls:
        checked = checkers[call["skill"]].check(call["arguments"])
        assert (checked.errors, checked.mended) == ([], [])
        assert checked.arguments | call["arguments"] == checked.arguments


def test_schemas_of_mcp_tools_are_read(shared_data):
    tools = [
        tool for server in json_lines(shared_data / "mcp-tools" / "servers.jsonl") for tool in server["tools"]
    ]
    assert len(tools) == 269
    for tool in tools:
        schema = tool["inputSchema"]
        parameters = read({"id": "tool", "description": "A tool.", "inputSchema": schema}).parameters
        assert list(parameters.get("properties", ())) == list(schema.get("properties", ()))


def suite(shared_data):
    with tarfile.open(shared_data / "json-schema-suite.tar.gz") as archive:
        for member in archive:
            for group in json.load(archive.extractfile(member)) if member.name.endswith(".json") else ():
                schema = group["schema"]
                if "draft7" in member.name and isinstance(schema, dict):
                    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **schema}
                yield member.name, schema, group["tests"]


def test_the_json_schema_suite_passes(shared_data):
    wrong, count = [], 0
    for name, schema, cases in suite(shared_data):
        try:
            validator = Validator(schema)
        except ValueError:
            assert "localhost:1234" in str(schema), name  # The suite's remote documents.
            continue
        for case in cases:
            if "only an annotation" not in case["description"] and not name.endswith("vocabulary.json"):
                count += 1
                verdicts = {validator.is_valid(case["data"]), not validator.errors(case["data"])}
                if verdicts != {case["valid"]}:
                    wrong.append((name, case["description"]))
    assert wrong == []
    assert count > 2000


def test_the_suites_schemas_can_be_registered_unless_they_reach_outside(shared_data):
    for name, schema, _ in suite(shared_data):
        if isinstance(schema, dict):
            assert [f for f in inspect_schema(schema).errors if "outside" not in f.detail] == [], name
