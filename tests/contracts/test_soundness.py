"""A change judged compatible is put to the validators that calls and results really meet."""

import copy
import os
from collections import Counter
from itertools import combinations, permutations
from random import Random

import pytest

from skill_registry_server.contracts.changes import largest_bump
from skill_registry_server.contracts.schemas import INPUT, schema_changes
from skill_registry_server.validation.arguments import ArgumentChecker
from skill_registry_server.validation.validator import Validator
from tests.contracts import generated
from tests.contracts.samples import bump_between

CASES = int(os.environ.get("SKILL_REGISTRY_TEST_CASES", 800))


def parameters(rng):
    fields = {name: generated.member(rng, 2) for name in generated.some(rng, generated.NAMES[:3])}
    root = {"type": "object", "properties": fields, "required": rng.sample(list(fields), rng.randint(0, 1))}
    for field in fields.values():
        if isinstance(field, dict) and rng.random() < 0.3:
            field["default"] = rng.choice(generated.SCALARS)
    definitions = {"one": generated.schema(rng, 1), "two": generated.schema(rng, 1)}
    return root | {"$defs": definitions} if "$defs" in str(root) else root


def accepts_call(schema):
    checker = ArgumentChecker(schema)
    return lambda value: isinstance(value, dict) and not checker.errors(value)


@pytest.mark.parametrize(
    ("field", "make", "accepts"),
    [
        ("parameters", parameters, accepts_call),
        ("output", generated.document, lambda s: Validator(s).is_valid),
    ],
)
def test_no_value_slips_through_a_change_judged_compatible(field, make, accepts):
    seen = Counter()
    for seed in range(CASES):
        rng = Random(seed)
        original = make(rng)
        old, new = rng.sample([original, generated.edited(rng, original)], 2)
        if not (old and new):
            continue
        bump = bump_between(field, old, new)
        narrow, wide = (old, new) if field == "parameters" else (new, old)
        values = (generated.value_near(rng, narrow, narrow) for _ in range(30))
        valid = list(filter(accepts(narrow), values))
        slipped = len(valid) - len(list(filter(accepts(wide), valid)))
        assert bump == "major" or not slipped, (seed, old, new)
        seen[bump] += 1
        seen["breaks shown by a value"] += bool(slipped)
    # The search has teeth: it meets compatible changes, and finds the values that breaking ones lose.
    assert seen["minor"] > CASES / 20
    assert seen["breaks shown by a value"] > CASES / 20


def test_small_schemas_in_every_pair_on_every_scalar():
    """Edits seldom land on a boundary or an overlap, so these are tried exhaustively."""
    bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]
    schemas = [{"type": t, key: n} for t in ("integer", "number") for key in bounds for n in (1, 1.5, 2)]
    branches = [{"type": "integer"}, {"type": "number"}, {"const": 1}, {"minimum": 2}]
    schemas += [{key: list(pair)} for key in ("anyOf", "oneOf") for pair in combinations(branches, 2)]
    accepted = [
        set(filter(Validator(schema).is_valid, [n / 4 for n in range(-16, 17)])) for schema in schemas
    ]
    for (old, before), (new, after) in permutations(zip(schemas, accepted, strict=True), 2):
        assert before <= after or largest_bump(schema_changes(old, new, "x", INPUT)) == "major", (old, new)


def flat_parameters(rng):
    """With no reference to the root, whose nested copies would be open to any field."""
    while "'#'" in str(schema := parameters(rng)):
        pass
    return schema


def test_a_new_optional_parameter_is_minor():
    for seed in range(CASES // 5):
        rng = Random(seed)
        old = flat_parameters(rng)
        new = old | {"properties": old["properties"] | {"added": generated.schema(rng, 0)}}
        assert bump_between("parameters", old, new) == "minor", (seed, old, new)


def test_a_new_output_field_is_minor():
    for seed in range(CASES // 5):
        rng = Random(seed)
        old = flat_parameters(rng)
        new = copy.deepcopy(old)
        new["properties"]["added"] = generated.schema(rng, 0)
        new["required"] += ["added"] * (seed % 2)
        assert bump_between("output", old, new) == "minor", (seed, old, new)


WIDENINGS = [
    ({"type": "integer"}, {"type": "number"}),
    ({"type": "string"}, {"type": ["string", "null"]}),
    ({"type": "string"}, {"anyOf": [{"type": "integer"}, {"type": "string"}]}),
    ({"enum": ["a"]}, {"enum": ["b", "a"]}),
    ({"type": "number", "maximum": 5}, {"type": "number", "maximum": 5.5}),
    ({"type": "string", "maxLength": 5, "format": "date"}, {"type": "string"}),
    ({"type": "object", "required": ["a"]}, {"type": "object"}),
]
NESTINGS = [
    lambda inner: {"type": "array", "items": inner},
    lambda inner: {"type": "array", "prefixItems": [{"type": "string"}, inner]},
    lambda inner: {"type": "object", "properties": {"a": inner}, "required": ["a"]},
    lambda inner: {"type": "object", "additionalProperties": inner},
    lambda inner: {"anyOf": [{"type": "boolean"}, inner]},
    lambda inner: {"allOf": [inner]},
]


def test_a_wider_input_is_minor_at_any_depth():
    for seed in range(CASES // 5):
        rng = Random(seed)
        base, pair = flat_parameters(rng), rng.choice(WIDENINGS)
        for nest in rng.choices(NESTINGS, k=rng.randint(0, 4)):
            pair = [nest(inner) for inner in pair]
        old, new = (base | {"properties": base["properties"] | {"wider": inner}} for inner in pair)
        assert bump_between("parameters", old, new) == "minor", (seed, old, new)
