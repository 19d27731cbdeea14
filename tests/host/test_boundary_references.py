import pytest

from skill_registry_server.host.boundaries import boundary_arguments

COUNT = {"$anchor": "count", "type": "integer", "minimum": 3, "maximum": 7}


@pytest.mark.parametrize("reference", ["#/$defs/count", "#/$defs/alias", "#count", "#/$defs/per~1box"])
def test_boundaries_are_found_behind_every_kind_of_reference(reference):
    alias = {"$ref": "#/$defs/count"}
    schema = {
        "properties": {"count": {"$ref": reference}},
        "required": ["count"],
        "$defs": {"count": COUNT, "alias": alias, "per/box": dict(alias)},
    }
    assert {arguments["count"] for _, arguments in boundary_arguments(schema, None)} == {3, 7}
