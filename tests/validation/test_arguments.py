from copy import deepcopy

import pytest

from skill_registry_server.validation.arguments import ArgumentChecker
from tests.support.world import ok, refusal

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def check(schema, arguments):
    before = deepcopy(arguments)
    checked = ArgumentChecker(schema).check(arguments)
    assert arguments == before
    return checked


def places(errors):
    return [error.pointer for error in errors]


@pytest.mark.parametrize(
    ("field", "sent", "meant"),
    [
        (INTEGER, "3", 3),
        (STRING, 7, "7"),
        (STRING, -100123, "-100123"),
        (STRING, 12345678901234567891, "12345678901234567891"),
        (STRING | {"examples": ["02134"]}, 94103, "94103"),
        ({"enum": ["1", "2"]}, 2, "2"),
        ({"anyOf": [STRING, {"type": "null"}]}, 7, "7"),
        ({"items": {"properties": {"ids": {"items": STRING}}}}, [{"ids": [1, "2"]}], [{"ids": ["1", "2"]}]),
        ({"enum": ["none", "all"]}, "None", "none"),
        ({"type": ["integer", "null"]}, "null", None),
        ({"items": {"properties": {"n": INTEGER, "s": STRING}}}, [{"n": "N/A", "s": ""}], [{"s": ""}]),
        (INTEGER, "12345678901234567890", 12345678901234567890),
        ({"type": "number"}, "2.50", 2.5),
        ({"type": "boolean"}, "False", False),
        ({"enum": ["paper", "any"]}, "Paper", "paper"),
        ({"enum": [1, True]}, "1", 1),
        ({"anyOf": [INTEGER, {"type": "null"}]}, "3", 3),
        ({"type": "array", "items": INTEGER}, '[1, "2"]', [1, 2]),
        ({"type": "object", "properties": {"n": INTEGER, "s": STRING}}, '{"n": "1", "s": null}', {"n": 1}),
        ({"additionalProperties": INTEGER}, {"007": "1", "7": "2", "a/b": "3"}, {"007": 1, "7": 2, "a/b": 3}),
        (
            {"oneOf": [{"properties": {"k": {"const": k}, "n": INTEGER}} for k in "ab"]},
            {"k": "b", "n": "1"},
            {"k": "b", "n": 1},
        ),
    ],
)
def test_lossless_coercions_are_made_and_reported(field, sent, meant):
    checked = check({"properties": {"a": field}}, {"a": sent})
    assert (repr(checked.arguments), checked.errors) == (repr({"a": meant}), [])
    assert checked.mended


@pytest.mark.parametrize(
    ("field", "sent"),
    [
        (INTEGER, "007"),
        (INTEGER, "3.5"),
        (INTEGER, "true"),
        (INTEGER, "٣"),
        (STRING, 7.0),
        (STRING, 1.1),
        (STRING, True),
        (STRING, 12345678901234567000),
        (STRING | {"examples": ["02134"]}, 2134),
        ({"enum": ["007", "7"]}, 7),
        ({"anyOf": [INTEGER | {"minimum": 10}, STRING]}, 7),
        ({"enum": ["US", "FR"]}, "NA"),
        ({"enum": ["none", "all"]}, "N/A"),
        ({"enum": ["none", "NONE"]}, "None"),
        (STRING | {"maxLength": 3}, "None"),
        ({"type": "array", "minItems": 1}, []),
        ({"type": "array"}, {}),
        ({"type": "boolean"}, 0),
        ({"items": INTEGER}, [""]),
        ({"additionalProperties": INTEGER}, {"key": "N/A"}),
        ({"properties": {"n": INTEGER}, "required": ["n"]}, {"n": ""}),
        ({"type": "number"}, "1e9999"),
        ({"type": "boolean"}, "1"),
        ({"enum": ["mb", "MB"]}, "Mb"),
        ({"anyOf": [{"const": "mb"}, {"const": "MB"}]}, "Mb"),
        ({"type": "object"}, '{"a": 1, "a": 2}'),
        ({"type": "object"}, '{"a": "\\ud800"}'),
        ({"type": "array"}, "[" * 100 + "]" * 100),
        ({"items": INTEGER}, [None]),
        ({"additionalProperties": INTEGER}, {"key": None}),
        ({"format": "date"}, "last_week"),
    ],
)
def test_what_is_not_lossless_is_refused(field, sent):
    checked = check({"properties": {"a": field}}, {"a": sent})
    assert checked.errors
    assert (checked.arguments, checked.mended) == ({"a": sent}, [])


@pytest.mark.parametrize("sent", ["007", "3", "true", None])
def test_what_is_valid_stays_while_its_neighbour_is_coerced(sent):
    schema = {"properties": {"a": {"type": ["integer", "boolean", "string", "null"]}, "b": INTEGER}}
    checked = check(schema, {"a": sent, "b": "1"})
    assert (checked.arguments, places(checked.mended)) == ({"a": sent, "b": 1}, ["/b"])


