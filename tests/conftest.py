"""One test process serves one backend, named by DDE_BACKEND (numpy when unset).

A test that uses the ``backend`` or ``bkd`` fixture runs in every backend's process. Any other
test runs once, in NumPy's. ``tests/run.py`` starts them all.
"""

import os

import pytest

from support import BACKEND, Sandbox

os.environ["DDE_BACKEND"] = BACKEND
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")


def pytest_collection_modifyitems(config, items):
    def belongs(item):
        if item.get_closest_marker("horovod") and not os.environ.get("TEST_HOROVOD"):
            return False
        only = item.get_closest_marker("backends")
        if only:
            return BACKEND in only.args
        return BACKEND == "numpy" or "backend" in item.fixturenames

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)


def pytest_configure(config):
    config.addinivalue_line("markers", "backends(*names): run on these backends only")


@pytest.fixture(scope="session")
def backend():
    """The name of this process's backend. It loads nothing."""
    return BACKEND


@pytest.fixture(scope="session")
def bkd(backend):
    """``sciconfig.backend``, loaded."""
    import sciconfig

    sciconfig.configure()
    return sciconfig.backend


@pytest.fixture
def sandbox(tmp_path):
    """Runs fresh processes with an empty home, an empty working folder and a clean environment."""
    return Sandbox(tmp_path)
