import pytest

from skill_registry_server.validation.schema_checks import inspect_schema
from skill_registry_server.validation.validator import MAX_VALUE_ERRORS, Validator

DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def explained(schema, value, **options):
    return [str(error) for error in Validator(schema).errors(value, **options)]


def nested(wrap, depth, core):
    for _ in range(depth):
        core = wrap(core)
    return core


def linked(count, link):
    definitions = {f"d{n}": link(f"#/$defs/d{n + 1}") for n in range(count)}
    return {"$ref": "#/$defs/d0", "$defs": {**definitions, f"d{count}": {}}}


def test_all_errors_come_at_once_with_their_fix():
    schema = {
        "properties": {
            "since": {"format": "date"},
            "size": {"enum": ["S", "M"]},
            "count": {"anyOf": [{"type": "integer", "maximum": 9}, {"type": "null"}]},
            "key": {"anyOf": [{"type": "integer"}, {"type": "boolean"}]},
        },
        "required": ["a/b"],
        "additionalProperties": False,
    }
    assert sorted(
        explained(schema, {"since": "last_week", "size": "L", "count": 10, "key": "x", "z": 1})
    ) == [
        "/a~1b: is required but missing; add it",
        "/count: must be at most 9; got 10",
        '/key: must fit one of these: (must be of type integer) or (must be of type boolean); got "x"',
        '/since: must be a valid date, written like 2026-03-31; got "last_week"',
        '/size: must be one of "S", "M"; got "L"',
        "/z: is not an accepted field; leave it out",
    ]


def test_a_tagged_union_is_explained_by_the_branch_it_names():
    shapes = [{"properties": {"kind": {"const": kind}}, "required": [kind]} for kind in ("radius", "side")]
    assert explained({"oneOf": shapes}, {"kind": "side"}) == ["/side: is required but missing; add it"]


@pytest.mark.parametrize("secret", ["hunter2", "13800000000"])
@pytest.mark.parametrize(
    "schema",
    [
        {"additionalProperties": False},
        {"properties": {"a": {}}, "additionalProperties": False},
        {"unevaluatedProperties": False},
        {"additionalProperties": {"type": "null"}},
        {"additionalProperties": {"pattern": "(?<!x)y"}},
        {"propertyNames": {"maxLength": 1}},
        {"anyOf": [{"additionalProperties": {"enum": [1]}}, {"required": ["a"]}]},
    ],
)
def test_results_are_explained_without_their_keys_or_values(schema, secret):
    errors = explained(schema, {secret: secret}, quote_values=False)
    assert errors
    assert secret not in str(errors)


def test_errors_are_bounded_in_number_and_length():
    errors = explained({"items": {"type": "integer"}}, ["x" * 200] * 100_000)
    assert len(errors) == MAX_VALUE_ERRORS + 1
    assert max(map(len, errors)) < 200


def test_one_bad_row_is_found_in_a_large_value():
    row = {"properties": {"n": {"anyOf": [{"type": "integer", "minimum": 0}, {"type": "null"}]}}}
    rows = [{"n": 1}] * 30_000 + [{"n": -1}] + [{"n": 1}] * 99
    assert explained({"properties": {"rows": {"items": row}}}, {"rows": rows}) == [
        "/rows/30000/n: must be at least 0; got -1"
    ]


def test_explaining_a_recursive_choice_ends():
    schema = {"type": "array", "anyOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}, "minItems": 1}]}
    assert explained(schema, nested(lambda inner: [inner], 60, 1))


@pytest.mark.parametrize("pattern", ["^(a+)+$", "^(a|aa)+\\1$", "(?=.*x)a", "^(?=a)(a+)+$"])
@pytest.mark.parametrize("length", [100, 500_000])
def test_matching_a_pattern_ends(pattern, length):
    assert explained({"pattern": pattern}, "a" * length + "b")


def test_harmless_lookarounds_work():
    assert Validator({"pattern": "^(?!\\s*$).+$"}).is_valid("a" * 100_000)
    assert Validator({"pattern": "(?<!x)y"}).is_valid("ay")
    assert not Validator({"pattern": "(?<!x)y"}).is_valid("xy")


@pytest.mark.parametrize(
    ("schema", "place", "cause"),
    [
        ({"$ref": "https://schemas.example/a.json"}, "/$ref", "outside"),
        ({"$defs": {"unused": {"$dynamicRef": "a.json#b"}}}, "/$defs/unused/$dynamicRef", "outside"),
        ({"$ref": "#/parts/a", "parts": {"a": {"$ref": "b.json"}}}, "/parts/a/$ref", "outside"),
        ({"$ref": "#/parts/a", "parts": {"a": {"required": 3}}}, "/parts/a/required", "array"),
        ({"$schema": "https://schemas.example/meta"}, "/$schema", "unknown draft"),
        ({"$ref": "#/$defs/gone"}, "/$ref", "names no schema"),
        ({"allOf": [{"$ref": "#"}]}, "", "loop"),
        (linked(40, lambda to: {"$ref": to}), "/$defs/d40", "chains"),
        (linked(14, lambda to: {"allOf": [{"$ref": to}, {"$ref": to}]}), "/$defs/d1", "expands"),
        (nested(lambda s: {"anyOf": [s], "unevaluatedProperties": False}, 9, {}), "", "expands"),
        ({"pattern": "("}, "/pattern", "regular expression"),
        ({"pattern": "^(.{1,1000}){1,1000}$"}, "/pattern", "repeats too much"),
        ({"patternProperties": {"(?<!a)b": {}}}, "/patternProperties/(?<!a)b", "too long"),
        ({"items": [{}]}, "/items", "must be a schema"),
        ({"type": ["string", None]}, "/type", '"null"'),
        ({"properties": {"a": {"required": True}}}, "/properties/a/required", "list of names"),
        ({"required": [1] * 100_000}, "/required/0", "string"),
    ],
)
def test_schemas_that_are_refused(schema, place, cause):
    errors, validator = inspect_schema(schema)
    assert validator is None
    assert cause in {error.pointer: error.detail for error in errors}[place]


@pytest.mark.parametrize(
    "schema",
    [
        {"$schema": DRAFT_7, "items": [{}]},
        {"properties": {"children": {"items": {"$ref": "#"}}}},
        {"properties": {"$ref": {"const": {"$ref": "elsewhere.json"}}}},
        {"$id": "https://shop.example/a", "$ref": "b", "$defs": {"b": {"$id": "b"}}},
    ],
)
def test_schemas_that_are_accepted(schema):
    assert inspect_schema(schema).errors == []
