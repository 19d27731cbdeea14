import pytest

from skill_registry_server.core.errors import Invalid
from skill_registry_server.manifest.parsing.parser import parse_manifest


def error_pointers(**fields):
    try:
        parse_manifest({"id": "order", "version": "1.0.0", "description": "Finds an order.", **fields})
    except Invalid as raised:
        return [error.pointer for error in raised.errors]
    return []


@pytest.mark.parametrize(
    ("parameter", "send", "is_filled"),
    [
        ("id", None, True),
        ("order", {"order": {"to": "path", "name": "id"}}, True),
        ("order", None, False),
        (None, None, False),
        ("id", {"id": {"to": "query"}}, False),
        ("id", {"order": {"to": "path", "name": "id"}}, False),
    ],
)
def test_a_placeholder_needs_a_parameter_that_fills_it(parameter, send, is_filled):
    executor = {"url": "http://orders.test/{id}", "send": send}
    pointers = error_pointers(executor=executor, parameters=parameter and {parameter: {"type": "string"}})
    unknown = [f"/executor/send/{name}" for name in send or () if name != parameter]
    assert pointers == ([] if is_filled else ["/executor/url", *unknown])


@pytest.mark.parametrize("script", ["../run.py", "a/../../run.py", "..\\run.py", "/run.py", "C:\\run.py"])
def test_a_script_outside_the_skill_is_refused(script):
    assert error_pointers(entry={"script": script, "method": "run"}) == ["/entry/script"]
    assert error_pointers(entry={"script": "./a..b/run.py", "method": "run"}) == []
