import json
from datetime import UTC, datetime, timedelta

import pytest

from skill_registry_server.console.forms import Form
from skill_registry_server.console.rendering import percent
from skill_registry_server.console.views.plots import WINDOWS, traffic_plots
from skill_registry_server.console.views.schemas import MAX_ROWS, form_fields, read_arguments, schema_rows
from skill_registry_server.console.views.word_diff import word_diff
from skill_registry_server.insight.figures import figures
from skill_registry_server.insight.stats import PeriodStats
from skill_registry_server.manifest.parsing.parser import parse_manifest
from tests.support.data import json_lines


def test_a_parameter_table_follows_references_arrays_and_stops_at_recursion():
    line = {
        "properties": {"sku": {"type": "string"}, "parts": {"items": {"$ref": "#/$defs/line"}}},
        "required": ["sku"],
    }
    schema = {
        "$defs": {"line": line},
        "properties": {"lines": {"type": "array", "items": {"$ref": "#/$defs/line"}}},
    }
    rows = [(row.name, row.depth, row.required) for row in schema_rows(schema)]
    assert rows == [("lines", 0, False), ("sku", 1, True), ("parts", 1, False)]
    assert len(schema_rows({"properties": {f"p{n}": True for n in range(1000)}})) == MAX_ROWS


@pytest.mark.parametrize(
    ("schema", "control"),
    [
        ({"type": ["string", "null"]}, "text"),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "number"),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, "choice"),
        ({"anyOf": [{"type": "string", "enum": ["a"]}, {"type": "string"}]}, "text"),
        ({"type": ["string", "integer"]}, "json"),
        (True, "json"),
    ],
)
def test_a_field_gets_a_control_that_can_say_all_its_values(schema, control):
    assert form_fields({"properties": {"field": schema}})[0].control == control


def test_real_calls_can_be_typed_into_their_forms(shared_data):
    skills, calls = (
        json_lines(shared_data / "routing/bfcl_live" / name) for name in ("skills.jsonl", "calls.jsonl")
    )
    schemas = {each["id"]: parse_manifest(each | {"version": "1.0.0"}).manifest.parameters for each in skills}
    for call in calls:
        fields = form_fields(schemas[call["skill"]])
        # A field left empty is absent.
        given = {name: value for name, value in call["arguments"].items() if value not in ("", None)}
        typed = [
            (
                field.input_name,
                given[field.name] if field.control == "text" else json.dumps(given[field.name]),
            )
            for field in fields
            if field.name in given
        ]
        assert read_arguments(Form(typed), fields, 64) == given
    assert len(calls) == 332


def test_a_chinese_rewording_is_marked_by_the_character():
    assert word_diff("查询订单", "查询物流订单") == [("same", "查询"), ("added", "物流"), ("same", "订单")]


def test_a_plot_keeps_its_quiet_hours():
    now = datetime(2030, 5, 1, 12, 30, tzinfo=UTC)
    counts = {"code:ok": 30, "code:executor_failed": 4, "code:invalid_arguments": 1}
    period = PeriodStats(start=now - timedelta(minutes=150), **figures(counts))
    plots = traffic_plots([period], WINDOWS["day"], now)
    assert plots["calls"].bars[-3:] == [("Wed 10:00", 30, 35), ("Wed 11:00", 0, 0), ("Wed 12:00", 0, 0)]
    assert (plots["calls"].top, plots["failures"].bars[-3]) == (40, ("Wed 10:00", 4, 5))


def test_a_share_is_never_rounded_to_all_or_nothing():
    assert [percent(share) for share in (0, 1e-6, 0.999999, 1)] == ["0%", "0.1%", "99.9%", "100%"]
