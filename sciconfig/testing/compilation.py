"""Checks of ``jit``."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig._transforms.active import has_compiler, is_traced
from sciconfig.errors import ConfigWarning
from sciconfig.testing.tools import MODES, Checks, Traces, dtype, same, same_tree


class JitChecks(Checks):
    def test_floats_and_arrays_are_traced(self) -> None:
        runs = Traces()

        @sc.jit
        def f(x: Any, rate: Any) -> Any:
            assert bkd.is_tensor(x) and bkd.is_tensor(rate)
            assert is_traced(x) == has_compiler()
            runs.note()
            return x * rate

        for i in range(10):
            same(f(np.full(2, i + 1.0), rate=0.1 * i), [0.1 * i * (i + 1)] * 2)
        same(f(bkd.ones(2), rate=bkd.as_real(2.0)), [2, 2])
        assert len(runs.notes) == (1 if has_compiler() else 11)
        assert not is_traced(f(bkd.ones(3), 1.0))

    def test_a_numpy_float_counts_as_a_python_float(self) -> None:
        scale = sc.jit(lambda x, rate: x * rate)
        with sc.override(default_float="float32"):
            same(scale(bkd.ones(2), np.exp(0.0)), [1, 1])
            same(sc.jit(lambda x: scale(x, np.exp(0.0)))(bkd.ones(2)), [1, 1])

    def test_ints_strings_and_static_arguments_key_the_cache(self) -> None:
        def f(x: Any, count: Any, op: str, scale: Any) -> Any:
            assert not bkd.is_tensor(scale)
            return getattr(bkd, op)(x[:count]) * (scale if scale > 1 else 1), repr((count, scale))

        jitted, x = sc.jit(f, static_argnums=3), np.array([1.0, 2.0, 3.0])
        for arguments, wanted in [
            ((2, "square", 2.0), [2, 8]),
            ((2, "square", 2), [2, 8]),
            ((1, "square", 0.5), [1]),
            ((2, "abs", 3.0), [3, 6]),
            ((2, "square", 2.0), [2, 8]),
        ]:
            value, text = jitted(x, *arguments)
            same(value, wanted)
            assert text == repr(arguments[::2])
        same(jitted(x, 1, scale=4.0, op="abs")[0], [4])

    def test_jit_keeps_trees(self) -> None:
        def f(tree: Any) -> Any:
            return OrderedDict(z=[row * tree["k"] for row in bkd.shape(tree["x"])], a=(None, 0.5))

        jitted = sc.jit(f)
        for shape in ((2,), (3, 4), (2,)):
            wanted = OrderedDict(z=[2 * n for n in shape], a=(None, 0.5))
            same_tree(jitted({"x": np.ones(shape), "k": 2.0}), wanted)
        assert sc.jit(lambda: None)() is None

    def test_jit_follows_the_settings(self) -> None:
        f = sc.jit(lambda k: bkd.as_real(0.1) * k)
        for name in ("float64", "float32", "float64"):
            with sc.override(default_float=name):
                assert dtype(f(1.0)) == name
                same(f(1.0), np.dtype(name).type(0.1), 0)
        runs = Traces()
        g = sc.jit(lambda: runs.note(sc.autodiff))
        for mode in MODES * 2:
            with sc.override(autodiff=mode):
                g()
        assert runs.notes == list(MODES) * (1 if has_compiler() else 2)

    def test_repeated_retracing_warns(self) -> None:
        f = sc.jit(lambda x, n: x + n)
        with pytest.warns(ConfigWarning, match="traces it again") as caught:
            found = [f(1.0, n) for n in range(10)]
        same_tree(found, list(range(1, 11)))
        assert [warning.category for warning in caught].count(ConfigWarning) == 1

    def test_jit_nests_with_itself_and_with_derivatives(self) -> None:
        cube = sc.jit(lambda x: x * x * x)
        same(cube(2.0), 8)
        same(sc.jit(lambda x: cube(x) + cube(2.0))(1.0), 9)
        same(sc.grad(cube)(2.0), 12)
        same(sc.grad(lambda w: sc.jit(lambda x: x * w * w)(3.0))(2.0), 12)
        for mode in MODES:
            same(sc.laplacian(cube, mode=mode)(np.array([[2.0]])), [[12]])

    def test_side_effects_inside_jit_are_refused(self) -> None:
        stream = sc.rng("conformance")
        for effect in (lambda: sc.set_default_float("float32"), stream.normal, sc.jax_key):
            with pytest.raises(sc.ConfigError, match="jit"):
                sc.jit(effect)()
        assert sc.default_float() == "float64"
        assert np.isfinite(stream.normal())

    def test_what_cannot_key_the_cache_is_named(self) -> None:
        with pytest.raises(sc.InvalidValueError, match=r"cannot key its cache .* on \{1\}"):
            sc.jit(lambda x: 1.0)({1})
        with pytest.raises(sc.InvalidValueError, match="Pass tensors as ordinary arguments"):
            sc.jit(lambda x: x, 0)(bkd.ones(2))
