import pytest

from app.host.outcomes import Outcome
from app.host.results import read_result

STATUS = {"properties": {"status": {"type": "string"}}}


@pytest.mark.parametrize(
    ("result", "output", "expected"),
    [
        ([1], None, Outcome("ok", data=[1])),
        ({"digest": "x", "summary": "y"}, None, Outcome("ok", data={"digest": "x", "summary": "y"})),
        ({"status": "success", "data": 1, "summary": "One."}, None, Outcome("ok", data=1, summary="One.")),
        ({"code": 0, "message": "Done", "data": None}, None, Outcome("ok", "Done")),
        ({"status": "OK", "digest": "x"}, None, Outcome("ok", data={"digest": "x"})),
        (
            {"status": "in_transit", "eta": None},
            None,
            Outcome("ok", data={"status": "in_transit", "eta": None}),
        ),
        ({"status": "ok"}, STATUS, Outcome("ok", data={"status": "ok"})),
        (
            {"status": "failed"},
            {"properties": {"status": {"enum": ["failed"]}}},
            Outcome("ok", data={"status": "failed"}),
        ),
        ({"status": "failed", "reason": "No stock", "sku": 1}, None, Outcome("failed", "No stock")),
        ({"status": "failed"}, STATUS, Outcome("failed", '{"status":"failed"}')),
        ({"code": 404, "message": "No such order"}, None, Outcome("refused", "No such order")),
        ({"code": 0, "status": "error", "msg": "库存不足"}, None, Outcome("failed", "库存不足")),
        ({"success": False, "error": "Locked"}, None, Outcome("failed", "Locked")),
        ({"error": "Locked"}, None, Outcome("failed", "Locked")),
    ],
)
def test_envelopes_are_told_from_plain_data(result, output, expected):
    assert read_result(result, output) == expected
