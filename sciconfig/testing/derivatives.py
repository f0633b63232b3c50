"""Checks of ``grad``, ``jvp``, ``vjp`` and the derivatives at points."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig.testing.cases import ACTIVATIONS
from sciconfig.testing.tools import MODES, Checks, same, same_tree

_each_mode = pytest.mark.parametrize("mode", MODES)
_Layer = namedtuple("_Layer", "w b")

POINTS = np.array([[0.3, -0.8, 0.5], [1.1, 0.4, -0.6], [0.0, 0.7, 0.9], [-0.5, 0.2, 0.0]])


def _field(p: Any) -> Any:
    x, y, z = p[:, 0:1], p[:, 1:2], p[:, 2:3]
    return bkd.concat([bkd.sin(x) * y * y + z, x * bkd.exp(y * z)], 1)


def _field_derivatives() -> tuple[Any, Any]:
    x, y, z = POINTS.T
    sin, cos, e, o = np.sin(x), np.cos(x), np.exp(y * z), 0 * x
    first = [[cos * y * y, 2 * sin * y, o + 1], [e, x * z * e, x * y * e]]
    mixed = x * e * (1 + y * z)
    second = [
        [[-sin * y * y, 2 * cos * y, o], [2 * cos * y, 2 * sin, o], [o, o, o]],
        [[o, z * e, y * e], [z * e, x * z * z * e, mixed], [y * e, mixed, x * y * y * e]],
    ]
    return np.moveaxis(np.array(first), -1, 0), np.moveaxis(np.array(second), -1, 0)


class DerivativeChecks(Checks):
    @_each_mode
    def test_weight_gradient_of_a_laplacian_loss(self, mode: Any) -> None:
        """Some frameworks get this silently wrong when left to themselves."""
        x = np.array([[0.5, 0.2], [-0.4, -0.9], [0.8, 0.6]])

        def loss(w: Any, v: Any) -> Any:
            u = sc.laplacian(lambda x: bkd.silu(bkd.tanh(x @ w) @ v + 0.1), mode=mode)
            return bkd.reduce_mean(u(x) ** 2)

        weights = np.array([[0.9, -0.5], [0.3, -0.7]]), np.array([[0.6], [-0.8]])
        sc.check_derivatives(sc.jit(loss), *weights, order=1)

    @_each_mode
    @pytest.mark.parametrize("dims", [None, [2, 0], 1, (-2, -1)], ids=str)
    def test_derivatives_at_points(self, dims: Any, mode: Any) -> None:
        def derivatives(x: Any) -> Any:
            return [d(_field, dims, mode)(x) for d in (sc.jacobian, sc.hessian, sc.laplacian)]

        picked = np.arange(3) if dims is None else np.ravel(dims)
        first, second = _field_derivatives()
        second = second[:, :, picked][..., picked]
        wanted = [first[..., picked], second, np.trace(second, axis1=2, axis2=3)]
        same_tree((derivatives if dims is None else sc.jit(derivatives))(POINTS), wanted)

    @pytest.mark.parametrize("inner", MODES)
    @pytest.mark.parametrize("outer", MODES)
    def test_fourth_order_and_its_weight_gradient(self, outer: Any, inner: Any) -> None:
        x = POINTS[:, :2]

        def biharmonic(k: Any, x: Any) -> Any:
            def u(x: Any) -> Any:
                return bkd.sin(k * x[:, :1]) * bkd.cos(x[:, 1:]) + bkd.pow(x[:, :1], 2)

            values = sc.laplacian(sc.laplacian(u, mode=inner), mode=outer)(x)
            return bkd.reduce_sum(values), values

        (_, values), derivative = sc.jit(sc.value_and_grad(biharmonic, has_aux=True))(1.5, x)

        a, b, size = 1.5 * x[:, :1], np.cos(x[:, 1:]), 1.5**2 + 1
        same(values, size**2 * np.sin(a) * b)
        same(derivative, np.sum((6 * size * np.sin(a) + size**2 * x[:, :1] * np.cos(a)) * b))

    def test_fourth_derivative_of_each_smooth_op(self) -> None:
        shifts = {**dict.fromkeys(ACTIVATIONS, 0.0), "log": 2.5, "sqrt": 2.5, "lgamma": 2.5}

        def f(x: Any) -> Any:
            return sum(getattr(bkd, name)(x + shift) for name, shift in shifts.items())

        x = np.array([[-0.7]])
        sc.check_derivatives(sc.laplacian(f, mode="forward"), x)
        one_pass, nested = (sc.jit(sc.laplacian(f, mode=mode))(x) for mode in MODES)
        same(one_pass, bkd.to_numpy(nested))

    @_each_mode
    def test_results_with_more_axes_nest(self, mode: Any) -> None:
        twice = sc.jacobian(sc.jacobian(_field, mode=mode), mode=mode)
        same(sc.jit(twice)(POINTS), _field_derivatives()[1])

    @_each_mode
    def test_linear_functions_and_unused_inputs_give_zeros(self, mode: Any) -> None:
        x, w = bkd.as_real(POINTS), bkd.ones((3, 2))
        for f in (lambda x: x @ w + 1, lambda x: x[:, 1:], lambda x: np.ones((4, 2))):
            same(sc.laplacian(f, mode=mode)(x), np.zeros((4, 2)))
            same(sc.hessian(f, mode=mode)(x), np.zeros((4, 2, 3, 3)))
        same(sc.jacobian(lambda x: x, mode=mode)(x), np.tile(np.eye(3), (4, 1, 1)))
        same(sc.jacobian(lambda _: x, mode=mode)(x), np.zeros((4, 3, 3)))

        def loss(w: Any, unused: Any) -> Any:
            return bkd.reduce_sum(sc.laplacian(lambda x: x @ w, mode=mode)(x))

        same_tree(sc.grad(loss, (0, 1))(w, 1.0), (np.zeros((3, 2)), 0))
        same(sc.grad(lambda w: 1.0)(w), np.zeros((3, 2)))

    @_each_mode
    def test_no_points(self, mode: Any) -> None:
        def loss(w: Any, x: Any) -> Any:
            return bkd.reduce_sum(sc.laplacian(lambda x: bkd.tanh(x @ w), mode=mode)(x))

        found = sc.jit(sc.value_and_grad(loss))(np.ones((3, 1)), POINTS[:0])
        same_tree(found, (0, np.zeros((3, 1))))
        same(sc.hessian(_field, [0, 2], mode)(POINTS[:0]), np.zeros((0, 2, 2, 2)))

    def test_no_points_in_gradients_and_products(self) -> None:
        def derivatives(x: Any) -> Any:
            gradient = sc.grad(lambda x: bkd.reduce_sum(_field(x)))(x)
            y, pullback = sc.vjp(_field, x)
            return [gradient, pullback(y), sc.jvp(_field, x, x)[1], sc.jacobian(_field)(x)]

        wanted = [np.zeros((0, *rest)) for rest in ([3], [3], [2], [2, 3])]
        same_tree(sc.jit(derivatives)(POINTS[:0]), wanted)

    def test_inner_derivatives_are_not_confused_with_outer_ones(self) -> None:
        same(sc.grad(lambda x: x * sc.grad(lambda y: x + y)(x))(2.0), 1)
        same(sc.grad(lambda x: sc.grad(lambda y: x * y * y)(x))(2.0), 8)
        same(sc.jvp(lambda x: x * sc.jvp(lambda y: x * y, x, 1.0)[1], 2.0, 1.0)[1], 4)
        same(sc.grad(lambda v: sc.jvp(bkd.square, 3.0, v)[1])(1.0), 6)
        x = bkd.as_real(2.0)
        same_tree(sc.grad(lambda a, b: a * b * b, (0, 1))(x, x), (4, 8))

    def test_trees_and_auxiliary_results(self) -> None:
        tree = {"z": _Layer(np.array([1.0, 2.0]), 3.0), "a": [(0.5,), None]}

        def f(scale: Any, tree: Any, power: int = 1) -> Any:
            value = scale * bkd.reduce_sum(tree["z"].w) ** power * tree["z"].b
            return value, {"twice": 2 * value, "label": "loss", "positive": value > 0}

        (value, aux), grads = sc.value_and_grad(f, 1, has_aux=True)(2.0, tree, power=2)
        same_tree((value, aux["twice"], aux["positive"]), (54, 108, True))
        assert aux["label"] == "loss"
        same_tree(grads, {"z": _Layer(np.array([36, 36]), 18), "a": [(0,), None]})
        through_aux = sc.grad(lambda s: sc.value_and_grad(f, 1, True)(s, tree)[0][1]["twice"])
        same(through_aux(2.0), 18)
        gradient, aux = sc.grad(f, has_aux=True)(2.0, tree)
        same_tree((gradient, aux["twice"]), (9, 36))

    def test_jvp_and_vjp(self) -> None:
        def f(p: Any) -> Any:
            square = p["x"] * p["x"]
            return [square * p["k"], p["k"], square, square]

        p, x = {"x": np.array([1.0, 2.0]), "k": 3.0}, np.array([1.0, 2.0])
        values, tangents = sc.jvp(f, p, {"k": 1.0, "x": [1.0, 0.0]})
        same_tree(values, [3 * x * x, 3, x * x, x * x])
        same_tree(tangents, [np.array([7, 4]), 1, np.array([2, 0]), np.array([2, 0])])
        again, pullback = sc.vjp(f, p)
        same_tree(again, sc.tree_map(bkd.to_numpy, values))
        for scale in (1.0, 2.0):
            found = pullback([scale * x, scale, 0 * x + scale, 0 * x + scale])
            same_tree(found, {"x": scale * (6 * x * x + 4 * x), "k": scale * 10})

    def test_wrong_shapes_are_explained(self) -> None:
        x = bkd.as_real(POINTS)
        for mode in MODES:
            for call, words in [
                (sc.laplacian(lambda x: x[:, 0], mode=mode), r"shape \[4\] for points of shape"),
                (sc.hessian(lambda x: x[:2], mode=mode), r"gave shape \[2, 3\]"),
                (sc.jacobian(lambda x: (x, x), mode=mode), r"maps points \(N, d\) to \(N, m\)"),
                (sc.jacobian(bkd.sin, 3, mode), r"dims = \[3\] is out of range for 3"),
                (sc.laplacian(bkd.sin, (2, -1), mode), "repeats"),
            ]:
                with pytest.raises(sc.InvalidValueError, match=words):
                    call(x)
        for attempt, words in [
            (lambda: sc.laplacian(bkd.sin)(x[0]), r"\(N, d\), but got shape \[3\]"),
            (lambda: sc.grad(bkd.sin)(x), r"needs a scalar, but sin gave shape \[4, 3\]"),
            (lambda: sc.grad(lambda x: (x, 1))(1.0), "has_aux=True"),
            (lambda: sc.value_and_grad(bkd.sin, has_aux=True)(1.0), r"Return \(value, aux\)"),
            (lambda: sc.grad(bkd.reduce_sum)(np.arange(3)), "int64"),
            (lambda: sc.grad(bkd.reduce_sum, 1)(x), "out of range for 1 positional"),
            (lambda: sc.jvp(bkd.sin, x, x[0]), r"tangent has shape \[3\]"),
            (lambda: sc.vjp(bkd.sin, x)[1](1.0), r"cotangent has shape \[\]"),
        ]:
            with pytest.raises(sc.InvalidValueError, match=words):
                attempt()  # type: ignore[no-untyped-call]
