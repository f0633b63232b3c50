"""Checks of ``sciconfig.xp``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig import xp
from sciconfig.testing.cases import STANDARD_CASES, Case
from sciconfig.testing.orders import check_orders, is_smooth, results
from sciconfig.testing.tools import Checks, dtype, same

_BEYOND_PRIMITIVES = tuple(
    "decompositions linear_systems determinants least_squares matrix_functions norms fft".split()
)
_SINGLE = {"float64": "float32", "complex128": "complex64"}


def _is_composed(case: Case) -> bool:
    """Whether it stands on the primitives that every backend has."""
    arrays = [*case.operands, *results(case.reference(*case.operands))]
    return not any(map(np.iscomplexobj, arrays)) and not case.module.endswith(_BEYOND_PRIMITIVES)


def _each(cases: Sequence[Case]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


class _CaseChecks(Checks):
    #: The modes of the derivatives to check, from the first on: "rf" is forward over reverse.
    chains: Sequence[str] = ("rr", "f")

    def check(self, case: Case) -> None:
        """The value in both precisions, from tensors and from arrays, and the derivatives."""
        wanted = [np.asarray(y) for y in results(case.reference(*case.operands))]
        singles = [x.astype(_SINGLE[x.dtype.name]) for x in case.operands]

        def every(doubles: Any, singles: Any) -> Any:
            return [results(case.op(*xs)) for xs in (doubles, singles, case.operands)]

        doubles, singles, from_arrays = sc.jit(every)(list(case.operands), singles)
        assert len(doubles) == len(wanted)
        for double, single, from_array, y in zip(doubles, singles, from_arrays, wanted):
            same(double, y, 1e-12)
            same(single, y, 3e-5)
            same(from_array, y, 1e-12)
            assert dtype(double) == y.dtype.name
            if case.operands and "astype" not in case.name:
                assert dtype(single) == _SINGLE.get(y.dtype.name, y.dtype.name)
        if is_smooth(case):
            check_orders(case, self.chains, compiled=True)


class ComposedChecks(_CaseChecks):
    """The part of ``xp`` that holds on every backend, since it can be composed."""

    @_each([case for case in STANDARD_CASES if _is_composed(case)])
    def test_composed(self, case: Case) -> None:
        self.check(case)

    def test_indices_may_be_traced(self) -> None:
        h, senders, targets = (
            np.arange(8.0).reshape(4, 2),
            np.array([0, 3, -1]),
            np.array([2, 0, 2]),
        )
        gathered = sc.jit(lambda h, s, t: xp.segment_sum(xp.take(h, s, axis=0), t, 3))
        same(gathered(h, senders, targets), [[6, 7], [0, 0], [6, 8]])
        same(gathered(h, targets, targets // 2), [[0, 1], [8, 10], [0, 0]])
        same(sc.jit(xp.scatter)(h[:, 0], senders, np.array([9.0, 8, 7])), [9, 2, 4, 7])

    def test_an_index_out_of_range_raises_or_marks(self) -> None:
        x, nan = np.array([1.0, 2.0, 3.0]), np.nan
        calls: list[tuple[Any, Any]] = [
            (xp.take, [3, nan, 1]),
            (xp.take_along_axis, [3, nan, 1]),
            (lambda x, i: xp.scatter(x, i, 0.0), [nan] * 3),
            (lambda x, i: xp.scatter_add(x, i, x), [nan] * 3),
            (lambda x, i: xp.segment_sum(x, i, 3), [nan] * 3),
        ]
        for op, wanted in calls:
            for bad in (3, -4):
                for indices in ([2, bad, 0], xp.asarray([2, bad, 0])):
                    with pytest.raises(sc.InvalidValueError, match=f"index {bad} of .* length 3"):
                        op(x, indices)
                same(sc.jit(op)(x, np.array([2, bad, 0])), wanted)
        same(sc.jit(xp.take)(np.array([5, 6], "int8"), np.array([1, 2])), [6, -128])
        with pytest.raises(IndexError, match="Use 0 to 2"):
            xp.segment_sum(x, [0, -1, 1], 3)

    def test_a_shape_that_depends_on_values_is_refused_inside_jit(self) -> None:
        x = np.array([2, 0, 2])
        for op in (xp.nonzero, xp.unique_values, xp.unique_all, lambda x: xp.repeat(x, x)):
            op(x)
            with pytest.raises(sc.InvalidValueError, match="depends on values"):
                sc.jit(op)(x)
        same(sc.grad(lambda x: xp.sum(xp.unique_values(x)))(x * 1.0), [1, 1, 0])

    def test_a_complex_gradient_is_right_or_refused(self) -> None:
        derivative, z = sc.grad(lambda z: xp.sum(xp.square(xp.abs(z)))), np.array([1 - 2j])
        if "complex128" in xp.__array_namespace_info__().dtypes():
            same(derivative(z), 2 * z)
        else:
            with pytest.raises(sc.UnsupportedError, match="by complex128"):
                derivative(z)

    def test_the_extreme_of_nothing_is_refused(self) -> None:
        x = np.zeros((2, 0))
        for op in (xp.max, xp.min, xp.argmax, xp.argmin, bkd.max, bkd.reduce_min):
            for call in (op, sc.jit(op)):
                with pytest.raises(sc.InvalidValueError, match="nothing to choose"):
                    call(xp.asarray(x))
        same(xp.max(x, axis=0), np.zeros(0))

    def test_integers_are_not_divided_by_zero(self) -> None:
        x, y = np.array([7, -(2**31), 1], "int32"), np.array([-2, -1, 0], "int32")
        for op, wanted in ((xp.floor_divide, [-4, -(2**31)]), (xp.remainder, [-1, 0])):
            with pytest.raises(sc.InvalidValueError, match="by zero"):
                op(x, y)
            same(sc.jit(op)(x, y), [*wanted, -(2**31)], 0)


class StandardChecks(_CaseChecks):
    """The rest of ``xp``, which needs complex tensors and ``under_rule``."""

    @_each([case for case in STANDARD_CASES if not _is_composed(case)])
    def test_standard(self, case: Case) -> None:
        self.check(case)

    def test_a_bad_matrix_raises_or_marks(self) -> None:
        good, nans = np.diag([4.0, 1.0]), np.full((2, 2), np.nan)
        for op, bad, words in [
            (xp.linalg.inv, [[1.0, 0], [2, 0]], "singular"),
            (lambda a: xp.linalg.solve(a, good), [[1.0, 2], [2, 4]], "singular"),
            (lambda a: xp.linalg.solve_triangular(a, good), [[1.0, 2], [0, 0]], "singular"),
            (xp.linalg.cholesky, [[1.0, 2], [2, 1]], "not positive definite"),
        ]:
            both = np.array([good, bad])
            with pytest.raises(sc.InvalidValueError, match=words):
                op(both)
            same(sc.jit(op)(both), [bkd.to_numpy(op(good)), nans])

    def test_a_matrix_with_nan_gives_nan(self) -> None:
        x, la = np.array([[[4.0, 1], [1, 3]], [[1, np.nan], [np.nan, 1]]]), xp.linalg
        for op in (la.inv, la.cholesky, la.eigh, la.eigvalsh, la.qr, la.svd, la.slogdet, la.pinv):
            for y in map(bkd.to_numpy, results(op(x))):
                assert np.isfinite(y[0]).all() and np.isnan(y[1]).all(), op

    def test_whole_powers_at_zero(self) -> None:
        def orders(x: Any, exponents: Any) -> Any:
            def total(x: Any) -> Any:
                return xp.sum(xp.pow(x, exponents) + bkd.pow(x, np.arange(4)))

            second = sc.grad(sc.grad(total))
            return xp.stack([second(x), sc.grad(second)(x), sc.grad(sc.grad(second))(x)])

        for x in (0.0, 1e-200):
            same(sc.jit(orders)(x, np.arange(4)), [4, 12, 0])
        powers = sc.laplacian(lambda x: bkd.pow(x, np.arange(4)))
        same(powers([[0.0]]), [[0, 0, 2, 0]])
        same(sc.grad(sc.grad(xp.pow), 1)(2.0, 0.0), 0.5)

    def test_complex_numbers(self) -> None:
        z, v = np.array([0.3 - 0.4j, 1.1 + 0.2j]), np.array([1 + 2j, -0.5j])

        def cube(z: Any) -> Any:
            return z * z * z

        def wave(x: Any) -> Any:
            return bkd.exp(bkd.cast(x, "complex128") * bkd.as_tensor(2j, "complex128"))

        same(sc.jvp(cube, z, v)[1], 3 * z * z * v)
        same(sc.vjp(cube, z)[1](v), np.conj(3 * z * z) * v)
        same(sc.jit(sc.grad(lambda z: bkd.reduce_sum(abs(z) ** 2)))(z), 2 * z)
        same(sc.jvp(wave, 0.3, 1.0)[1], 2j * np.exp(0.6j))
        same(sc.vjp(wave, 0.3)[1](1 + 2j), np.real((1 - 2j) * 2j * np.exp(0.6j)))
        same(sc.grad(wave)(0.3), 2j * np.exp(0.6j))
        same(sc.grad(sc.grad(wave))(0.3), -4 * np.exp(0.6j))
        sc.check_derivatives(lambda z, x: cube(z) * wave(x), z, 0.3)
        with pytest.raises(sc.InvalidValueError, match="needs a real value"):
            sc.grad(cube)(z[0])
        with pytest.raises(sc.InvalidValueError, match="tangent is complex"):
            sc.jvp(wave, 0.3, 1j)

    def test_a_cast_to_complex_keeps_the_imaginary_part(self) -> None:
        def wave(x: Any) -> Any:
            return bkd.exp(2j * bkd.cast(x, "complex128"))

        for mode in ("reverse", "forward"):
            same(sc.jacobian(wave, mode=mode)([[0.0]]), [[[2j]]])
            same(sc.laplacian(wave, mode=mode)([[0.3]]), [[-4 * np.exp(0.6j)]])
