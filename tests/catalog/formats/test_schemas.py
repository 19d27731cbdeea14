import copy

import jsonschema_rs
import pytest

from skill_registry_server.catalog.formats import tool
from skill_registry_server.catalog.formats.schemas import for_anthropic, for_gemini, for_mcp, for_openai
from skill_registry_server.manifest.parsing.parser import parse_manifest

TEXT = {"type": "string"}
CHOICE = {
    "properties": {"note": TEXT},
    "oneOf": [
        {"properties": {"by": {"const": "id"}, "id": TEXT}, "required": ["by", "id"]},
        {"$ref": "#/$defs/by_mail"},
    ],
    "$defs": {"by_mail": {"properties": {"by": {"const": "mail"}, "mail": TEXT}, "required": ["by", "mail"]}},
}


@pytest.mark.parametrize("adapt", [for_openai, for_anthropic, for_gemini, for_mcp])
def test_a_choice_at_the_root_becomes_one_object_that_takes_every_branch(adapt):
    original = copy.deepcopy(CHOICE)
    schema = adapt(original)
    assert original == CHOICE
    assert "oneOf" not in schema
    assert (list(schema["properties"]), schema["required"]) == (["note", "by", "id", "mail"], ["by"])
    assert '"oneOf"' in schema["description"]
    assert jsonschema_rs.is_valid(schema, {"by": "id", "id": "1"})
    assert jsonschema_rs.is_valid(schema, {"by": "mail", "mail": "a"})
    assert not jsonschema_rs.is_valid(schema, {"by": "phone"})


def test_a_root_rule_that_adds_no_field_is_quoted_too():
    either = {"properties": {"a": TEXT}, "allOf": [{"anyOf": [{"required": ["a"]}, {"maxProperties": 0}]}]}
    manifest = parse_manifest(
        {
            "id": "a",
            "version": "1.0.0",
            "description": "A.",
            "parameters": either | {"type": "object"},
            "permission_level": "read",
            "executor": {"url": "http://a.test"},
        }
    ).manifest
    schema = tool("mcp-modern", manifest)["inputSchema"]
    assert "allOf" not in schema and '"allOf"' in schema["description"]


def test_mcp_spells_out_boolean_schemas():
    assert for_mcp({"properties": {"any": True}})["properties"] == {"any": {}}
    assert for_mcp(None) == {"type": "object", "properties": {}}


def test_a_recursive_reference_at_the_root_is_opened_once():
    node = {"properties": {"child": {"$ref": "#/$defs/node"}}, "required": ["name"]}
    schema = for_openai({"$ref": "#/$defs/node", "$defs": {"node": node}})
    assert schema == {"type": "object", "$defs": {"node": node}, **node}


def test_older_drafts_are_restated_in_2020_12():
    schema = for_anthropic(
        {
            "$schema": "http://json-schema.org/draft-04/schema#",
            "properties": {
                "pair": {"items": [TEXT, TEXT], "additionalItems": False},
                "price": {"minimum": 0, "exclusiveMinimum": True},
            },
        }
    )
    assert schema == {
        "type": "object",
        "properties": {
            "pair": {"prefixItems": [TEXT, TEXT], "items": False},
            "price": {"exclusiveMinimum": 0},
        },
    }


def test_openai_arrays_get_items_but_values_are_not_taken_for_schemas():
    lookalike = {"default": {"type": "array"}}
    schema = for_openai({"properties": {"type": {"type": ["array", "null"]}, "items": lookalike}})
    assert schema["properties"] == {"type": {"type": ["array", "null"], "items": {}}, "items": lookalike}


def test_a_name_that_anthropic_refuses_is_kept_as_a_pattern():
    schema = for_anthropic({"properties": {"价格($)": TEXT, "id": TEXT}, "additionalProperties": False})
    assert list(schema["properties"]) == ["id"]
    assert jsonschema_rs.is_valid(schema, {"价格($)": "9"})
    assert not jsonschema_rs.is_valid(schema, {"价格($)": 9})


def test_gemini_gets_enums_for_constants_and_references_that_stand_alone():
    properties = {"kind": {"const": "a"}, "to": {"$ref": "#/$defs/text", "description": "Where."}}
    assert for_gemini({"properties": properties, "$defs": {"text": TEXT}})["properties"] == {
        "kind": {"enum": ["a"]},
        "to": {"description": "Where.", "anyOf": [{"$ref": "#/$defs/text"}]},
    }


def test_choices_that_share_references_list_each_form_once():
    text, number = {"type": "string"}, {"type": "number"}
    parts = {"a0": {"properties": {"x": text}}, "b0": {"properties": {"x": number}}}
    for level in range(10):
        both = [{"$ref": f"#/$defs/{side}{level}"} for side in "ab"]
        parts |= {f"a{level + 1}": {"anyOf": both}, f"b{level + 1}": {"anyOf": both[::-1]}}
    shown = for_openai({"$ref": "#/$defs/a10", "$defs": parts})
    assert shown["properties"] == {"x": {"anyOf": [text, number]}}
