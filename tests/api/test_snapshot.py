"""The API's operations as a file, so that a change to them shows in review."""

import os
from pathlib import Path

from skill_registry_server.api.application import rest_api

SNAPSHOT = Path(__file__).with_name("api_snapshot.txt")


def test_the_operations_are_those_of_the_snapshot():
    current = "".join(
        f"{method.upper():6} {path} {' '.join(sorted(operation['responses']))}\n"
        for path, operations in sorted(rest_api().openapi()["paths"].items())
        for method, operation in sorted(operations.items())
    )
    if os.environ.get("SKILL_REGISTRY_TEST_UPDATE"):
        SNAPSHOT.write_text(current)
    assert current == SNAPSHOT.read_text(), "if this is meant, run it again with SKILL_REGISTRY_TEST_UPDATE=1"
