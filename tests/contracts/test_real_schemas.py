import json
import tarfile

import jsonschema_rs
from ruamel.yaml import YAML

from skill_registry_server.contracts.changes import largest_bump
from skill_registry_server.contracts.schemas import ARGUMENTS, INPUT, OUTPUT, schema_changes
from skill_registry_server.importers.openapi.operations import ImportOptions, import_operations
from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.validation.validator import Validator
from tests.support.data import json_lines


def archived(path):
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and member.name.endswith(".json"):
                yield member.name, json.load(archive.extractfile(member))
            elif member.isfile() and member.name.endswith(".yaml"):
                text = json.dumps(YAML(typ="safe").load(archive.extractfile(member)), default=str)
                yield member.name, json.loads(text)


def with_required_field(schema):
    return schema | {
        "properties": schema.get("properties", {}) | {"added": {"type": "string"}},
        "required": [*schema.get("required", []), "added"],
    }


def test_real_parameters_against_themselves_and_with_a_field_added(shared_data):
    skills = [skill for path in shared_data.glob("routing/*/skills.jsonl") for skill in json_lines(path)]
    servers = json_lines(shared_data / "mcp-tools" / "servers.jsonl")
    schemas = [skill["parameters"] for skill in skills if "parameters" in skill]
    schemas += [tool["inputSchema"] for server in servers for tool in server["tools"]]
    assert len(schemas) > 6000
    for number, schema in enumerate(schemas):
        assert schema_changes(schema, json.loads(json.dumps(schema)), "p", ARGUMENTS) == []
        changes = schema_changes(schema, with_required_field(schema), "p", ARGUMENTS)
        assert largest_bump(changes) == "major"
        if not jsonschema_rs.meta.is_valid(schema):
            continue
        assert [(change.step, change.path) for change in changes] == [("major", "p.added")], schema
        if number % 10 == 0:
            # A comment takes the comparison past its shortcut for equal documents.
            assert largest_bump(schema_changes(schema, schema | {"$comment": "."}, "p", ARGUMENTS)) == "patch"


def test_the_schemas_of_real_operations_against_themselves_and_with_a_field_added(shared_data):
    seen = 0
    for _, document in archived(shared_data / "openapi.tar.gz"):
        for operation in import_operations(document, ImportOptions(base_url="http://api.test")):
            if not operation.document:
                continue
            manifest = parse_manifest(operation.document | {"version": "1.0.0"}).manifest
            for field, direction, bump in ("parameters", ARGUMENTS, "major"), ("output", OUTPUT, "minor"):
                schema = getattr(manifest, field)
                if not schema or schema.get("type") != "object":
                    continue
                seen += 1
                assert schema_changes(schema, json.loads(json.dumps(schema)), "p", direction) == []
                assert (
                    largest_bump(schema_changes(schema, schema | {"$comment": "."}, "p", direction))
                    == "patch"
                )
                promises_no_more = direction is OUTPUT and "additionalProperties" in schema
                changes = schema_changes(schema, with_required_field(schema), "p", direction)
                assert promises_no_more or largest_bump(changes) == bump, schema
    assert seen > 500


def test_the_official_cases_never_contradict_a_proof(shared_data):
    """Schemas from one file of the suite are compared in pairs, on all the values of that file."""
    proofs = 0
    for name, groups in archived(shared_data / "json-schema-suite.tar.gz"):
        if not isinstance(groups, list):
            continue
        draft = {"$schema": "http://json-schema.org/draft-07/schema#"} if "draft7" in name else {}
        values = [case["data"] for group in groups for case in group["tests"]]
        schemas = []
        for group in groups:
            if isinstance(group["schema"], dict):
                schema = draft | group["schema"]
                try:
                    is_valid = Validator(schema).is_valid
                    schemas.append((schema, {n for n, value in enumerate(values) if is_valid(value)}))
                except ValueError:
                    continue  # It refers to another document, or a value is no Unicode.
        for old, accepted in schemas:
            for new, still_accepted in schemas:
                if old is not new and largest_bump(schema_changes(old, new, "p", INPUT)) != "major":
                    proofs += 1
                    assert accepted <= still_accepted, (name, old, new)
    assert proofs > 100
