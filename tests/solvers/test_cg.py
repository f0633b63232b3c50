"""``cg``, against SciPy, direct solves and closed forms."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose

import sciconfig as sc
from sciconfig import solvers, xp

_rng = np.random.default_rng(0)
_factor, B = _rng.normal(size=(5, 5)), _rng.normal(size=5)
SPD = _factor @ _factor.T + np.eye(5)


def poisson(n):
    return scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (n, n))


def shifted(shift):
    """The sum of the solution, for a function that closes over what is differentiated."""
    matrix = sc.as_real(SPD)
    return xp.sum(solvers.cg(lambda x: xp.matmul(matrix, x) + shift * x, sc.as_real(B), tol=1e-13))


def power(k, shift):
    return np.linalg.matrix_power(np.linalg.inv(SPD + shift * np.eye(5)), k).dot(B).sum()


def test_the_gradient_reaches_a_closure(float64):
    found = sc.tree_map(sc.to_numpy, sc.jit(sc.value_and_grad(shifted))(0.5))
    assert_allclose(found, [power(1, 0.5), -power(2, 0.5)], rtol=1e-10)


@pytest.mark.exhaustive_except("numpy", "pytorch", "jax")
def test_second_derivatives_under_jit_and_vmap(float64):
    def both(shift):
        return shifted(shift), *sc.value_and_grad(sc.grad(shifted))(shift)

    shifts = np.array([0.5, 30.0])
    wanted = [[factor * power(k, s) for s in shifts] for k, factor in ((1, 1), (2, -1), (3, 2))]
    assert_allclose(sc.tree_map(sc.to_numpy, sc.jit(sc.vmap(both))(shifts)), wanted, rtol=1e-10)


@pytest.mark.exhaustive
def test_both_modes_to_third_order(float64):
    sc.check_derivatives(shifted, 0.5, order=3)
    assert_allclose(sc.to_numpy(sc.grad(sc.jit(shifted))(0.5)), -power(2, 0.5), rtol=1e-10)


@pytest.mark.exhaustive_except("numpy", "pytorch", "paddle", "tensorflow")
def test_a_sparse_matrix_with_a_preconditioner_and_a_guess(float64):
    A, b = poisson(12) + scipy.sparse.diags(np.arange(12.0) ** 2), np.arange(12.0)
    x = solvers.cg(A, b, np.ones(12), tol=1e-12, M=np.diag(1 / A.diagonal()))
    assert_allclose(sc.to_numpy(x), scipy.sparse.linalg.spsolve(A.tocsr(), b), rtol=1e-9)


@pytest.mark.exhaustive_except("numpy", "tensorflow")
def test_a_sparse_matrix_under_jit(bkd):
    gradient = sc.jit(sc.grad(lambda b: solvers.cg(poisson(2), b)[0]))(sc.as_real([4, 5]))
    assert_allclose(sc.to_numpy(gradient), [2 / 3, 1 / 3], rtol=1e-5)


@pytest.mark.exhaustive_except("numpy", "pytorch")
def test_the_gradient_by_a_matrix_with_boundary_rows(float64):
    """It is not symmetric, and the solve never notices. Its transpose does not converge."""
    A, b = poisson(5).toarray(), np.array([0.0, 1, 2, 1, 0])
    gradient = sc.jit(sc.grad(lambda A, b: xp.sum(solvers.cg(A, b, tol=1e-12)), (0, 1)))
    for _ in range(2):
        adjoint = np.linalg.solve(A.T, np.ones(5))
        wanted = -np.outer(adjoint, np.linalg.solve(A, b)), adjoint
        for found, exact in zip(map(sc.to_numpy, gradient(A, b)), wanted):
            if (A == A.T).all() or not np.isnan(found).all():
                assert_allclose(found, exact, atol=1e-9)
        A[[0, -1]] = np.eye(5)[[0, -1]]


@pytest.mark.exhaustive_except("numpy", "pytorch")
def test_a_tree_with_complex_leaves(float64):
    H = SPD + 0.3j * (_factor - _factor.T)

    def solve(z):
        def A(x):
            return {"real": 2 * x["real"], "z": xp.matmul(xp.asarray(H), x["z"])}

        return solvers.cg(A, {"z": z, "real": xp.ones((2, 1))}, tol=1e-13)

    x, pullback = sc.vjp(solve, B + 1j)
    assert_allclose(sc.to_numpy(x["z"]), np.linalg.solve(H, B + 1j), rtol=1e-10)
    assert_allclose(sc.to_numpy(x["real"]), [[0.5], [0.5]], rtol=1e-10)
    found = pullback({"z": 1j * B, "real": np.zeros((2, 1))})
    assert_allclose(sc.to_numpy(found), np.linalg.solve(H, 1j * B), rtol=1e-10)


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_float32_holds_any_scale_of_b(scale):
    x = solvers.cg(sc.as_real(SPD), sc.as_real(scale * B), sc.as_real(np.full(5, scale or 1)))
    assert_allclose(x, scale * np.linalg.solve(SPD, B), rtol=1e-3)


@pytest.mark.backends("jax")
def test_b_at_the_top_of_float32(bkd):
    b = sc.as_real([2e38, 1e38])
    assert_allclose(solvers.cg(lambda x: 2 * x, b), [1e38, 5e37], rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-3, 1e-8])
def test_a_guess_that_is_far_off_does_no_harm(scale):
    x = np.linalg.solve(SPD, B)
    assert_allclose(solvers.cg(*map(sc.as_real, (SPD, scale * B, x))), scale * x, rtol=1e-3)


def test_a_good_guess_is_used():
    x = np.linalg.solve(SPD, B)
    assert_allclose(solvers.cg(SPD, B, x, maxiter=1), x)


def test_float32_is_accepted_at_its_rounding():
    A, b = poisson(200), np.cos(np.arange(200) / 100)
    x = solvers.cg(sc.as_real(A.toarray()), sc.as_real(b))
    assert_allclose(x, scipy.sparse.linalg.spsolve(A.tocsr(), b), rtol=1e-3)


FAILURES = {
    "maxiter": (SPD, {"maxiter": 2}, "after 2 iterations"),
    "negative": (-SPD, {}, "not positive definite"),
    "indefinite": (np.diag([1.0, 2, -3, 4, 5]), {}, "not positive definite"),
    "singular": (np.diag([1.0, 2, 0, 4, 5]), {}, "cg"),
    "preconditioner": (SPD, {"M": lambda r: -r}, "A or M"),
    "nan": (SPD * np.nan, {}, "NaN"),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.exhaustive_except("numpy", "pytorch")
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(x, marks=() if x == "indefinite" else pytest.mark.backends("numpy"))
        for x in FAILURES
    ],
)
def test_a_failure_raises_or_is_nan(float64, name):
    A, keywords, message = FAILURES[name]
    with pytest.raises(sc.InvalidValueError, match=message):
        solvers.cg(A, B, **keywords)
    both = sc.value_and_grad(lambda A, b: solvers.cg(A, b, **keywords)[0], (0, 1))
    assert all(np.isnan(sc.to_numpy(x)).all() for x in sc.tree_leaves(sc.jit(both)(A, B)))


def test_a_function_that_is_not_linear_is_no_success():
    with pytest.raises(sc.InvalidValueError, match="linear"):
        solvers.cg(lambda x: 2 * x + 1e-3, xp.ones(3), tol=1e-6)


def test_memory_does_not_grow_with_the_iterations():
    def peak(spread):
        diagonal, b = sc.as_real(np.geomspace(1, spread, 10_000)), xp.ones(10_000)
        tracemalloc.start()
        sc.grad(lambda s: xp.sum(solvers.cg(lambda x: s * diagonal * x, b)))(1.0)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(2)
    assert peak(200) < 1.2 * peak(2)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((SPD[:4], B), {}, r"A has shape \[4, 5\]"),
        ((SPD, {"b": B}), {}, "is no tensor"),
        ((lambda x: x[:, None], B), {}, r"The result of A has .* \[5, 1\]"),
        ((SPD + 0j, B), {}, "complex128"),
        ((SPD, B, B[:2]), {}, "x0 has"),
        ((SPD, B.astype("float16")), {}, "16 bits"),
        ((SPD, B), {"tol": -1}, "tol = -1"),
        ((SPD, B), {"maxiter": 2.5}, "maxiter = 2.5"),
    ],
)
def test_bad_input_is_named(arguments, keywords, message):
    with pytest.raises(sc.InvalidValueError, match=message):
        solvers.cg(*arguments, **keywords)
