import pytest

from skill_registry_server.host.outcomes import CallOutcome
from skill_registry_server.host.results import read_decorated_result, read_result

STATUS = {"properties": {"status": {"type": "string"}}}


@pytest.mark.parametrize(
    ("result", "output", "expected"),
    [
        ([1], None, CallOutcome("ok", data=[1])),
        ({"digest": "x", "summary": "y"}, None, CallOutcome("ok", data={"digest": "x", "summary": "y"})),
        (
            {"status": "success", "data": 1, "summary": "One."},
            None,
            CallOutcome("ok", data=1, summary="One."),
        ),
        ({"code": 0, "message": "Done", "data": None}, None, CallOutcome("ok", "Done")),
        ({"status": "OK", "digest": "x"}, None, CallOutcome("ok", data={"digest": "x"})),
        (
            {"status": "in_transit", "eta": None},
            None,
            CallOutcome("ok", data={"status": "in_transit", "eta": None}),
        ),
        ({"status": "ok"}, STATUS, CallOutcome("ok", data={"status": "ok"})),
        (
            {"status": "failed"},
            {"properties": {"status": {"enum": ["failed"]}}},
            CallOutcome("ok", data={"status": "failed"}),
        ),
        ({"status": "failed", "reason": "No stock", "sku": 1}, None, CallOutcome("failed", "No stock")),
        ({"status": "failed"}, STATUS, CallOutcome("failed", '{"status":"failed"}')),
        ({"code": 404, "message": "No such order"}, None, CallOutcome("refused", "No such order")),
        ({"code": 0, "status": "error", "msg": "库存不足"}, None, CallOutcome("failed", "库存不足")),
        ({"success": False, "error": "Locked"}, None, CallOutcome("failed", "Locked")),
        ({"error": "Locked"}, None, CallOutcome("failed", "Locked")),
        ({"ok": False, "error": "Locked"}, None, CallOutcome("failed", "Locked")),
    ],
)
def test_envelopes_are_told_from_plain_data(result, output, expected):
    assert read_result(result, output) == expected


@pytest.mark.parametrize(
    ("result", "output", "code"),
    [
        ({"status": "failed"}, None, "failed"),
        ({"status": "Error", "id": 1}, {"type": "object"}, "failed"),
        ({"success": False}, None, "failed"),
        ({"error": "Locked"}, None, "failed"),
        ({"ok": False, "error": "Locked"}, None, "failed"),
        ({"ok": False, "error": "Locked"}, {"properties": {"ok": {"type": "boolean"}}}, "ok"),
        ({"code": 500, "message": "Down"}, None, "failed"),
        ({"code": 404, "message": "No such order"}, None, "refused"),
        ({"status": "failed"}, STATUS, "ok"),
        ({"status": "failed"}, {"anyOf": [{"$ref": "#/$defs/Job"}], "$defs": {"Job": STATUS}}, "ok"),
        ({"status": "shipped"}, None, "ok"),
        ({"status": 503}, None, "ok"),
        ({"status": "ok", "data": 1, "error": None}, None, "ok"),
    ],
)
def test_a_decorated_function_returns_data_or_reports_a_failure(result, output, code):
    outcome = read_decorated_result(result, output)
    assert (outcome.code, outcome.data) == (code, result if code == "ok" else None)


def test_a_decorated_write_that_reports_a_failure_is_not_done(load):
    source = """
        from skill_registry import skill

        @skill
        def run():
            return {"status": "failed", "message": "The card was declined."}
        """
    assert load(source)() == CallOutcome("failed", "The card was declined.")
