import pytest

from skill_registry_server.contracts.changes import largest_bump
from skill_registry_server.contracts.schemas import INPUT, OUTPUT, schema_changes

TEXT, WHOLE, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def record(*required, closed=False, **fields):
    schema = {"type": "object", "properties": fields, "required": list(required)}
    return schema | {"additionalProperties": False} if closed else schema


def said(old, new, direction=INPUT):
    return [(change.step, change.message) for change in schema_changes(old, new, "x", direction)]


def bump(old, new, direction=INPUT):
    return largest_bump(schema_changes(old, new, "x", direction))


def variant(kind, **fields):
    return record("kind", kind={"const": kind}, **fields)


def tree(leaf, name="node"):
    itself = {"$ref": f"#/$defs/{name}"}
    node = record(value=leaf, children={"type": "array", "items": itself}, parent={"anyOf": [itself, NULL]})
    return record(root=itself) | {"$defs": {name: node}}


NARROW_AND_WIDE = [
    (WHOLE, {"type": "number"}, "x", "fractions"),
    (TEXT, {"type": ["string", "null"]}, "x", "null"),
    (TEXT, {"anyOf": [TEXT, NULL]}, "x", "null"),
    ({"enum": ["a"]}, {"enum": ["a", "丙"]}, "x", '"丙"'),
    ({"enum": [1]}, {"enum": [1, True]}, "x", "true"),
    ({"enum": ["a", "b"]}, TEXT, "x", 'values other than "a" and "b"'),
    (WHOLE | {"maximum": 5}, WHOLE | {"maximum": 9}, "x", "numbers above 5"),
    ({"exclusiveMinimum": 0}, {"minimum": 0}, "x", "numbers at or below 0"),
    ({"multipleOf": 0.3}, {"multipleOf": 0.1}, "x", "numbers that are no multiple of 0.3"),
    (WHOLE | {"minimum": 1, "maximum": 2}, {"enum": [1, 2, 3]}, "x", "3"),
    (TEXT | {"minLength": 1}, TEXT, "x", "empty strings"),
    (TEXT | {"format": "date"}, TEXT, "x", "strings that are not in the format date"),
    (TEXT | {"pattern": "^a"}, TEXT, "x", 'strings that do not match "^a"'),
    ({"maxItems": 2}, {"maxItems": 3}, "x", "arrays of more than 2 items"),
    ({"uniqueItems": True}, {}, "x", "repeated items"),
    ({"items": record(n=WHOLE)}, {"items": record(n={"type": "number"})}, "x[].n", "fractions"),
    ({"prefixItems": [TEXT, NULL]}, {"prefixItems": [TEXT, {"enum": [None, 0]}]}, "x[1]", "0"),
    ({"additionalProperties": NULL}, {"additionalProperties": {"enum": [None, 0]}}, "x.*", "0"),
    (record(closed=True), record(), "x", "fields that it does not declare"),
    ({"dependentRequired": {"a": ["b"]}}, {}, "x", '"a" without "b"'),
    (tree(WHOLE), tree({"type": "number"}, "renamed"), "x.root.value", "fractions"),
    (
        {"oneOf": [variant("card"), variant("cash")]},
        {"oneOf": [variant("gift"), variant("cash"), variant("card")]},
        "x",
        'objects whose `kind` is "gift"',
    ),
    (
        {"oneOf": [variant("card", cvv=TEXT), variant("cash")]},
        {"oneOf": [variant("card", cvv={"type": ["string", "null"]}), variant("cash")]},
        "x.cvv",
        "null",
    ),
]


@pytest.mark.parametrize(("narrow", "wide", "path", "values"), NARROW_AND_WIDE)
def test_inputs_may_widen_and_outputs_may_narrow(narrow, wide, path, values):
    assert said(narrow, wide) == [("minor", f"`{path}` now also accepts {values}.")]
    assert said(wide, narrow) == [("major", f"`{path}` no longer accepts {values}.")]
    assert said(wide, narrow, OUTPUT) == [("minor", f"`{path}` no longer holds {values}.")]
    assert said(narrow, wide, OUTPUT) == [("major", f"`{path}` may now hold {values}.")]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"type": ["string", "null"]}, {"anyOf": [NULL, TEXT]}),
        ({"enum": ["a", "b"]}, {"oneOf": [{"const": "b"}, {"const": "a"}]}),
        (WHOLE | {"exclusiveMaximum": 5}, WHOLE | {"maximum": 4}),
        (tree(TEXT), tree(TEXT, "renamed")),
        (record(a=TEXT), record(a={"$ref": "#text"}) | {"$defs": {"t": TEXT | {"$anchor": "text"}}}),
        (record("a", a=TEXT, b=TEXT), {"allOf": [record("a", a=TEXT), record(b=TEXT)]}),
        (record(a=TEXT, closed=True), {"allOf": [record(a=TEXT)], "unevaluatedProperties": False}),
        (DRAFT_7 | {"items": [TEXT], "additionalItems": False}, {"prefixItems": [TEXT], "items": False}),
        (DRAFT_7 | {"dependencies": {"a": ["b"]}}, {"dependentRequired": {"a": ["b"]}}),
        (DRAFT_4 | {"minimum": 1, "exclusiveMinimum": True}, {"exclusiveMinimum": 1}),
        (TEXT, TEXT | {"format": "textarea"}),
    ],
)
def test_another_spelling_is_a_patch(one, other):
    for direction in INPUT, OUTPUT:
        assert bump(one, other, direction) == bump(other, one, direction) == "patch"


