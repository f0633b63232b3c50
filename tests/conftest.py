"""One test process serves one backend, named by DDE_BACKEND (numpy when unset).

A test that uses the ``backend`` or ``bkd`` fixture runs in every backend's process. Any other
test runs once, in NumPy's. ``tests/run.py`` starts them all, and chooses a tier by the markers
``not_quick``, ``slow`` and ``mpich``.
"""

import os
import runpy
import sys

import pytest
import threadpoolctl
from support import BACKEND, ROOT, Sandbox

os.environ["DDE_BACKEND"] = BACKEND
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# What makes the child processes faster does the same for this one.
runpy.run_path(str(ROOT / "tests" / "sitecustomize.py"))

#: A test with one of these markers runs only if the variable is set.
OPT_IN = {"exhaustive": "TEST_EXHAUSTIVE", "horovod": "TEST_HOROVOD", "mpich": "TEST_MPICH_PYTHON"}


def pytest_itemcollected(item):
    for tier in ("slow", "exhaustive"):
        markers = [marker for marker in item.iter_markers(f"{tier}_on") if BACKEND in marker.args]
        if any(marker.kwargs.get("matching", "") in item.name for marker in markers):
            item.add_marker(tier)


def pytest_collection_modifyitems(config, items):
    switched_off = {marker for marker, name in OPT_IN.items() if not os.environ.get(name)}

    def belongs(item):
        if any(marker.name in switched_off for marker in item.iter_markers()):
            return False
        only = item.get_closest_marker("backends")
        if only:
            return BACKEND in only.args
        return BACKEND == "numpy" or "backend" in item.fixturenames

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)


def pytest_configure(config):
    config.addinivalue_line("markers", "backends(*names): run on these backends only")
    config.addinivalue_line("markers", "exhaustive_on(*names): exhaustive on these backends")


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


@pytest.fixture
def fresh(sandbox, monkeypatch):
    """A runtime as a new process on NumPy would have it, in the sandbox's folders.

    It costs no process, so it suits tests of sources and parsers that come by the hundred.
    """
    from sciconfig._hardware import launcher
    from sciconfig._runtime import seeding
    from sciconfig._runtime.state import Runtime, runtime
    from sciconfig._settings import environment, files
    from sciconfig._util import import_state, messages

    before, state = dict(os.environ), dict(vars(runtime))
    for name in before.keys() - sandbox.environ().keys():
        del os.environ[name]
    os.environ.update(HOME=str(sandbox.home), DDE_BACKEND="numpy")
    monkeypatch.chdir(sandbox.cwd)
    monkeypatch.setattr(environment, "_written", {})
    monkeypatch.setattr(messages, "_warned", set())
    monkeypatch.setattr(launcher, "_launch", launcher.Launch())
    monkeypatch.setattr(files, "found_files", {})
    monkeypatch.setattr(import_state, "folder", None)
    monkeypatch.setattr(seeding, "seed_state", seeding.SeedState(None))
    # Their seeds come from earlier tests, and not from this one.
    monkeypatch.setattr(seeding, "_ever_seeded", {"random", "numpy"})
    monkeypatch.setattr("sciconfig._backends.numpy.precision._name", "float32")
    # Hot paths hold on to the one look-up table, so it is emptied and not replaced.
    vars(runtime).update(vars(Runtime()), current=runtime.current)
    runtime.current.clear()
    with threadpoolctl.threadpool_limits():
        yield sandbox
    vars(runtime).update(state)
    runtime.current.clear()
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(autouse=True, scope="module")
def _new_graph():
    """TensorFlow 1 takes longer for each new run as its graph grows, so files share none."""
    yield
    if BACKEND == "tensorflow.compat.v1" and "tensorflow" in sys.modules:
        sys.modules["tensorflow"].compat.v1.reset_default_graph()
