import pytest
import structlog

from tests.support.command_line import Shell


@pytest.fixture
def run(world):
    # The server is in this process, and its log lines would mix with the command's output.
    with structlog.testing.capture_logs():
        yield Shell(world)
