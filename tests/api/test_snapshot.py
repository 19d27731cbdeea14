"""The whole OpenAPI document as a file, so that a change to the API shows in review."""

import os
from pathlib import Path

import yaml

from skill_registry_server.api.application import rest_api

SNAPSHOT = Path(__file__).with_name("openapi.yaml")


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def test_the_document_matches_its_snapshot():
    # Sorted keys and unwrapped lines keep each diff as small as its change.
    current = yaml.dump(rest_api().openapi(), Dumper=Dumper, allow_unicode=True, width=10_000)
    if os.environ.get("SKILL_REGISTRY_TEST_UPDATE"):
        SNAPSHOT.write_text(current, encoding="utf-8")
    is_same = current == SNAPSHOT.read_text(encoding="utf-8")
    assert is_same, "run it again with SKILL_REGISTRY_TEST_UPDATE=1, and review the diff"
