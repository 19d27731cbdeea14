import pytest

from skill_registry_server.contracts.manifests import diff_manifests
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.shorthand import expand
from skill_registry_server.manifest.traits import Diff
from tests.contracts.samples import BASE, bump_between, manifest, taking

SIGNED_IN = [{"check": "context.user_id"}]
CHANGES = [
    ({"parameters": taking(required=["carrier"])}, "major", "parameters.carrier"),
    ({"parameters": None}, "major", "parameters.number"),
    ({"context": {"type": "object", "required": ["user_id"]}}, "major", "context.user_id"),
    ({"output": None}, "major", "output"),
    ({"when_to_use": ["They give a tracking number."]}, "major", "when_to_use"),
    ({"when_not_to_use": ["It is unpaid."]}, "major", "when_not_to_use"),
    ({"invariants": ["Changes nothing."]}, "major", "invariants"),
    ({"permission_level": "admin"}, "major", "permission_level"),
    ({"requires_approval": True}, "major", "requires_approval"),
    ({"requires": SIGNED_IN}, "major", "requires"),
    ({"parameters": taking("carrier")}, "minor", "parameters.carrier"),
    ({"examples": [*BASE["examples"], {"input": "Has it left?"}]}, "minor", "examples"),
    ({"description": "Finds a shipped parcel."}, "minor", "description"),
    ({"fallback": "Ask for the number."}, "minor", "fallback"),
    ({"postconditions": [{"check": "result.status"}]}, "minor", "postconditions"),
    ({"description": "Use when a customer asks where a pracel is."}, "patch", "description"),
    ({"when_to_use": BASE["when_to_use"][::-1]}, "patch", "when_to_use"),
    ({"examples": [{"input": "Where is LX1?", "output": {"number": "LX2"}}]}, "patch", "examples"),
    ({"notes": "Scans lag by 15 minutes."}, "patch", "notes"),
    ({"permission_level": "read"}, "minor", "permission_level"),
    ({"executor": BASE["executor"] | {"timeout_seconds": 5}}, "patch", "executor.timeout_seconds"),
    ({"files": {"run.py": "sha256:00"}}, "patch", 'files["run.py"]'),
]


def test_every_field_declares_how_it_is_compared():
    assert [name for name, _ in Manifest.traits(Diff)] == list(Manifest.model_fields)


def test_every_field_with_its_own_comparison_has_a_case():
    assert set(Manifest.fields_with(Diff.CUSTOM)) <= {name for fields, _, _ in CHANGES for name in fields}


@pytest.mark.parametrize(("fields", "bump", "path"), CHANGES)
def test_each_change_needs_its_bump(fields, bump, path):
    assert [(c.step, c.path) for c in diff_manifests(manifest(), manifest(**fields))] == [(bump, path)]


def test_the_number_and_changelog_are_no_change():
    assert diff_manifests(manifest(), manifest(version="3.0.0", changelog="Nothing.")) == []


def test_the_reverse_of_a_breaking_change():
    assert bump_between("output", None, BASE["output"]) == "minor"
    assert bump_between("requires", SIGNED_IN, []) == "minor"
    assert bump_between("postconditions", [{"check": "result.status"}], []) == "major"


def test_a_new_parameter_narrows_a_skill_that_took_extras():
    extras = {"additionalProperties": True}
    assert bump_between("parameters", taking() | extras, taking("carrier") | extras) == "major"
    assert bump_between("parameters", taking() | extras, taking()) == "major"
    assert bump_between("parameters", taking(), taking() | extras) == "minor"
    assert bump_between("parameters", taking(), taking() | {"additionalProperties": False}) == "patch"


def test_context_that_is_no_longer_declared_is_ignored_rather_than_refused():
    assert bump_between("context", taking("locale"), taking()) == "minor"
    assert bump_between("context", taking(), taking("locale")) == "minor"
    assert bump_between("context", taking("locale"), taking(required=["locale"])) == "major"


def test_a_field_in_a_map_that_becomes_nullable():
    old, new = (
        expand({"number": {"type": "string", "nullable": flag}}, is_output=False).schema
        for flag in (False, True)
    )
    assert bump_between("parameters", old, new) == "minor"
    assert bump_between("output", old, new) == "major"


def test_a_callable_skill_cannot_quietly_become_instructions():
    callable_one = manifest(parameters=None)
    assert diff_manifests(callable_one, manifest(parameters=None, executor=None))[0].step == "major"


def test_changes_come_largest_bump_first_with_both_wordings():
    changes = diff_manifests(manifest(), manifest(notes="New.", description="Finds parcels.", output=None))
    assert [change.step for change in changes] == ["major", "minor", "patch"]
    assert (changes[1].before, changes[1].after) == (BASE["description"], "Finds parcels.")


def test_switching_approval_off_is_no_patch():
    assert [each.step for each in diff_manifests(manifest(requires_approval=True), manifest())] == ["minor"]
