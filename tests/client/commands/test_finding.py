import subprocess
import sys

import typer
from typer.core import TyperGroup
from typer.testing import CliRunner

from skill_registry import cli


def test_every_command_has_a_name_of_its_own_and_help():
    root = typer.main.get_command(cli.app)
    names = root.list_commands(None)
    assert {"serve", "register", "invoke"} <= set(names)
    assert len(names) == len(set(names))
    found = [root.get_command(None, name) for name in names]
    found += [child for each in found if isinstance(each, TyperGroup) for child in each.commands.values()]
    assert [each.name for each in found if not each.help] == []


def test_a_mistyped_command_gets_the_nearest_name():
    result = CliRunner().invoke(cli.app, ["pubish"])
    assert result.exit_code == 2
    assert "Did you mean 'publish'?" in result.stderr


def test_a_client_command_loads_nothing_of_the_server(tmp_path):
    program = (
        "import sys; from skill_registry.cli import app; app(['init', 'a'], standalone_mode=False);"
        "print(sorted({'skill_registry_server', 'httpx', 'sqlalchemy'} & set(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.endswith("[]\n")
