"""For a test that names a framework other than the one under test."""

import os

import pytest

from sciconfig._backends import registry


def require(*backends):
    """Some environments of scripts/test-versions lack a framework. In CI that is a failure."""
    missing = set(backends) - {spec.name for spec in registry.installed()}
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"not installed: {sorted(missing)}")
