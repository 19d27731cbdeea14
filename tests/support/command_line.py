"""The ways that tests run `skill-registry`: in this process, which is quick, or in one of its own."""

import json
import shlex
import subprocess
from unittest import mock

from typer.testing import CliRunner

from skill_registry.cli import app
from tests.support.servers import COMMAND, environment


class Shell:
    """Runs `skill-registry` against the world's server, as the admin unless told otherwise."""

    def __init__(self, world):
        self.world = world

    def __call__(self, line, by=None, exits=0, input=None):
        env = {"SKILL_REGISTRY_URL": self.world.url, "SKILL_REGISTRY_TOKEN": (by or self.world.admin).token}
        result = CliRunner().invoke(app, shlex.split(line), env=env, input=input, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    def json(self, line, **options):
        return json.loads(self(f"{line} --json", **options).stdout)


def command(world, *arguments, by=None):
    """The exit code, and the outcomes or the refusal."""
    shared = ["--url", world.url, "--token", (by or world.author).token, "--json"]
    # The server in this process logs to the same standard output.
    with mock.patch("skill_registry.terminal.print_json") as printed:
        result = CliRunner().invoke(app, [*shared, *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, printed.call_args.args[0]


def in_a_process(*arguments, **settings):
    """It sees these settings, and none from the environment of the tests."""
    return subprocess.run(
        [COMMAND, *map(str, arguments)], env=environment(**settings), capture_output=True, text=True
    )
