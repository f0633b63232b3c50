"""``xp.special`` and the functions of a matrix where they are hardest.

The accuracy sweep has their values, and the conformance suite their derivatives at ordinary points.
"""

import mpmath
import numpy as np
import pytest
from scipy import linalg, special
from support import BACKEND

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing.orders import derivatives_along
from sciconfig.testing.tools import same

pytestmark = pytest.mark.usefixtures("unoptimized")
#: The formulas are the same on every backend, and compiling them takes long.
exhaustive_if_compiled = (
    (lambda test: test) if BACKEND in ("numpy", "pytorch") else pytest.mark.exhaustive
)
exhaustive_beyond_numpy = (lambda test: test) if BACKEND == "numpy" else pytest.mark.exhaustive
mp = mpmath.mp.clone()
mp.dps = 40
inf, nan = np.inf, np.nan

#: Removable singularities, the seams between pieces, and tails where a plain formula cancels.
POINTS = {
    "sinc": (mp.sincpi, [0, 1e-3, 0.25, 0.26, -3.5]),
    "j0": (mp.j0, [0, 1e-3, -1, 5, 300]),
    "j1": (mp.j1, [0, 1e-3, -1, 5, 300]),
    "i0": (lambda x: mp.besseli(0, x), [0, 1e-3, -1, 8, 30]),
    "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [1e-3, -3, 11, 13, 21, 23, -1e4]),
    "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [1e-3, -3, 11, 13, 21, 23, -1e4]),
    "log_ndtr": (lambda x: mp.log(mp.ncdf(x)), [-1e4, -30, -3.01, -2.99, 0, 6]),
    "erfc": (mp.erfc, [0, 8]),
    "erfinv": (mp.erfinv, [0, -0.9999]),
    "gamma": (mp.gamma, [1e-3, -2.5, -9.2, 20]),
    "gammaln": (lambda x: mp.re(mp.loggamma(x)), [1e-3, 1, -2.5, -30.2, 1e4]),
    "digamma": (mp.digamma, [1e-3, 1, -2.3, -300.2, 1e4]),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), [-30, 0, 30]),
    "log_expit": (lambda x: -mp.log1p(mp.exp(-x)), [-30, 0, 30]),
}


@pytest.fixture(autouse=True)
def _float64(bkd):
    with sc.override(default_float="float64"):
        yield


def orders(f, x, count=3):
    """The derivatives of an elementwise function, from the first on."""
    found = []
    for _ in range(count):
        f = sc.grad(lambda x, f=f: xp.sum(f(x)))
        found.append(f(x))
    return xp.stack(found)


@exhaustive_beyond_numpy
@pytest.mark.parametrize("name", POINTS)
def test_three_derivatives_at_hard_points(bkd, name):
    exact, points = POINTS[name]
    points = np.float32(points)
    wanted = np.array([list(mp.diffs(exact, mp.mpf(float(x)), 3))[1:] for x in points], float).T
    for dtype, tolerance in (("float64", 1e-9), ("float32", 2e-3)):
        found = sc.jit(lambda x: orders(getattr(xp.special, name), x))(points.astype(dtype))
        np.testing.assert_allclose(bkd.to_numpy(found), wanted, tolerance, 1e-25)


@exhaustive_beyond_numpy
def test_the_kink_of_a_scaled_bessel_function_is_that_of_abs(bkd):
    def log_i0(x):
        return xp.log(xp.special.i0e(x)) + xp.abs(x)

    same(orders(log_i0, xp.zeros(1)), [[0], [0.5], [0]])


@exhaustive_beyond_numpy
def test_betaln_beside_a_large_operand(bkd):
    a, b = np.float32([1e6, 30]), np.float32([0.5, 2])
    found = sc.grad(lambda a: xp.sum(xp.special.betaln(a, b)))(a)
    wanted = [float(mp.digamma(float(x)) - mp.digamma(float(x + y))) for x, y in zip(a, b)]
    np.testing.assert_allclose(bkd.to_numpy(found), wanted, 1e-5)


def test_betaln_where_the_ratio_of_the_operands_is_subnormal(bkd):
    a, b = np.float32([1, 0.5]), np.float32([3e38, 1e38])
    found = sc.jit(xp.special.betaln)(a, b)
    same(found, special.betaln(a.astype(float), b.astype(float)), 1e-5)


@exhaustive_if_compiled
def test_betaln_at_poles(bkd):
    a, b = np.array([[0, 1], [-3, 2], [-3, 5], [-1.5, 0.5], [-2, -1], [-2, 0.5], [nan, 1.0]]).T
    same(xp.special.betaln(a, b), special.betaln(a, b))
    same(xp.special.betaln(inf, [2, nan]), [-inf, nan])


@exhaustive_if_compiled
def test_xlogy_at_zero(bkd):
    same(sc.grad(lambda y: xp.sum(xp.special.xlogy([0.0, 0, 3], y)))([0.0, 2, 2]), [0, 0, 1.5])
    same(sc.grad(sc.grad(xp.special.xlogy, 1))(0.0, 2.0), 0.5)


