"""For a test that names a framework other than the one under test."""

import os
from importlib.util import find_spec

import pytest


def require(*backends):
    """Some environments of scripts/test-versions lack a framework. In CI that is a failure."""
    for name in backends:
        package = "torch" if name == "pytorch" else name.split(".")[0]
        if find_spec(package) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{package} is not installed")
