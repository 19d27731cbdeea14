import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SKILL_REGISTRY_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public test data is absent; set SKILL_REGISTRY_TEST_DATA to its folder")
    return folder
