import pytest

from skill_registry_server.contracts.numbering import VersionPolicy
from skill_registry_server.core.errors import Invalid
from tests.contracts.samples import manifest, taking

BREAKING = {"parameters": taking(required=["carrier"])}
ADDING = {"parameters": taking("carrier")}


def check_error(version, fields, published, withdrawn=()):
    releases = [manifest(version=number, **own) for number, own in published.items()]
    live = [each.semver for each in releases if each.version not in withdrawn]
    try:
        VersionPolicy(manifest(version=version, **fields), releases, live).check()
    except Invalid as error:
        smallest = error.extra["smallest_version"]
        assert check_error(smallest, fields, published, withdrawn) is None
        return error
    return None


@pytest.mark.parametrize(
    ("base", "version", "fields", "smallest"),
    [
        ("1.2.3", "1.2.4", {"notes": "New."}, None),
        ("1.2.3", "9.0.0", {}, None),
        ("1.2.3", "1.2.4", ADDING, "1.3.0"),
        ("1.2.3", "1.3.0", ADDING, None),
        ("1.2.3", "1.9.0", BREAKING, "2.0.0"),
        ("1.2.3", "1.3.0-rc.1", BREAKING, "2.0.0"),
        ("1.2.3", "2.0.0-rc.1", BREAKING, None),
        ("0.2.3", "0.2.4", BREAKING, "0.3.0"),
        ("0.2.3", "0.3.0", BREAKING, None),
        ("0.0.3", "0.0.4", BREAKING, "0.1.0"),
        ("2.0.0-rc.1", "2.0.0", BREAKING, None),
        ("2.0.0", "1.0.0", BREAKING, None),
    ],
)
def test_the_bump_must_fit_the_change(base, version, fields, smallest):
    error = check_error(version, fields, {base: {}})
    assert (error and error.extra["smallest_version"]) == smallest


def test_the_error_names_only_the_changes_that_are_too_large():
    error = check_error("1.1.0", BREAKING | {"description": "Finds parcels."}, {"1.0.0": {}})
    assert error.code == "version_bump_too_small"
    assert error.detail == (
        "1.1.0 is too small a bump from 1.0.0 for major changes: `parameters.carrier` is now required. "
        "The smallest version that would do is 2.0.0."
    )


def test_a_withdrawn_release_still_counts():
    assert check_error("1.1.1", {}, {"1.0.0": {}, "1.1.0": ADDING}, withdrawn=["1.1.0"])


def test_the_version_proposed_is_one_that_is_free():
    published = {"1.0.0": {}, "2.0.0": BREAKING}
    assert check_error("1.0.1", BREAKING, published).extra["smallest_version"] == "2.0.1"


def test_a_backport_may_not_promise_what_the_next_live_version_lacks():
    published = {"1.0.0": {}, "1.2.0": {"parameters": taking("since")}}
    error = check_error("1.1.0", ADDING, published)
    assert "1.2.0 lacks" in error.detail
    assert "`parameters.carrier`" in error.detail
    assert check_error("1.1.0", ADDING, published, withdrawn=["1.2.0"]) is None
    assert check_error("1.1.0", {"parameters": taking("since")}, published) is None


def test_a_backport_owes_nothing_to_the_next_major():
    assert check_error("1.1.0", ADDING, {"1.0.0": {}, "2.0.0": {"parameters": None}}) is None
    assert check_error("0.2.0", ADDING, {"0.1.0": {}, "0.3.0": {}}) is None
