import json

import pytest
import typer

from skill_registry import terminal
from skill_registry.inputs import read_object

LOUD = "[bold]a[/bold] \x1b[2J \x9b31m \u202e \ud800"


@pytest.fixture(autouse=True)
def options(monkeypatch):
    monkeypatch.setattr(terminal, "options", terminal.SharedOptions())
    return terminal.options


def test_other_peoples_text_stays_text(capsys):
    terminal.table([{"note": LOUD}], "note")
    terminal.fields({"note": LOUD})
    terminal.say(LOUD)
    terminal.warn(LOUD)
    assert "".join(capsys.readouterr()).count(r"[bold]a[/bold] \u001b[2J \u009b31m \u202e \ud800") == 4


def test_a_table_has_a_line_for_each_row_and_lines_up_wide_characters(capsys):
    rows = [{"id": "发票", "about": {"tags": ["a", "b\nc"]}}, {"id": "order", "about": None}]
    terminal.table(rows, "id", tags="about.tags")
    assert capsys.readouterr().out == "ID     TAGS\n发票   a, b c\norder  -\n"


def test_scripts_get_the_whole_value_and_nothing_else(options, capsys):
    options.json = True
    rows = [{"id": LOUD, "hidden": 10**30}]
    terminal.say("for people")
    terminal.table(rows, "id")
    printed = capsys.readouterr().out
    assert json.loads(printed) == rows
    assert printed.isascii()


def test_objects_are_read_from_pairs_json_and_files(tmp_path):
    saved = tmp_path / "arguments.json"
    saved.write_bytes('\ufeff{"city": "北京",\r\n"code": 1}'.encode())
    read = read_object([f"@{saved}", "code=007", "n:=3", "rule=a:=b", '{"ok": true}'])
    assert read == {"city": "北京", "code": "007", "n": 3, "rule": "a:=b", "ok": True}


@pytest.mark.parametrize("item", ["word", "[1]", "{broken", "n:=three", "n:=NaN", "n:=1e9999"])
def test_input_that_is_not_an_object_is_rejected(item):
    with pytest.raises(typer.BadParameter):
        read_object([item])
