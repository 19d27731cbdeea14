import os

import pytest


def missing(what):
    """Skips a test for want of a program. Under CI, nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
