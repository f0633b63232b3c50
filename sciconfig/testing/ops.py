"""Checks of each op's values, shapes, dtypes and derivatives."""

from __future__ import annotations

from typing import Any

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig.testing.cases import ACTIVATIONS, CASES, SPECTRAL, Case
from sciconfig.testing.tools import Checks, dtype, finite_difference, gradient, same

_ALL = [*CASES, *SPECTRAL]


def _total(op: Any) -> Any:
    return lambda x: bkd.reduce_sum(op(x))


class OpChecks(Checks):
    @pytest.mark.parametrize("case", _ALL, ids=lambda case: case.name)
    def test_op(self, case: Case) -> None:
        """The value in both float types, from tensors and from arrays."""
        wanted = case.reference(*case.operands)
        for name, tolerance in (("float64", 1e-13), ("float32", 1e-5)):
            with sc.override(default_float=name):
                found = case.op(*map(bkd.as_real, case.operands))
                assert bkd.is_tensor(found)
                assert dtype(found) == name
                same(found, wanted, tolerance)
        same(case.op(*case.operands), wanted)

    @pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
    def test_op_derivatives(self, case: Case) -> None:
        """The gradient, the tangent, and the second derivative in two ways."""
        rng = np.random.default_rng(0)
        weights = rng.normal(size=np.shape(case.reference(*case.operands)))
        xs = list(case.operands)
        vs = [rng.uniform(-1, 1, x.shape) for x in xs]

        def scalar(xs: Any) -> Any:
            # The sine makes the cotangent vary, so that a linear op's rule is differentiated too.
            return bkd.reduce_sum(bkd.sin(case.op(*xs) * 0.3) * bkd.as_real(weights))

        def derivatives(xs: Any, vs: Any) -> Any:
            along, second = sc.value_and_grad(lambda xs: sc.jvp(scalar, xs, vs)[1])(xs)
            return along, second, *sc.jvp(sc.grad(scalar), xs, vs)

        def reference(xs: Any) -> Any:
            return np.sum(np.sin(case.reference(*xs) * 0.3) * weights)

        def first(t: float, i: int) -> Any:
            moved = [x + t * v for x, v in zip(xs, vs)]
            return gradient(lambda x: reference([*moved[:i], x, *moved[i + 1 :]]), moved[i])

        along, over_forward, grads, over_reverse = sc.jit(derivatives)(xs, vs)
        same(along, sum(np.sum(first(0, i) * v) for i, v in enumerate(vs)), 1e-7)
        for i in range(len(xs)):
            same(grads[i], first(0, i), 1e-7)
            second = finite_difference(lambda t: first(t, i))  # noqa: B023
            same(over_forward[i], second, 1e-6)
            same(over_reverse[i], second, 1e-6)

    def test_float32_derivatives_stay_float32(self) -> None:
        def everything(operands: Any) -> Any:
            return sum(bkd.reduce_sum(case.op(*xs)) for case, xs in zip(_ALL, operands))

        with sc.override(default_float="float32"):
            operands = [[x.astype("float32") for x in case.operands] for case in _ALL]
            single = sc.jit(sc.grad(everything))(operands)
        for case, grads in zip(_ALL, single):
            assert {dtype(g) for g in grads} == {"float32"}, case.name
            x, *rest = case.operands
            wanted = gradient(lambda x: np.sum(case.reference(x, *rest)), x)  # noqa: B023
            same(grads[0], wanted, 1e-4)

    def test_derivatives_at_kinks(self) -> None:
        """Biases start at zero, so these decide whether backends train alike."""
        x = bkd.zeros(2)
        for op, wanted in [
            (bkd.abs, 0),
            (bkd.relu, 0),
            (bkd.elu, 1),
            (bkd.selu, 1.7580993408473766),
            (bkd.softplus, 0.5),
            (bkd.norm, 0),
            (lambda x: bkd.norm(x, 3), 0),
            (lambda x: bkd.maximum(x, 0), 0.5),
            (lambda x: bkd.minimum(0, x), 0.5),
            (lambda x: bkd.clip(x, 0, 1), 1),
            (bkd.reduce_max, 0.5),
            (bkd.reduce_min, 0.5),
        ]:
            same(sc.grad(_total(op))(x), [wanted] * 2)
        for op, wanted in [(bkd.softplus, 0.25), (bkd.silu, 0.5), (bkd.gelu, np.sqrt(2 / np.pi))]:
            same(sc.grad(_total(sc.grad(_total(op))))(x), [wanted] * 2)

    def test_activations_far_from_zero(self) -> None:
        x = np.array([-800.0, -50.0, -25.0, 25.0, 50.0, 800.0])
        for name in ("tanh", "erf", "sigmoid", "softplus", "silu", "gelu", "elu", "selu"):
            op, reference = getattr(bkd, name), ACTIVATIONS[name]
            first = sc.grad(_total(op))
            all_three = sc.jit(lambda x: (op(x), first(x), sc.grad(_total(first))(x)))  # noqa: B023
            value, first_found, second_found = all_three(x)
            same(value, reference(x))
            same(first_found, finite_difference(lambda t: reference(x + t)), 1e-8)  # noqa: B023
            same(second_found, 0 * x, 1e-8)

    def test_special_values(self) -> None:
        x = np.array([np.nan, np.inf, -np.inf, 1.0])
        same(bkd.maximum(x, 0.5), np.maximum(x, 0.5))
        same(bkd.minimum(x, x), x)
        same(bkd.clip(x, -2, 2), np.clip(x, -2, 2))
        same(bkd.clip(x, max=0.5), np.clip(x, None, 0.5))
        same(bkd.pow([-2.0, 0.0], 0), [1, 1])
        same(bkd.pow([-2.0, 3.0], [3.0, -1.0]), [-8, 1 / 3])
        same(bkd.norm([0.0, 2.0, -3.0], 0), 2)
        same(bkd.norm([0.0, 0.0]), 0)
        same(bkd.norm([np.nan, 1.0]), np.nan)

    def test_reduction_keywords(self) -> None:
        x = np.arange(1.0, 7).reshape(2, 3)
        for name in ("mean", "sum", "prod", "min", "max"):
            op, reference = getattr(bkd, name), getattr(np, name)
            same(op(input_tensor=x, dim=0, keepdims=True), reference(x, 0, keepdims=True))
            same(op(x, [1], True), reference(x, 1, keepdims=True))
            same(op(x, None, True), reference(x, keepdims=True))
            same(op(x, ()), x)
            same(op(2.5), 2.5)
        same(bkd.cumsum(x, dim=0), np.cumsum(x, 0))
        same(bkd.reduce_sum(x[:0]), 0)
        same(bkd.prod(x[:0], 0), [1, 1, 1])

    def test_integers_and_booleans(self) -> None:
        n = bkd.as_tensor([1, 2, 4])
        for found, wanted in [
            (bkd.reduce_sum(n), 7),
            (bkd.reduce_sum(n > 1), 2),
            (bkd.reduce_prod(n), 8),
            (bkd.cumsum(n), [1, 3, 7]),
            (bkd.maximum(n, 2), [2, 2, 4]),
            (bkd.minimum(n, 2), [1, 2, 2]),
            (bkd.pow(n, 2), [1, 4, 16]),
            (bkd.abs(-n), [1, 2, 4]),
            (bkd.relu(n - 2), [0, 0, 2]),
            (bkd.where(n > 1, n, 0), [0, 2, 4]),
        ]:
            assert dtype(found) == "int64"
            same(found, wanted)
        for found, wanted in [
            (bkd.reduce_mean(n), 7 / 3),
            (bkd.reduce_mean(n > 1), 2 / 3),
            (bkd.maximum(n, 1.5), [1.5, 2, 4]),
            (bkd.pow(n, -1), [1, 0.5, 0.25]),
            (bkd.sqrt(n), np.sqrt([1, 2, 4])),
            *((getattr(bkd, name)(n), f(np.array([1.0, 2, 4]))) for name, f in _FLOAT_ONLY.items()),
        ]:
            assert dtype(found) == "float64"
            same(found, wanted)

    def test_sparse(self) -> None:
        matrix = bkd.sparse_tensor([(1, 0), (0, 1), (1, 0)], [1.0, 2.0, 0.1], (2, 2))
        dense = np.array([[0, 2], [1.1, 0]])
        same(matrix, dense)
        same(bkd.sparse_dense_matmul(matrix, [1.0, 3.0]), dense @ [1, 3])
        same(bkd.sparse_dense_matmul(matrix, matrix), dense @ dense)
        same(bkd.sparse_dense_matmul(bkd.sparse_tensor([], [], (3, 2)), dense), np.zeros((3, 2)))
        same(sc.grad(_total(lambda y: bkd.sparse_dense_matmul(matrix, y)))([1.0, 1.0])[0], 1.1)

    def test_bad_arguments_are_named(self) -> None:
        x = bkd.ones((2, 3))
        for call, words in [
            (lambda: bkd.sum(x, 2), "axis = 2 is out of range for rank 2"),
            (lambda: bkd.prod(x, -3), "axis = -3 is out of range"),
            (lambda: bkd.max(x, (0, -2)), "twice"),
            (lambda: bkd.mean(x, 0, axis=1), "both dim and axis"),
            (lambda: bkd.mean(x, 0.5), "0.5 is not an int"),  # type: ignore[arg-type]
            (lambda: bkd.concat([], 0), "no tensors"),
            (lambda: bkd.stack([x], 3), "out of range for rank 3"),
            (lambda: bkd.squeeze(x, 0), "length one"),
            (lambda: bkd.transpose(x, [0]), "no permutation"),
            (lambda: bkd.roll(x, (1, 2, 3), (0, 1)), "does not match"),
            (lambda: bkd.matmul(x, x), r"\[2, 3\] and \[2, 3\]"),
            (lambda: bkd.solve(x, x), r"solve cannot take shapes \[2, 3\]"),
            (lambda: bkd.norm(x, "frobenius"), "Choices: 'fro'"),
            (lambda: bkd.norm(x, "fro", 0), "no vector norm"),
            (lambda: bkd.sparse_tensor([(0, 5)], [1.0], (2, 2)), r"\[0, 5\] lies outside"),
            (lambda: bkd.sparse_tensor([(0, 1)], [1.0, 2.0], (2, 2)), "do not fit"),
            (lambda: bkd.sparse_dense_matmul(x, x), "Pass a sparse_tensor"),
            (lambda: bkd.l2_regularization(-1), "l2 = -1"),
            (lambda: bkd.sin("one"), "'one' cannot be made a tensor"),
            (lambda: bkd.as_tensor([[1.0], [1.0, 2.0]]), "equal in length"),
            (lambda: bkd.cast(x, "flaot32"), "'flaot32' is not a numeric type"),
            (lambda: bkd.Variable(1, "int32"), "cannot be trained"),
        ]:
            with pytest.raises(sc.InvalidValueError, match=words):
                call()  # type: ignore[no-untyped-call]


_FLOAT_ONLY = {name: f for name, f in ACTIVATIONS.items() if name != "square"}
