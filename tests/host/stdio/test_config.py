import json
from pathlib import Path
from urllib.parse import quote

import pytest

from skill_registry.errors import RegistryError
from skill_registry_server.host.stdio.config import from_command, from_file

CAT = {"command": "cat", "args": ["-u"]}


@pytest.fixture
def read(tmp_path):
    def read(document, name="mcp.json", encoding="utf-8", only=()):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_text(document if isinstance(document, str) else json.dumps(document), encoding=encoding)
        return {server.name: server for server in from_file(file, only, {})}

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "document",
    [
        {"mcpServers": {"猫": CAT}, "globalShortcut": ""},
        {"servers": {"猫": CAT | {"type": "stdio"}}, "inputs": []},
        {"editor.tabSize": 2, "mcp": {"inputs": [], "servers": {"猫": CAT}}},
        {"猫": CAT},
        {"mcpServers": {"猫": {"command": "cat -u", "env": None, "autoApprove": []}}},
        '// Mine\r\n{"servers": {/* one */ "猫": {"command": "cat", "args": ["-u",],},}}',
    ],
)
def test_each_clients_file_is_read(read, document, encoding):
    assert read(document, encoding=encoding)["猫"].command == ["cat", "-u"]


def test_placeholders_and_paths_are_resolved(read, tmp_path, monkeypatch):
    monkeypatch.setenv("API_KEY", "k$1")
    (tmp_path / "src").mkdir()
    (tmp_path / ".env").write_text("A=file\nB='b b'\n")
    entry = {
        "command": "cat",
        "args": ["${workspaceFolder}/x", "~/y", 80, "${NOT_SET:-z}", "$HOME; https://a//b"],
        "env": {"A": "${env:API_KEY}", "C": "${input:api-key}", "D": True, "E": None},
        "envFile": "${workspaceFolder}/.env",
        "cwd": "src",
    }
    server = read({"servers": {"mcp": entry}}, ".vscode/mcp.json")["mcp"]
    assert server.command == ["cat", f"{tmp_path}/x", f"{Path.home()}/y", "80", "z", "$HOME; https://a//b"]
    assert server.variables == {"A": "k$1", "B": "b b", "C": "k$1", "D": "true"}
    assert server.cwd == tmp_path / "src"


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        (CAT | {"disabled": True}, "It is disabled"),
        ({"type": "http", "url": "https://example.com/mcp"}, "import mcp URL"),
        ({"command": "no-such-program"}, "Cannot find the program 'no-such-program'"),
        ({"command": ""}, "Cannot find the program"),
        (CAT | {"args": "-u"}, "`$.args`"),
        (CAT | {"cwd": "gone"}, "gone does not exist"),
        (CAT | {"envFile": "gone.env"}, "gone.env"),
        (CAT | {"env": {"A": "${NOT_SET}"}}, "NOT_SET, which is not set"),
        (CAT | {"env": {"A": "${env:SKILL_REGISTRY_TOKEN}"}}, "the host's own"),
    ],
)
def test_an_entry_that_cannot_run_is_skipped_with_the_reason(read, capsys, entry, reason):
    assert list(read({"mcpServers": {"bad": entry, "good": CAT}})) == ["good"]
    printed = capsys.readouterr().err
    assert "Skipped bad" in printed and reason in printed


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        ("{\n\n oops", "not valid JSON: line 3"),
        ("", "not valid JSON"),
        ([], "no stdio server"),
        ({}, "no stdio"),
    ],
)
def test_a_file_with_nothing_to_serve_is_refused(read, document, reason):
    with pytest.raises(RegistryError, match=reason):
        read(document)


def test_a_callers_name_stays_one_word(read):
    server = read({"a": {"command": "cat", "args": ["${caller}"], "env": {"FILE": "/m/${caller}.json"}}})["a"]
    filled = server.for_caller("../a b")
    assert (filled.command[1], filled.variables["FILE"]) == ("%2E%2E%2Fa%20b", "/m/%2E%2E%2Fa%20b.json")


def test_any_callers_name_fits_in_a_file_name(read):
    server = read({"a": {"command": "cat", "args": ["${caller}"]}})["a"]
    short, *long = (
        server.for_caller(quote(name)).command[1] for name in ("é", "猫" * 128, "猫" * 127 + "狗")
    )
    assert short == "%C3%A9"
    assert long[0] != long[1] and len(long[0]) < 200


def test_servers_can_be_chosen(read):
    assert list(read({"a": CAT, "b": CAT}, only=["b"])) == ["b"]
    with pytest.raises(RegistryError, match=r"no server c\. It has: a, b"):
        read({"a": CAT, "b": CAT}, only=["c"])


def test_a_command_may_be_one_word_or_several():
    assert (
        from_command(["cat 'a b'"], {}).command == from_command(["cat", "a b"], {}).command == ["cat", "a b"]
    )
