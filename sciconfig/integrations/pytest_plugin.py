"""The pytest plugin, under the name to give to ``-p`` or ``pytest_plugins``."""

from __future__ import annotations

import pytest

import _sciconfig_pytest
from sciconfig._api.isolation import isolated as _isolated  # noqa: F401


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    if not pluginmanager.is_registered(_sciconfig_pytest):
        # Under the entry point's name while that is free, so that pytest does not load it as well.
        is_taken = pluginmanager.has_plugin("sciconfig") or pluginmanager.is_blocked("sciconfig")
        pluginmanager.register(_sciconfig_pytest, None if is_taken else "sciconfig")
