import pytest
from support import BACKEND


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    """Variables by which the runs share what is slow to build: fonts, and JAX's compiled code."""
    return {
        "DDE_BACKEND": BACKEND,
        "MPLCONFIGDIR": tmp_path_factory.getbasetemp() / "matplotlib",
        "JAX_COMPILATION_CACHE_DIR": tmp_path_factory.getbasetemp() / "jax",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
        "JAX_DISABLE_MOST_OPTIMIZATIONS": 1,
    }