def test_fields_of_an_input():
    old = record("a", a=TEXT, b=TEXT, closed=True)
    assert said(old, record("a", a=TEXT, b=TEXT, c=TEXT, closed=True)) == [("minor", "`x.c` is new.")]
    assert said(old, record("a", "c", a=TEXT, b=TEXT, c=TEXT, closed=True)) == [
        ("major", "`x.c` is now required.")
    ]
    assert said(old, record(a=TEXT, b=TEXT, closed=True)) == [("minor", "`x.a` is now optional.")]
    assert said(old, record("a", a=TEXT, closed=True)) == [
        ("major", "`x.b` was removed, and a call that sends it is refused.")
    ]


def test_a_new_field_narrows_an_input_that_took_anything_under_its_name():
    [(needed, message)] = said(record(a=TEXT), record(a=TEXT, b=TEXT))
    assert needed == "major"
    assert "additionalProperties: false" in message


@pytest.mark.parametrize("closed", [False, True])
def test_fields_that_an_output_loses(closed):
    old = record("a", a=TEXT, b={}, closed=closed)
    assert said(old, record("a", a=TEXT, closed=closed), OUTPUT) == [("major", "`x.b` was removed.")]
    assert said(old, record(b={}, closed=closed), OUTPUT) == [("major", "`x.a` was removed.")]
    assert said(old, record(a=TEXT, b={}, closed=closed), OUTPUT) == [
        ("major", "`x.a` is no longer promised.")
    ]


def test_a_new_output_field_is_minor_unless_none_was_promised():
    assert said(record(a=TEXT), record("b", a=TEXT, b=TEXT), OUTPUT) == [("minor", "`x.b` is new.")]
    assert bump(record(a=TEXT, closed=True), record(a=TEXT, b=TEXT, closed=True), OUTPUT) == "major"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({"default": 1}, {"default": True}, "1 to true"),
        ({}, {"default": 1}, "none to 1"),
        ({"default": None}, {}, "null to none"),
    ],
)
def test_a_changed_default_is_major(old, new, words):
    assert said(tree(old), tree(new)) == [("major", f"`x.root.value` changed its default from {words}.")]


def test_a_required_field_may_become_optional_with_a_default():
    optional = record(a=TEXT | {"default": "all"})
    assert bump(record("a", a=TEXT), optional) == "minor"
    assert bump({"allOf": [record(a=TEXT)], "required": ["a"]}, optional) == "minor"
    assert bump({"items": record("a", a=TEXT)}, {"items": optional}) == "minor"
    assert bump(record("a", a=TEXT | {"default": "none"}), optional) == "major"
    assert bump({"anyOf": [record("a", a=TEXT), record(a=TEXT)]}, optional) == "major"


def test_a_new_required_field_is_named_as_required():
    assert said(record(a=TEXT), record("b", a=TEXT, b=TEXT)) == [("major", "`x.b` is now required.")]


@pytest.mark.parametrize("closed", [False, True])
def test_a_field_that_one_branch_gains_while_another_has_it(closed):
    cash = variant("cash", closed=closed, fee=WHOLE)
    without, having = ({"oneOf": [variant("card", closed=closed, **f), cash]} for f in ({}, {"fee": WHOLE}))
    assert said(without, having, INPUT if closed else OUTPUT) == [("minor", "`x.fee` is new.")]
    assert said(having, without, OUTPUT) == [("major", "`x.fee` was removed.")]


def test_a_change_in_a_union_without_tags_is_named():
    def contact(email):
        return {"anyOf": [record("email", email=email), record("phone", phone=TEXT)]}

    assert said(contact(TEXT), contact(TEXT | {"minLength": 1})) == [
        ("major", "`x.email` no longer accepts empty strings.")
    ]


def test_examples_of_fields():
    assert bump({"examples": ["LX1"]}, {"examples": ["LX2"]}) == "patch"
    assert bump({"examples": ["LX1"]}, {"examples": ["LX1", "LX2"]}) == "minor"