def test_null_leaves_out_an_optional_field_but_not_a_required_one():
    schema = {"properties": {"a": STRING, "b": {**INTEGER, "default": 5}}, "required": ["a"]}
    assert check(schema, {"a": "x", "b": None}).arguments == {"a": "x", "b": 5}
    refused = check(schema, {"a": None, "b": None})
    assert (places(refused.mended), list(map(str, refused.errors))) == (
        ["/b"],
        ["/a: must be of type string; got null"],
    )


@pytest.mark.parametrize("sent", ["", " ", "null", "None", "N/A", "undefined", [], {}])
@pytest.mark.parametrize(
    "field",
    [
        INTEGER,
        {"type": "boolean"},
        STRING | {"format": "date"},
        STRING | {"enum": ["low", "high"]},
        STRING | {"pattern": "^A[0-9]+$"},
        {"anyOf": [STRING | {"format": "date"}, INTEGER]},
    ],
)
def test_a_placeholder_leaves_out_an_optional_field_but_not_a_required_one(field, sent):
    checked = check({"properties": {"a": field}}, {"a": sent})
    assert (checked.arguments, places(checked.mended), checked.errors) == ({}, ["/a"], [])
    refused = check({"properties": {"a": field}, "required": ["a"]}, {"a": sent})
    assert (refused.arguments, refused.mended, set(places(refused.errors))) == ({"a": sent}, [], {"/a"})


def test_a_number_that_lost_its_leading_zero_is_refused():
    assert check({"properties": {"zip": STRING | {"pattern": "^[0-9]{5}$"}}}, {"zip": 2134}).errors


def test_a_placeholder_gives_way_to_a_default_only_in_a_read(world):
    fields = {"notify": {"enum": ["all", "owner"], "default": "all"}, "due": STRING | {"format": "date"}}
    parameters = {"type": "object", "properties": fields | {"id": STRING}}
    world.publish("preview", parameters=parameters)
    world.publish("send", parameters=parameters, permission_level="write", requires_approval=False)
    assert ok(world.agent.invoke("preview", {"notify": "none"}))["data"] == {"echo": {"notify": "all"}}
    assert refusal(world.agent.invoke("send", {"notify": "none"})) == (422, "invalid_arguments")
    sent = ok(world.agent.invoke("send", {"id": 7, "due": ""}))
    assert sent["data"] == {"echo": {"notify": "all", "id": "7"}}
    assert {each["pointer"] for each in sent["mended"]} == {"/id", "/due"}


def test_an_undeclared_argument_is_refused_beside_the_other_errors():
    checked = check({"properties": {"limit": INTEGER, "city": STRING}, "required": ["city"]}, {"limt": 1})
    assert places(checked.errors) == ["/city", "/limt"]
    assert "did you mean `limit`? Accepted: limit, city" in checked.errors[1].detail


def test_no_schema_means_no_arguments():
    assert check(None, {}).errors == []
    assert places(check(None, {"a": 1}).errors) == ["/a"]


@pytest.mark.parametrize(
    "schema",
    [
        {"allOf": [{"properties": {"a": {}}}]},
        {"anyOf": [{"properties": {"a": {}}}, {"required": ["b"]}]},
        {"$ref": "#/$defs/x", "$defs": {"x": {"properties": {"a": {}}}}},
        {"if": {}, "then": {"properties": {"a": {}}}},
        {"patternProperties": {"^a": {}}},
    ],
)
def test_arguments_are_declared_wherever_the_schema_applies(schema):
    assert check(schema, {"a": 1}).errors == []
    assert places(check(schema, {"a": 1, "z": 1}).errors) == ["/z"]


@pytest.mark.parametrize("extras", [True, {}, INTEGER])
def test_a_schema_may_allow_extras(extras):
    assert check({"additionalProperties": extras}, {"z": 1})[:3] == ({"z": 1}, [], [])


def test_only_fitting_defaults_of_optional_arguments_are_filled():
    schema = {
        "properties": {
            "fits": {"$ref": "#/$defs/n"},
            "unfit": {**INTEGER, "default": "5"},
            "needed": {"default": 1},
        },
        "required": ["needed"],
        "$defs": {"n": {**INTEGER, "default": 5}},
    }
    assert check(schema, {"needed": 2}).arguments == {"fits": 5, "needed": 2}
    assert places(check(schema, {}).errors) == ["/needed"]


def test_a_default_never_makes_valid_arguments_invalid():
    schema = {
        "properties": {"a": {"default": 1}, "b": {}, "c": {"default": 3}},
        "not": {"required": ["a", "b"]},
    }
    assert check(schema, {"b": 2})[:3] == ({"b": 2, "c": 3}, [], [])


def test_calls_do_not_share_a_default():
    checker = ArgumentChecker({"properties": {"tags": {"default": []}}})
    checker.check({}).arguments["tags"].append("x")
    assert checker.check({}).arguments == {"tags": []}
