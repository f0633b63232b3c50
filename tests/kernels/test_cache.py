"""Registering, building, keeping and dropping kernels."""

import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sciconfig as sc
from sciconfig.kernels import CacheInfo, accelerate, cache_info, clear, register

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("on")]


@accelerate()
def f(x):
    return "plain"


def constant(value):
    return lambda *shape: lambda x: value


def call(*sizes):
    return [f(np.zeros(size)) for size in sizes]


def test_the_least_recently_used_kernel_is_dropped_and_freed():
    alive = weakref.WeakValueDictionary()
    register("f", lambda shape: alive.setdefault(shape[0], lambda x: shape[0]))
    assert call(1, 2, 3, 1, 4) == [1, 2, 3, 1, 4]
    assert sorted(alive) == [1, 3, 4]
    assert cache_info("f") == cache_info("f") == CacheInfo(1, 4, 1, 0)
    with sc.override(kernel_cache_size=1):
        call(3)
    assert list(alive) == [3]
    assert cache_info("f") == CacheInfo(hits=2, misses=4, evictions=3, fallbacks=0)
    clear()
    assert not alive
    assert cache_info("f") == (0, 0, 0, 0)
    assert call(2) == [2]


def test_thrashing_warns_once_and_slow_change_does_not():
    register("f", constant("kernel"))
    for size in range(1, 15):
        call(*[size] * 20)
    with pytest.warns(sc.ConfigWarning, match="thrashing.* Raise kernel_cache_size") as caught:
        call(*[1, 2, 3, 4] * 10)
    assert len(caught) == 1


def test_registering_again_drops_the_kernels_and_replaces_the_factory():
    register("f", constant("jax"), backends="jax")
    assert call(1) == ["plain"]
    register("f", constant("first"))
    assert call(1) == ["first"]
    register("f", constant("second"))
    assert call(1) == ["second"]
    register("f", constant("numpy"), backends=("NP", "torch"))
    register("f", constant("paddle"), backends=["paddle"])
    assert call(1) == ["numpy"]
    register("f", constant("third"))
    assert call(1) == ["third"]
    assert cache_info("f") == CacheInfo(hits=0, misses=4, evictions=0, fallbacks=1)


def test_threads_build_once_and_lose_no_count():
    start, built = threading.Barrier(4), []

    def factory(shape):
        built.append(shape)
        threading.Event().wait(0.05)  # Long enough for the others to miss too.
        return lambda x: "kernel"

    def work(_):
        start.wait()
        return set(call(*[2] * 500))

    register("f", factory)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{"kernel"}] * 4
    assert built == [(2,)]
    assert cache_info("f") == (1999, 1, 0, 0)


@pytest.mark.parametrize(
    ("factory", "words"),
    [
        ("hpc_rll.rl_utils.gae:GAE", "imported from hpc_rll.rl_utils.gae:GAE .*No module named"),
        ("json:Missing", "cannot be imported .*Missing"),
        (lambda shape: 1 / 0, r"cannot be built \(ZeroDivisionError: division by zero\)"),
        (lambda shape: None, "its factory gave None"),
        (lambda shape: lambda a, b: 0, r"takes \(a, b\) cannot be called with \(x\)"),
    ],
)
def test_a_kernel_that_cannot_be_had_warns_once_with_the_cause(factory, words):
    register("f", factory)
    with pytest.warns(sc.ConfigWarning, match=words) as caught:
        assert call(1, 1, 2, 1) == ["plain"] * 4
    assert len(caught) == 1
    assert cache_info("f") == CacheInfo(hits=0, misses=2, evictions=0, fallbacks=4)


def test_a_failed_shape_leaves_the_others_their_kernels():
    register("f", lambda shape: {1: lambda x: "kernel"}[shape[0]])
    with pytest.warns(sc.ConfigWarning, match="KeyError"):
        assert call(1, 2, 3, 4, 5, 1) == ["kernel", *["plain"] * 4, "kernel"]
    assert cache_info("f") == (1, 5, 0, 4)


def test_a_failing_shape_fn_falls_back_and_a_failing_kernel_does_not():
    g = accelerate(lambda args, kwargs: args[0].reward)(f.__wrapped__)
    register("f", lambda shape: lambda x: 1 / 0)
    with pytest.warns(sc.ConfigWarning, match="no shape to be built from .*'reward'"):
        assert g(1) == "plain"
    with pytest.raises(ZeroDivisionError):
        call(1)


def test_a_string_is_imported_on_first_use(tmp_path, monkeypatch):
    (tmp_path / "late_kernels.py").write_text("class Box:\n  make = lambda shape: lambda x: shape")
    monkeypatch.syspath_prepend(tmp_path)
    register("f", "late_kernels:Box.make")
    assert "late_kernels" not in sys.modules
    assert call(2) == [(2,)]
    del sys.modules["late_kernels"]


def test_outside_packages_register_through_entry_points(sandbox):
    sandbox.write(
        "fast.py", "ANY, OWN, JAX = (lambda n=n: lambda: n for n in ('any', 'own', 'jax'))"
    )
    for package, points in [
        ("one", "a = fast:ANY\nb = fast:ANY\nb.numpy = fast:OWN\nc.jax = fast:JAX\nd = fast:ANY"),
        ("two", "e = gone:GAE\ng = fast:ANY"),
        ("three", "g = fast:OWN\nH.h.numpy = fast:OWN"),
    ]:
        sandbox.write(f"{package}-1.dist-info/METADATA", f"Name: {package}\nVersion: 1\n")
        sandbox.write(f"{package}-1.dist-info/entry_points.txt", f"[sciconfig.kernels]\n{points}")
    done = sandbox.python(
        """
        from sciconfig.kernels import accelerate, register

        register("d", "fast:JAX")
        for name in [*"abcdeg", "H.h"]:
            plain = lambda: "plain"
            plain.__name__ = name
            print(accelerate()(plain)())
        """,
        DDE_BACKEND="numpy",
        SCICONFIG_KERNELS="on",
    )
    assert done.stdout.split() == ["any", "own", "plain", "jax", "plain", "any", "own"]
    assert "cannot be imported from gone:GAE" in done.stderr
    assert "fast:ANY was chosen over fast:OWN" in done.stderr