@exhaustive_if_compiled
def test_logsumexp_has_scipys_options(bkd):
    a = np.array([[1000, 999, -inf], [-inf, -inf, -inf], [inf, 0, 1], [nan, 0, 1], [2, 2, 2.0]])
    b = np.array([[1, -4, 1], [0, 2, 1.0]])
    same(xp.special.logsumexp(a, 1), [1000 + np.log1p(np.exp(-1)), -inf, inf, nan, 2 + np.log(3)])
    same(xp.special.logsumexp(a[:2], keepdims=True), special.logsumexp(a[:2], keepdims=True))
    found = xp.special.logsumexp(a[0], 1, b, return_sign=True)
    same(xp.stack(found), np.stack(special.logsumexp(a[0], 1, b, return_sign=True)))
    same(xp.special.logsumexp([2000.0, 1], b=[0, 1]), 1)
    same(xp.special.logsumexp(np.zeros((2, 0)), 1), [-inf, -inf])
    same(xp.special.logsumexp(3), 3)
    same(xp.special.logsumexp(b, ()), b)
    same(sc.grad(xp.special.logsumexp)([2.0, 2, -inf]), [0.5, 0.5, 0])
    same(xp.special.log_softmax(a[0]), special.log_softmax(a[0]))


@exhaustive_if_compiled
def test_other_dtypes(bkd):
    same(xp.special.gamma([1, 5]), [1, 24])
    half = xp.special.i0e(xp.asarray([0.5, 100], dtype=xp.float16))
    assert half.dtype == xp.float16
    same(half, special.i0e([0.5, 100]), 1e-3)
    with pytest.raises(sc.InvalidValueError, match="j0"):
        xp.special.j0(1j)


def _symmetric(seed, n=3):
    x = np.random.default_rng(seed).normal(size=(n, n))
    return x + x.T


@exhaustive_beyond_numpy
@pytest.mark.parametrize("values", [(1, 1, 1), (2, 2, 5), (1, 1 + 1e-9, 3), (1e-5, 1e-5, 1e3)])
@pytest.mark.parametrize(("name", "scalar"), [("sqrtm", mp.sqrt), ("logm", mp.log)])
def test_three_derivatives_at_repeated_eigenvalues(bkd, name, scalar, values):
    start, direction, weights = np.diag(values) * 1.0, _symmetric(0), np.triu(_symmetric(1))

    def exact(t):
        values, vectors = mp.eigsy(mp.matrix(start.tolist()) + mp.matrix(direction.tolist()) * t)
        y = vectors * mp.diag([scalar(value) for value in values]) * vectors.T
        return mp.fdot(y, weights.ravel().tolist())

    def f(t):
        return xp.sum(
            xp.multiply(getattr(xp.linalg, name)(xp.add(start, xp.multiply(t, direction))), weights)
        )

    wanted = np.array(list(mp.diffs(exact, 0, 3)), float)
    for dtype, tolerance in (("float64", 1e-9), ("float32", 1e-3)):
        found = sc.jit(lambda t: xp.stack(derivatives_along(f, t, "rfr")))(np.zeros((), dtype))
        np.testing.assert_allclose(bkd.to_numpy(found), wanted, tolerance, 1e-12)


@exhaustive_if_compiled
@pytest.mark.parametrize("name", ["sqrtm", "logm"])
def test_a_matrix_outside_the_domain_raises_or_marks(bkd, name):
    op, good = getattr(xp.linalg, name), np.array([[4.0, 1], [1, 3]])
    bad = np.array([[[1.0, 2], [2, 1]], [[1, 0], [0, 0]], [[2, 1], [0, 2]]])
    for matrix in bad:
        with pytest.raises(np.linalg.LinAlgError, match=f"{name} got a matrix that is not"):
            op(np.stack([good, matrix]))
    stack, marks = np.array([good, *bad, good * nan]), np.full((4, 2, 2), nan)
    same(sc.jit(op)(stack), [getattr(linalg, name)(good), *marks])
    gradient = bkd.to_numpy(sc.jit(sc.grad(lambda x: xp.sum(op(x))))(stack[:4]))
    assert np.isfinite(gradient[0]).all() and np.isnan(gradient[1:]).all()
    assert np.isnan(bkd.to_numpy(op(good * nan))).all()
    assert tuple(op(np.zeros((0, 2, 2))).shape) == (0, 2, 2)


@exhaustive_if_compiled
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_only_rounding_may_leave_a_matrix_unsymmetric(bkd, dtype):
    for matrix in ([[1e3, 0, 0], [0, 1, 0.5], [0, 0, 1]], [[2, 1.01], [1, 2]]):
        with pytest.raises(np.linalg.LinAlgError, match="not Hermitian"):
            xp.linalg.logm(np.array(matrix, dtype))
    turn = np.linalg.qr(_symmetric(0))[0].astype(dtype)
    rounded = turn * np.array([1, 30, 900], dtype) @ turn.T
    same(xp.linalg.sqrtm(rounded), linalg.sqrtm(rounded.astype(float)), 1e-4)


@exhaustive_if_compiled
def test_expm(bkd):
    x = np.stack([np.zeros((3, 3)), _symmetric(0) * 3j + np.triu(_symmetric(1))])
    same(xp.linalg.expm(x), linalg.expm(x))
    a, g = np.triu(_symmetric(2)) * 2, _symmetric(3)
    same(sc.jvp(xp.linalg.expm, a, g)[1], linalg.expm_frechet(a, g)[1], 1e-11)
    stiff = np.array([np.diag([-1e9, -1]), np.diag([-1e12, -1])])
    same(xp.linalg.expm(stiff[:1]), [np.diag([0, np.exp(-1)])])
    same(sc.jit(xp.linalg.expm)(stiff), [np.diag([0, np.exp(-1)]), np.full((2, 2), nan)])
    with pytest.raises(sc.InvalidValueError, match="expm"):
        xp.linalg.expm(np.ones((2, 3)))
