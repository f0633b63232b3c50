"""``root``, against SciPy and closed forms."""

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

import sciconfig as sc
from sciconfig import solvers, xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def fourth_root(a):
    """Half of the dependence is an argument, and half a closure."""
    return solvers.root(lambda x, b: x * x * x * x - xp.sqrt(a) * b, 1.0, xp.sqrt(a))


def test_the_gradient_reaches_arguments_and_closures(float64):
    found = sc.tree_map(sc.to_numpy, sc.jit(sc.value_and_grad(fourth_root))(16.0))
    assert_allclose(found, [2, 1 / 32], rtol=1e-12)


@pytest.mark.exhaustive_except("numpy", "pytorch")
def test_second_derivatives_under_jit_and_vmap(float64):
    def both(a):
        return fourth_root(a), *sc.value_and_grad(sc.grad(fourth_root))(a)

    a = np.array([0.3, 16.0])
    wanted = a**0.25, a**-0.75 / 4, -3 / 16 * a**-1.75
    assert_allclose(sc.tree_map(sc.to_numpy, sc.jit(sc.vmap(both))(a)), wanted, rtol=1e-12)


@pytest.mark.exhaustive
def test_both_modes_to_third_order(float64):
    sc.check_derivatives(fourth_root, 2.0, order=3)


@pytest.mark.exhaustive_except("numpy", "pytorch")
def test_a_tree_whose_jacobian_is_not_symmetric(float64):
    def f(x, p, lib=xp):
        return {"v": x["v"] + p["c"] * x["u"] - lib.cos(x["v"]), "u": lib.exp(x["u"]) - x["v"][0]}

    def by_scipy(c):
        def flat(z):
            found = f({"u": z[0], "v": z[1:]}, {"c": c}, np)
            return [found["u"], *found["v"]]

        return scipy.optimize.root(flat, np.zeros(3), tol=1e-14).x[2]

    def ours(c):
        return solvers.root(f, {"u": 0.0, "v": xp.zeros(2)}, {"c": c, "name": "text"})["v"][1]

    c, steps = np.array([0.5, 2.0]), 1e-6 * np.eye(2)
    value, gradient = map(sc.to_numpy, sc.value_and_grad(ours)(c))
    assert_allclose(value, by_scipy(c), rtol=1e-12)
    assert_allclose(gradient, [(by_scipy(c + h) - by_scipy(c - h)) / 2e-6 for h in steps], 1e-7)


HARD = {
    "overshoots": (lambda x: xp.atan(x - 1), 30.0, 1),
    "leaves its domain": (xp.log, 20.0, 1),
    "small residual": (lambda x: 1e-20 * (x * x - 4), 1.0, 2),
    "large residual": (lambda x: 1e20 * (x * x - 2), 1.0, 2**0.5),
    "starts at the root": (lambda x: 1e20 * (x * x - 2), 2**0.5, 2**0.5),
    "small root": (lambda x: xp.exp(1e10 * x) - 2, -3e-10, 1e-10 * np.log(2)),
    "mixed scales": (lambda x: x * x - sc.as_real([4, 1e-12]), np.ones(2), [2, 1e-6]),
    "far from zero": (lambda x: (x - 1e4) ** 3 - 1, 1e4 + 5, 1e4 + 1),
    "starts at a double root": (xp.square, 0.0, 0),
    "complex": (lambda z: z * z + 4, 1 + 1j, 2j),
}


@pytest.mark.parametrize("real", ["float32", "float64"])
@pytest.mark.parametrize("name", HARD)
def test_a_hard_root(name, real):
    f, x0, wanted = HARD[name]
    with sc.override(default_float=real):
        found = solvers.root(f, sc.as_real(x0) if np.ndim(x0) else x0)
        assert_allclose(found, wanted, rtol=20 * np.finfo(real).eps)


@pytest.mark.parametrize("x0", [0.0, 0.4])
def test_a_root_at_zero_amid_rounding(x0):
    assert abs(solvers.root(lambda x: xp.sin(x + 0.3) - np.sin(0.3).item() + 1e-8, x0)) < 1e-6


def test_a_double_root_gets_half_of_the_digits():
    with sc.override(default_float="float64"):
        assert_allclose(solvers.root(lambda x: xp.square(x - 1), 3.0), 1, rtol=1e-7)


FAILURES = {
    "none": (lambda x: x * x + 1, 0.7, "root did not converge"),
    "asymptote": (lambda x: xp.exp(-x), 0.0, "Raise maxiter"),
    "singular": (lambda x: x * x - 1, 0.0, "singular"),
    "pole": (xp.tan, np.pi / 2, "root did not converge"),
    "cusp": (lambda x: xp.sqrt(xp.abs(x)) + 1, 1e-30, "root did not converge"),
    "underflows": (lambda x: x * xp.exp(-x * x), 0.71, "singular"),
    "none, far from zero": (lambda x: (x - 1e9) ** 2 + 1, 1e9 + 3, "root did not converge"),
    "undefined": (xp.log, -1.0, "NaN"),
}


@pytest.mark.exhaustive_except("numpy", "pytorch")
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(x, marks=() if x == "singular" else pytest.mark.backends("numpy"))
        for x in FAILURES
    ],
)
def test_a_failure_raises_or_is_nan(float64, name):
    f, x0, message = FAILURES[name]
    with pytest.raises(sc.InvalidValueError, match=message):
        solvers.root(f, x0)
    both = sc.jit(sc.value_and_grad(lambda a: solvers.root(lambda x: f(x) - a, x0)))(0.0)
    assert np.isnan(sc.tree_map(sc.to_numpy, both)).all()


@pytest.mark.exhaustive_except("numpy", "pytorch", "paddle")
def test_a_jacobian_that_only_rounding_keeps_from_being_singular(bkd):
    A, b = sc.as_real(np.arange(1, 10).reshape(3, 3) / 10), sc.as_real([1, 0, 1])
    found = sc.jit(lambda b: solvers.root(lambda x: xp.matmul(A, x) - b, xp.zeros(3)))(b)
    assert np.isnan(sc.to_numpy(found)).all()


@pytest.mark.backends("numpy")
@pytest.mark.parametrize("large", [1e5, 3e6, 1e12])
def test_a_large_unknown_does_not_excuse_a_small_one(large):
    def solve(f):
        return solvers.root(lambda x: (x[0] * x[0] - 2 * large**2, f(x[1])), (large, 3.0))

    assert_allclose(solve(lambda y: xp.atan(y - 1)), [2**0.5 * large, 1], rtol=1e-6)
    with pytest.raises(sc.InvalidValueError, match="did not converge"):
        solve(lambda y: y * y + 1)


@pytest.mark.exhaustive_except("numpy", "pytorch")
def test_entries_at_zero_among_others(bkd):
    rng = np.random.default_rng(0)
    matrix, wanted = rng.normal(size=(8, 8)) + 4 * np.eye(8), np.arange(8) % 2 * rng.normal(size=8)
    A, b = sc.as_real(matrix), sc.as_real(matrix @ wanted + np.exp(wanted))
    found = solvers.root(lambda x: xp.matmul(A, x) + xp.exp(x) - b, xp.ones(8))
    assert_allclose(sc.to_numpy(found), wanted, atol=2e-6)


@pytest.mark.backends("numpy", "tensorflow.compat.v1")
def test_a_gradient_outside_jit(bkd):
    gradient = sc.grad(lambda a: solvers.root(lambda x: x * x - a, 1.0))(4.0)
    assert_allclose(sc.to_numpy(gradient), 0.25, rtol=1e-5)
