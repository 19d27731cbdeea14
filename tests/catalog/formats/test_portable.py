import copy

import pytest
from jsonschema import Draft202012Validator

from skill_registry_server.catalog.formats import schemas
from skill_registry_server.catalog.formats.patterns import portable_pattern
from skill_registry_server.catalog.formats.portable import portable
from skill_registry_server.validation.schema_checks import inspect_schema
from skill_registry_server.validation.schema_graph import SchemaGraph
from tests.support.awkward_schemas import AWKWARD, TEXT
from tests.validation.test_public_schemas import suite

ADAPTERS = [schemas.for_mcp, schemas.for_openai, schemas.for_anthropic, schemas.for_gemini]


@pytest.mark.parametrize("name", AWKWARD)
def test_every_format_gets_valid_2020_12_that_takes_what_the_registry_takes(name):
    schema, value = AWKWARD[name]
    original = copy.deepcopy(schema)
    assert inspect_schema(schema).validator.is_valid(value)
    for adapt in [*ADAPTERS, schemas.for_mcp_output]:
        shown = adapt(schema)
        Draft202012Validator.check_schema(shown)
        assert SchemaGraph(shown).unresolved == []
        # Only a client's check of a result must be as lenient in its patterns and fractions.
        if adapt is schemas.for_mcp_output or name not in ("not_a_word", "cents"):
            Draft202012Validator(shown).validate(value)
    assert schema == original


def test_no_schema_of_the_official_suite_gets_narrower(shared_data):
    count = 0
    for _, schema, cases in suite(shared_data):
        if isinstance(schema, dict) and (validator := inspect_schema(schema).validator):
            shown, enforced = inspect_schema(portable(schema)).validator, portable(schema, enforced=True)
            for value in filter(validator.is_valid, (case["data"] for case in cases)):
                count += 1
                assert shown.is_valid(value) or "format" in schema, (schema, value)
                Draft202012Validator(enforced).validate(value)
    assert count > 1000


def test_an_output_keeps_the_rules_that_clients_share_and_quotes_the_others():
    fields = {"id": TEXT | {"pattern": r"^[A-Z]{3}\-\d+$"}, "at": TEXT | {"format": "date"}}
    shown = schemas.for_mcp_output({"type": "object", "properties": fields, "required": ["id"]})
    assert shown["required"] == ["id"]
    assert shown["properties"] == {
        "id": TEXT | {"pattern": r"^[A-Z]{3}-\d+$"},
        "at": TEXT | {"description": 'The value must also fit this JSON Schema: {"format":"date"}'},
    }


@pytest.mark.parametrize(
    "pattern", [r"^[\w.+-]+@[a-z0-9-_]+\.\S{2,}$", r"^(?!\.)(?:a|b)*?\/\\-$", r"^[\u4e00-\u9fa5a\-z]+$"]
)
def test_a_common_pattern_stays_as_it_is(pattern):
    assert portable_pattern(pattern) == pattern