def test_defaults_that_trade_places_in_a_union_are_major():
    def union(card, cash):
        return {"oneOf": [variant("card", fee={"default": card}), variant("cash", fee={"default": cash})]}

    assert bump(union(1, 0), union(0, 1)) == "major"


def test_a_field_named_like_a_keyword_is_a_field():
    assert bump(record(description=TEXT, default=TEXT), record(description=WHOLE, default=TEXT)) == "major"


def test_descriptions_of_fields():
    old = record(a={"description": "The nubmer of the order."})
    assert bump(old, record(a={"description": "The number of the order."})) == "patch"
    assert bump(old, record(a={"description": "As printed on the receipt."})) == "minor"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"pattern": "^a+$"}, {"pattern": "^[ab]+$"}),
        ({}, {"not": {"minLength": 3}}),
        ({"oneOf": [{"maximum": 1}, {"minimum": 5}]}, {"oneOf": [{"maximum": 7}, {"minimum": 5}]}),
        (DRAFT_7 | WHOLE, DRAFT_4 | WHOLE),
        (
            {"$dynamicAnchor": "n", "items": {"$dynamicRef": "#n"}},
            {"$dynamicAnchor": "n", "items": {"$dynamicRef": "#n"}, "maxItems": 1},
        ),
    ],
)
def test_what_cannot_be_proven_is_breaking_and_says_so(old, new):
    change = schema_changes(old, new, "x", INPUT)[0]
    assert (change.step, change.proven) == ("major", False)
    assert "cannot prove" in change.message


def test_a_rule_that_is_hard_to_compare_does_no_harm_while_it_stays():
    rules = {"if": {"required": ["a"]}, "then": {"required": ["b"]}, "not": {"required": ["c"]}}
    assert bump(record(a=WHOLE) | rules, record(a={"type": "number"}) | rules) == "minor"


def test_a_change_behind_an_unchanged_reference_is_seen():
    def banning(value):
        return {"not": {"$ref": "#/$defs/banned"}, "$defs": {"banned": {"const": value}}}

    assert bump(banning(1), banning(2)) == "major"


def test_what_was_assumed_for_a_branch_that_failed_proves_nothing_for_the_next():
    shared = {"$ref": "#/$defs/shared"}
    new = {"anyOf": [shared, shared | {"minProperties": 0}], "$defs": {"shared": record(a=WHOLE)}}
    assert bump(record(a={"type": "number"}), new) == "major"


def test_a_reference_is_resolved_against_the_nearest_id():
    def nested(inner):
        own = {"$id": "https://example.com/inner", "$ref": "#/$defs/t", "$defs": {"t": inner}}
        return record(a=own) | {"$defs": {"t": TEXT}}

    assert said(nested({"type": "number"}), nested(WHOLE)) == [
        ("major", "`x.a` no longer accepts fractions.")
    ]


def test_draft_7_ignores_what_stands_beside_a_reference():
    schema = record(a={"$ref": "#/definitions/t", "maxLength": 3}) | {"definitions": {"t": TEXT}}
    assert bump(DRAFT_7 | schema, schema) == "major"


def web(size, most):
    """Every definition leads to every other, by more paths than could be walked."""
    definitions = {
        f"d{n}": record(
            value=WHOLE | {"maximum": most if n == size - 1 else 1},
            next={"$ref": f"#/$defs/d{(n + 1) % size}"},
            other={"anyOf": [{"$ref": f"#/$defs/d{(n + 1) % size}"}, NULL]},
        )
        for n in range(size)
    }
    return {"$ref": "#/$defs/d0", "$defs": definitions}


def test_large_recursive_schemas_are_still_proven():
    assert bump(web(1200, 5), web(1200, 9)) == "minor"
    [change] = schema_changes(web(1200, 9), web(1200, 5), "x", INPUT)
    assert (change.step, change.proven) == ("major", True)
    assert len(change.message) < 400


def test_large_unions_are_still_proven():
    def union(size, most):
        return {"oneOf": [variant(f"kind{n}", value={"maximum": most}) for n in range(size)]}

    assert bump(union(1500, 5), union(1501, 9)) == "minor"


def test_a_comparison_that_would_take_too_long_is_given_up_as_breaking():
    def many(size):
        fields = {f"f{n}": {"$ref": "#/$defs/code"} for n in range(400)}
        return record(**fields) | {"$defs": {"code": {"enum": [str(n) for n in range(size)]}}}

    [change] = schema_changes(many(20_000), many(20_001), "x", INPUT)
    assert (change.step, change.proven) == ("major", False)
    assert "too many combinations" in change.message


def test_a_schema_defined_as_itself_gets_a_result():
    assert bump(TEXT, {"anyOf": [{"$ref": "#"}, WHOLE]}) == "major"
