"""Checks of loops, branches, batching and rules given by hand."""

from __future__ import annotations

from typing import Any

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig._transforms.active import has_rules
from sciconfig.testing.tools import Checks, same, same_tree

X = np.array([[0.3, -0.8], [1.1, 0.4], [0.0, 0.7]])
W = np.array([0.9, -0.5])

pytestmark = pytest.mark.filterwarnings("ignore:scan ignores checkpoint")


def _root(a: Any) -> Any:
    """The root of u**3 + u = a."""
    from scipy.optimize import brentq

    return sc.callback(lambda a: brentq(lambda u: u**3 + u - a, -9, 9, xtol=1e-15), a, a)


def _newton(a: Any) -> Any:
    def step(u: Any) -> Any:
        return u - (u**3 + u - a) / (3 * u * u + 1)

    return sc.while_loop(lambda u: abs(u**3 + u - a) > 1e-14, step, a)


def _third(f: Any) -> Any:
    """The derivatives of a scalar function, through both modes, as one compiled function."""

    def second(x: Any) -> Any:
        return sc.jvp(sc.grad(f), x, 1.0)

    return sc.jit(lambda x: (*second(x), sc.grad(lambda x: second(x)[1])(x)))


class LoopChecks(Checks):
    @pytest.mark.parametrize("reverse", [False, True])
    def test_scan_over_trees(self, reverse: bool) -> None:
        def step(carry: Any, x: Any) -> Any:
            total = 2 * carry["total"] + x[0]
            return {"count": carry["count"] + 1, "total": total}, (total, x[1] > 0, None)

        def run(xs: Any) -> Any:
            return sc.scan(step, {"total": 0 * W, "count": 0}, xs, reverse=reverse)

        totals = np.array([X[0], 2 * X[0] + X[1], 4 * X[0] + 2 * X[1] + X[2]])
        if reverse:
            totals = np.array([4 * X[2] + 2 * X[1] + X[0], 2 * X[2] + X[1], X[2]])
        last = {"total": totals[0 if reverse else -1], "count": 3}
        for f in (run, sc.jit(run)):
            same_tree(f((X, X[:, 1])), (last, (totals, X[:, 1] > 0, None)))
        same_tree(run((X[:0], X[:0, 1])), ({"total": 0 * W, "count": 0}, (X[:0], X[:0, 0], None)))

    @pytest.mark.parametrize("checkpoint", [False, True])
    def test_scan_to_third_order(self, checkpoint: bool) -> None:
        def f(a: Any) -> Any:
            # The carry, the slices and the closure all depend on a: the outputs are a**3, a**5, ...
            xs = a * bkd.ones(3)
            last, ys = sc.scan(lambda u, x: (u * x * a,) * 2, a, xs, checkpoint=checkpoint)
            return last + bkd.reduce_sum(ys)

        exact = np.polynomial.Polynomial([0, 0, 0, 1, 0, 1, 0, 2])
        same_tree(_third(f)(0.7), tuple(exact.deriv(k)(0.7) for k in (1, 2, 3)))
        same(sc.grad(sc.grad(f))(0.7), exact.deriv(2)(0.7))

    @pytest.mark.parametrize("checkpoint", [False, True])
    def test_a_carry_that_is_handed_on_repeated_or_constant(self, checkpoint: bool) -> None:
        def f(a: Any) -> Any:
            def step(carry: Any, _: Any) -> Any:
                before, now, twin, kept, _ = carry
                after = kept * twin + a * before
                return (now, after, after, kept, a), (now, a)

            last, ys = sc.scan(step, (a, a, a, a, 1.0), length=4, checkpoint=checkpoint)
            return last[1] * last[4] + bkd.reduce_sum(ys[0] * ys[1])

        a = np.polynomial.Polynomial([0, 1])
        terms = [a, a]
        for _ in range(4):
            terms.append(a * (terms[-1] + terms[-2]))
        exact = a * sum(terms[1:])
        found = sc.jit(sc.value_and_grad(sc.grad(f)))(0.7)
        same_tree(found, (exact.deriv(1)(0.7), exact.deriv(2)(0.7)))

    def test_a_long_scan(self) -> None:
        def f(xs: Any) -> Any:
            return bkd.reduce_sum(sc.scan(lambda u, x: (u + x, u * x), 0.0, xs)[1])

        xs = np.arange(1100.0)
        same(sc.jit(sc.grad(f))(xs), xs.sum() - xs)

    def test_a_carry_that_changes_is_named(self) -> None:
        start = {"u": [1.0, W], "n": 0}
        for change, words in [
            (lambda c: {**c, "n": bkd.as_real(c["n"])}, r"carry\['n'\] is float64 .* but int64"),
            (lambda c: {**c, "u": c["u"][::-1]}, r"carry\['u'\]\[0\] is float64 of shape \[2\]"),
            (lambda c: {**c, "u": c["u"][0]}, r"carry\['u'\] is a leaf, where a list"),
        ]:
            with pytest.raises(sc.InvalidValueError, match=words):
                sc.jit(lambda: sc.scan(lambda c, _: (change(c), None), start, length=3))()  # type: ignore[no-untyped-call]  # noqa: B023
            with pytest.raises(sc.InvalidValueError, match=words):
                sc.jit(lambda: sc.while_loop(lambda c: c["n"] < 1, change, start))()  # noqa: B023

    def test_only_the_branch_taken_counts(self) -> None:
        def f(x: Any) -> Any:
            return sc.cond(x > 0, bkd.sqrt, lambda x: 3 * x, x)

        same(sc.grad(f)(-1.0), 3)
        derivatives = _third(f)
        same_tree(derivatives(-1.0), (3, 0, 0))
        same_tree(derivatives(1.0), (0.5, -0.25, 0.375))
        x = np.array([-1.0, 4.0])
        same(sc.jit(sc.vmap(sc.grad(f)))(x), [3, 0.25])
        same(sc.jit(sc.grad(lambda x: bkd.reduce_sum(sc.vmap(f)(x))))(x), [3, 0.25])

    def test_while_loop(self) -> None:
        for f in (_newton, sc.jit(_newton)):
            same(f(2.0), 1)
        same(sc.jit(sc.vmap(_newton))(np.array([2.0, 10.0, 0.0])), [1, 2, 0])
        same(sc.jit(sc.grad(lambda a: a * _newton(bkd.stop_gradient(a))))(10.0), 2)

    def test_what_has_no_derivative_refuses_one(self) -> None:
        def closure(a: Any) -> Any:
            return sc.custom_vjp(lambda x: a * x, lambda args, y, g: (a * g,))(a)

        for f, words in [(_newton, "Use scan"), (_root, "custom_vjp"), (closure, "as an argument")]:
            for attempt in (sc.grad(f), sc.jit(sc.grad(f)), lambda a: sc.jvp(f, a, 1.0)):  # noqa: B023
                if has_rules():
                    with pytest.raises(sc.UnsupportedError, match=words):
                        attempt(2.0)
                elif f is not _newton:
                    with pytest.raises(sc.UnsupportedError, match="under_rule"):
                        attempt(2.0)

    @pytest.mark.parametrize("solve", [_root, _newton])
    def test_a_root_with_a_rule_by_hand(self, solve: Any) -> None:
        def implicit(args: Any, u: Any, g: Any) -> Any:
            return (g / sc.grad(lambda u: u**3 + u - args[0])(u),)

        root = sc.custom_vjp(solve, lambda args, u, g: (g / (3 * u * u + 1),))
        if not has_rules():
            with pytest.raises(sc.UnsupportedError, match="under_rule"):
                root(2.0)
            return
        same_tree(_third(root)(2.0), (1 / 4, -6 / 64, 84 / 1024))
        same_tree(sc.jvp(root, 2.0, 2.0), (1, 0.5))
        same(sc.jit(sc.vmap(sc.grad(root)))(np.array([2.0, 10.0])), [1 / 4, 1 / 13])
        twice = sc.custom_vjp(solve, implicit)
        found = sc.jit(sc.value_and_grad(sc.grad(lambda a: twice(2 * twice(a)))))(2.0)
        same_tree(found, (1 / 8, -6 / 64 * (1 / 4 + 2 / 4)))

    def test_vmap_over_trees(self) -> None:
        def f(p: Any, x: Any, power: int) -> Any:
            return {"y": p["w"] * x**power + p["b"], "w": p["w"], "one": 1.0}

        axes = ({"b": 0, "w": None}, 1, None)
        batched = sc.vmap(f, axes, {"y": -1, "w": None, "one": 0})
        for g in (batched, sc.jit(batched)):
            found = g({"w": W, "b": X}, X.T, 2)
            same_tree(found, {"y": (W * X**2 + X).T, "w": W, "one": np.ones(3)})
        same(sc.vmap(sc.vmap(lambda a, b: a * b, (None, 0)), (0, None))(W, W), np.outer(W, W))
        same(sc.vmap(bkd.sin)(X[:0]), X[:0])

    def test_gradients_of_each_sample(self) -> None:
        def loss(w: Any, x: Any) -> Any:
            return bkd.reduce_sum(sc.laplacian(lambda x: bkd.sin(x * w))(x[None]))

        each = sc.vmap(sc.grad(loss), (None, 0))
        same(sc.jit(each)(W, X), -2 * W * np.sin(X * W) - W * W * X * np.cos(X * W))
        total = sc.jit(sc.grad(lambda w: bkd.reduce_sum(sc.vmap(loss, (None, 0))(w, X))))
        same(total(W), bkd.to_numpy(each(W, X)).sum(0))

    @pytest.mark.parametrize("name", ["jacrev", "jacfwd"])
    def test_jacobians_of_trees(self, name: str) -> None:
        def f(p: Any, k: Any) -> Any:
            return [p["w"] * p["w"] * k, bkd.reduce_sum(p["x"] @ p["w"][:, None])]

        jacobian = getattr(sc, name)
        first = {"w": np.diag(6 * W), "x": np.zeros((2, 3, 2))}, W * W
        second = {"w": X.sum(0), "x": np.tile(W, (3, 1))}, 0
        for g in (jacobian(f, (0, 1)), sc.jit(jacobian(f, (0, 1)))):
            same_tree(g({"w": W, "x": X}, 3.0), [first, second])

        def power(w: Any) -> Any:
            return bkd.reduce_sum(sc.scan(lambda u, _: (u * w, None), w, length=2)[0])

        same(sc.jit(jacobian(sc.jacrev(power)))(W), np.diag(6 * W))
