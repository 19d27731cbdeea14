import textwrap

import pytest

from skill_registry import skill
from skill_registry.bundles.paths import BundleError
from skill_registry_server.host.functions import describe
from skill_registry_server.host.local import hosted_keys
from skill_registry_server.host.worker.docstrings import Docstring, parse


def test_a_decorated_function_stays_an_ordinary_one():
    assert skill(abs_of := lambda number: abs(number)) is abs_of
    assert skill(version="1.0.0")(lambda number: -number)(2) == -2


def test_the_manifest_follows_the_signature_and_docstring(write):
    folder = write(
        "orders.py",
        '''
        from __future__ import annotations
        from datetime import date
        from typing import Annotated, Literal, TypedDict
        from skill_registry import skill

        class Page(TypedDict):
            total: int

        class Booking(TypedDict):
            seats: int

        @skill(permission_level="read")
        def listOrders(since: date, json: Annotated[bool, "Raw form."] = False,
                       state: Literal["open", "paid"] = "open", context: dict | None = None) -> Page:
            """Lists orders.

            Args:
                since: The first day.
            """

        class Desk:
            @skill(id="book_seats")
            def book(self, request: Booking) -> None:
                """Books seats."""
        ''',
    )
    listing, booking = describe(folder)
    assert listing == {
        "id": "list_orders",
        "description": "Lists orders.",
        "permission_level": "read",
        "entry": {"script": "orders.py", "method": "listOrders"},
        "parameters": {
            "type": "object",
            "properties": {
                "since": {"type": "string", "format": "date", "description": "The first day."},
                "json": {"type": "boolean", "default": False, "description": "Raw form."},
                "state": {"type": "string", "enum": ["open", "paid"], "default": "open"},
            },
            "required": ["since"],
            "additionalProperties": False,
        },
        "output": {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]},
    }
    assert list(listing["parameters"]["properties"]) == ["since", "json", "state"]
    assert (booking["id"], booking["entry"]["method"]) == ("book_seats", "Desk.book")
    assert booking["parameters"]["properties"] == {"seats": {"type": "integer"}}


@pytest.mark.parametrize(
    "sections",
    [
        "Args:\n    day (str): The day:\n        any one.\n\nReturns:\n    x: Something.",
        "Parameters\n----------\nday : str\n    The day:\n    any one.\n\nReturns\n-------\nstr",
        ":param str day: The day:\n    any one.\n:returns: Something.",
        "参数：\n    day：The day: any one.\n返回：结果",
    ],
)
def test_each_docstring_style_reads_the_same(sections):
    assert parse(f"Finds it.\n\nQuickly.\n\n{sections}") == Docstring(
        "Finds it.\n\nQuickly.", {"day": "The day: any one."}
    )


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("@skill\ndef find(): pass", "write a docstring"),
        ("@skill(id='a' + 'b')\ndef find(): pass", "plain string"),
        ("@skill\ndef find(): pass\n@skill(id='find')\ndef seek(): pass", "are both `find`"),
        ("import absent_package\n@skill\ndef find(): pass", "absent_package"),
        ("@skill\ndef find(:", "not valid Python"),
    ],
)
def test_a_function_that_gives_no_manifest_says_why(write, source, reason):
    with pytest.raises(BundleError, match=reason):
        describe(write("run.py", "from skill_registry import skill\n" + textwrap.dedent(source)))


def test_a_host_learns_a_folders_skills_without_running_it(write, tmp_path):
    mark = tmp_path / "ran"
    write(
        "run.py",
        f"import skill_registry\nopen({str(mark)!r}, 'w')\n@skill_registry.skill\ndef find_it(): pass",
    )
    folder = write(
        "digest/SKILL.yaml", "{name: make-digest, description: x, entry: {script: a.py, method: b}}"
    )
    assert hosted_keys(folder) == {"find_it", "make_digest"}
    assert not mark.exists()
