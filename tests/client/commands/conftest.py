import json
import shlex

import pytest
import structlog
from typer.testing import CliRunner

from skill_registry.cli import app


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


@pytest.fixture
def run(world):
    # The server is in this process, and its log lines would mix with the command's output.
    with structlog.testing.capture_logs():
        yield Shell(world)
