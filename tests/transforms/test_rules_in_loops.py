"""Rules by hand, branches and loops, where they meet each other."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
import pytest
from support import BACKEND, TENSORFLOWS

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing.tools import same, same_tree

pytestmark = pytest.mark.usefixtures("in_float64")
costly_in_graphs = pytest.mark.exhaustive if BACKEND in TENSORFLOWS else lambda test: test

times = sc.custom_vjp(lambda u, c: u * c, lambda args, y, g: (g * args[1], g * args[0]))
grow = sc.custom_vjp(xp.exp, lambda args, y, g: (g * y,))
clipped = sc.custom_vjp(lambda w: w, lambda args, y, g: (xp.clip(g, -1.0, 1.0),))


def test_a_rule_in_a_scan_has_a_second_derivative(bkd):
    def cube(c):
        return sc.scan(lambda u, _: (times(u, c), None), 1.0, length=3)[0]

    def field(x):
        return sc.scan(lambda u, _: (grow(u), None), x, length=1)[0]

    def only_outer_derivative_meets_the_rule(a):
        def f(b):
            return sc.scan(lambda u, x: (u * grow(x), None), b, a * xp.asarray([1.0, 2.0]))[0]

        return sc.grad(f)(1.0)

    same(sc.grad(sc.grad(cube))(2.0), 12)
    points = np.array([[0.0], [1.0]])
    same(sc.laplacian(field)(points), np.exp(points))
    same(sc.grad(only_outer_derivative_meets_the_rule)(0.5), 3 * np.exp(1.5))


@pytest.mark.backends("jax")
def test_an_ops_rule_holds_in_a_scan_of_jaxs_own(bkd):
    def f(a):
        def step(u, x):
            return u * xp.hypot(x, 0.0), None

        def product(b):
            return bkd.jax.lax.scan(step, b, xp.stack([a, a + 1]))[0]

        return sc.grad(product)(1.0)

    same(sc.grad(f)(0.0), 0)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_partials_of_a_rule_that_mixes_columns(bkd, mode):
    w, points = np.array([[1.0, 2.0], [-0.5, 0.3]]), np.array([[0.1, 0.2], [0.4, -0.3]])
    layer = sc.custom_vjp(
        lambda x: xp.exp(x @ xp.asarray(w)), lambda args, y, g: ((g * y) @ xp.asarray(w.T),)
    )
    same(sc.laplacian(layer, mode=mode)(points), np.exp(points @ w) * (w * w).sum(0))


class Pair(NamedTuple):
    name: str
    factor: Any


@dataclasses.dataclass
class Scaling:
    factor: Any

    def backward(self, args, y, g):
        return (g * self.factor,)


def _scale(factor, args, y, g):
    return (g * factor,)


def _in_containers(factor):
    table = {"pairs": [(Pair("factor", factor),)]}
    return lambda args, y, g: (g * table["pairs"][0][0].factor,)


def _scaled(make, factor, u):
    return sc.custom_vjp(lambda u: factor * u, make(factor))(u)


@pytest.mark.parametrize(
    "make",
    [_in_containers, lambda k: Scaling(k).backward, lambda k: functools.partial(_scale, k)],
)
def test_a_rule_closes_over_a_slice_of_a_scan(bkd, make):
    def stepped(u):
        return sc.scan(lambda u, k: (_scaled(make, k, u), None), u, xp.asarray([2.0, 3.0, 4.0]))[0]

    same(sc.jit(sc.grad(stepped))(1.0), 24)


@pytest.mark.filterwarnings("ignore:scan ignores checkpoint")
def test_a_rule_closes_over_a_slice_of_a_checkpointed_scan(bkd):
    def stepped(u, ks):
        def step(u, k):
            return sc.custom_vjp(lambda u: k * u, lambda args, y, g: (k * g,))(u), None

        return sc.scan(step, u, ks, checkpoint=True)[0]

    ks = np.array([2.0, 3.0, 4.0])
    same(sc.jit(sc.grad(stepped))(1.0, ks), 24)
    with pytest.raises(sc.UnsupportedError, match="as an argument"):
        sc.jit(sc.grad(stepped, 1))(1.0, ks)


@costly_in_graphs
def test_a_rule_that_calls_itself_closes_over_a_traced_constant(bkd):
    def power(k, u):
        f = sc.custom_vjp(lambda u: xp.exp(k * u), lambda args, y, g: (g * k * f(*args),))
        return f(u)

    ks = np.array([2.0, 3.0])

    def scanned(u):
        return sc.scan(lambda total, k: (total + power(k, u), None), 0.0, ks)[0]

    def mapped(u):
        return xp.sum(sc.vmap(power, (0, None))(ks, u))

    for f in (scanned, mapped):
        same(sc.jit(sc.grad(sc.grad(f)))(0.5), np.sum(ks**2 * np.exp(ks / 2)))
    same(sc.grad(sc.jit(power), 1)(xp.asarray(2.0), 0.5), 2 * np.e)
    for by_the_closure in (sc.jit(sc.grad(power)), sc.grad(sc.jit(power))):
        with pytest.raises(sc.UnsupportedError, match="as an argument"):
            by_the_closure(2.0, 0.5)


@costly_in_graphs
def test_a_rule_that_clips_gets_each_samples_cotangent(bkd):
    ys = np.array([0.5, 4.0, 7.0])

    def mapped(w):
        return xp.sum(sc.vmap(lambda y: clipped(w) * y)(ys))

    def twice(w):
        return xp.sum(sc.vmap(lambda _: mapped(w))(ys))

    def scanned(w):
        return xp.sum(sc.scan(lambda _, y: (None, clipped(w) * y), None, ys)[1])

    def branched(w):
        return xp.sum(sc.vmap(lambda y: sc.cond(y < 5, lambda: clipped(w) * y, lambda: y))(ys))

    same(sc.grad(mapped)(2.0), 2.5)
    for f, gradient in [(mapped, 2.5), (twice, 7.5), (scanned, 2.5), (branched, 1.5)]:
        same(sc.jit(sc.grad(f))(2.0), gradient)


def _positive(x):
    if x <= 0:
        raise ValueError("It ran on a value that it was guarded from.")
    return np.sqrt(x)


def _root(x):
    return sc.callback(_positive, x, x)


@costly_in_graphs
def test_a_batched_branch_runs_only_on_its_own_values(bkd):
    root = sc.custom_vjp(_root, lambda args, y, g: (g / (2 * _root(sc.stop_gradient(*args))),))

    def f(x):
        return sc.cond(x > 0, lambda: root(x), lambda: -x)

    xs = np.array([[-1.0, -2.0], [-3.0, 4.0], [9.0, -1.0]])
    both = sc.jit(sc.vmap(sc.vmap(sc.value_and_grad(f))))
    same_tree(
        both(xs), (np.array([[1, 2], [3, 2], [3, 1]]), np.where(xs > 0, abs(xs) ** -0.5 / 2, -1))
    )
    same(both(-abs(xs))[0], abs(xs))
    same(sc.grad(lambda xs: xp.sum(sc.vmap(f)(xs)))(xs[1]), [-1, 0.25])


def test_a_batched_loop_runs_only_on_the_values_that_go_on(bkd):
    def halved(x):  # It would not end for others.
        return sc.while_loop(lambda y: xp.logical_or(y <= 0, y > 1), lambda y: y / 2, x)

    same(sc.vmap(lambda x: sc.cond(x > 0, halved, xp.negative, x))(np.array([6.0, -2])), [0.75, 2])
    falling = sc.vmap(lambda x: sc.while_loop(lambda y: y > 0, lambda y: _root(y) - 2, x))
    same(sc.jit(falling)(np.array([1.0, 9.0, -5.0])), [-1, -1, -5])


def test_nan_is_true(bkd):
    def f(x):
        steps = sc.while_loop(lambda c: c[0], lambda c: (xp.zeros_like(x), c[1] + 1), (x, 0))[1]
        return sc.cond(x, lambda: 1, lambda: 0), steps

    for g in (f, sc.jit(f)):
        same_tree(g(xp.asarray(np.nan)), (1, 1))
        same_tree(g(xp.asarray(-0.0)), (0, 0))
    same(sc.cond(xp.asarray(-128, dtype=xp.int8), lambda: 1, lambda: 0), 1)


@pytest.mark.backends("jax")
def test_a_loop_outside_jit_compiles_once_and_sees_each_change(bkd, caplog):
    def run(rate, shift):
        def step(u, x):
            return grow(xp.sin(u * rate + x)) + shift, None

        def f(u):
            return xp.sum(sc.scan(step, u, xp.zeros((1, 2)))[0])

        last = sc.while_loop(lambda u: u < 1, lambda u: u + rate, 0.0)
        return sc.value_and_grad(f)(xp.ones(2)), last

    def check(rate, shift):
        value = np.exp(np.sin(rate))
        wanted = 2 * value + 2 * shift, np.full(2, value * np.cos(rate) * rate)
        found = run(rate, xp.full(2, shift))
        same_tree(found, (wanted, np.ceil(1 / rate) * rate))

    check(0.75, 1.0)
    with bkd.jax.log_compiles():
        check(0.75, 2.0)
    assert "Compiling" not in caplog.text
    check(0.375, 2.0)


@pytest.mark.backends("pytorch")
def test_partials_batches_and_runs_under_torch_func(bkd):
    calls, points = [], np.array([[0.5], [-0.2], [0.9]])

    def residual(a, x):
        calls.append(None)
        return xp.sum(sc.partials(lambda x: xp.sin(a * x), (0, 0))(x[None])[0])

    wanted = (-4 * np.sin(2 * points) - 4 * points * np.cos(2 * points))[:, 0]
    same(sc.vmap(sc.grad(residual), (None, 0))(2.0, points), wanted)
    assert len(calls) == 1
    same(bkd.torch.func.grad(residual)(xp.asarray(2.0), xp.asarray(points[0])), wanted[0])
