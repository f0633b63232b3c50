import pytest
from support import BACKEND

import sciconfig as sc


def pytest_configure(config):
    config.addinivalue_line("markers", "exhaustive_except(*names): exhaustive on other backends")


def pytest_itemcollected(item):
    # Tracing a solver's derivatives takes seconds.
    if any(BACKEND not in marker.args for marker in item.iter_markers("exhaustive_except")):
        item.add_marker(pytest.mark.exhaustive)


@pytest.fixture
def float64(bkd):
    with sc.override(default_float="float64"):
        yield
