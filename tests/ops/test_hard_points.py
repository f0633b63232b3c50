"""Derivatives at zeros, ties, bounds, repeated values and singular matrices: right or NaN."""

import itertools
import math
import operator

import mpmath
import numpy as np
import pytest
from support import BACKEND, TENSORFLOWS

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing.orders import derivatives_along

NAN = math.nan
V = np.array([1.0, -2.0, 0.5])
#: Each letter is the mode of one derivative. Where forward mode is two reverse passes, one will do.
CHAINS = ("rrr", "fff") if BACKEND in ("numpy", "jax") else ("rfr",)


@pytest.fixture(autouse=True)
def _float64(unoptimized):
    with sc.override(default_float="float64"), np.errstate(all="ignore"):
        yield


def sampled(names, usual=(), on_compilers=()):
    """Beside NumPy's run, the usual ones take only these cases. The rest are exhaustive."""
    chosen = on_compilers if BACKEND in ("jax", *TENSORFLOWS) else (*usual, *on_compilers)
    for name in names:
        is_usual = BACKEND == "numpy" or name in chosen
        yield pytest.param(name, marks=() if is_usual else pytest.mark.exhaustive)


def at_zero(f, *arguments):
    compiled = BACKEND in ("jax", "tensorflow.compat.v1")
    return sc.tree_map(sc.to_numpy, (sc.jit(f) if compiled else f)(sc.as_real(0.0), *arguments))


def orders(f, chain):
    return np.array(at_zero(lambda t: derivatives_along(f, t, chain)))


def check(f, wanted, chains=CHAINS):
    """``wanted`` has the value and the derivatives at zero."""
    for chain in chains:
        found = orders(f, chain[: len(wanted) - 1])
        np.testing.assert_allclose(found, wanted, 1e-9, 1e-9, err_msg=chain)


def line(t, start=0.0, direction=V):
    return xp.add(xp.multiply(t, direction), start)


def weighted(values):
    return xp.sum(xp.multiply(values, 10.0 ** np.arange(values.shape[0])))


def squared_norm(order):
    return lambda t: xp.square(xp.linalg.vector_norm(line(t), ord=order))


def squared_matrix_norm(order):
    return lambda t: xp.square(xp.linalg.matrix_norm(line(t, 0, np.diag(V)), ord=order))


SCALARS = {
    "** 2": (lambda t: t**0 + t**1 + t**2 + t**3, [1, 1, 2, 6]),
    "** 2.0": (lambda t: t**1.0 + t**2.0, [0, 1, 2, 0]),
    "pow": (lambda t: xp.sum(xp.pow(t, [0.0, 1, 2])) + xp.pow(0.0, t + 2), [1, 1, 2, 0]),
    "elu": (xp.nn.elu, [0, 1, 1, 1]),
    "selu": (lambda t: xp.nn.selu(t) / 1.7580993408473768, [0, 1, 1, 1]),
    "relu and abs": (lambda t: xp.nn.relu(t) + xp.abs(t) + abs(t), [0, 0, 0, 0]),
    "slice with a step": (lambda t: xp.sum(xp.sin(line(t)[::2])), [0, 1.5, 0, -1.125]),
    "prod": (lambda t: xp.prod(line(t, [0, 0, 1])), [0, 0, -4, -6]),
    "cumulative_prod": (lambda t: xp.sum(xp.cumulative_prod(line(t))), [0, 1, -4, -6]),
    "max": (lambda t: xp.max(line(t)), [0, V.mean(), 0]),
    "maximum": (lambda t: xp.maximum(t, 3 * t) + xp.minimum(t, math.inf), [0, 3, 0]),
    "sort": (lambda t: weighted(xp.sort(line(t))), [0, 31, 0]),
    "top_k": (lambda t: weighted(xp.top_k(line(t), 2)[0]), [0, -19, 0]),
    "clip": (lambda t: xp.clip(t, 0, 1) + xp.clip(t, -1, 0), [0, 2, 0]),
    "remainder": (lambda t: xp.remainder(1.0, t + 0.1), [1 % 0.1, -9, 0]),
    "softmax": (lambda t: xp.nn.softmax(line(t, [0, -math.inf, 0]))[0], [0.5, 1 / 8, 0, -1 / 64]),
    "saturated": (lambda t: xp.nn.softplus(t + 800) + xp.nn.silu(t - 800), [800, 1, 0, 0]),
    "logaddexp": (lambda t: xp.logaddexp(t + 1e17, 1e17), [1e17, 0.5, 0.25, 0]),
    "logaddexp with -inf": (lambda t: xp.logaddexp(t, -math.inf), [0, 1, 0, 0]),
    "logaddexp of two -inf": (
        lambda t: xp.logaddexp(xp.logaddexp(t - math.inf, -math.inf), 2 * t),
        [0, 2, 0, 0],
    ),
    "logsumexp with inf": (
        lambda t: xp.special.logsumexp(line(t, [0, math.inf, 1])),
        [math.inf, -2, 0],
    ),
    "expm1": (lambda t: xp.expm1(t - 50) * math.exp(50), [-math.exp(50), 1, 1, 1]),
    "atan2": (lambda t: xp.atan2(t * 1e-200, 1e-200) + xp.atan2(t * 1e200, 1e200), [0, 2]),
    "asinh": (lambda t: xp.asinh((t + 1) * 1e200), [math.log(2e200), 1]),
    "acosh": (lambda t: xp.acosh((t + 1) * 1e200), [math.log(2e200), 1]),
    **{f"norm {n}": (squared_norm(n), [0, 0, NAN, NAN]) for n in (1, 2, 3, math.inf)},
    **{f"matrix norm {n}": (squared_matrix_norm(n), [0, 0, NAN]) for n in (1, 2, "nuc")},
    "norm itself": (lambda t: xp.linalg.matrix_norm(line(t, 0, np.diag(V)), ord=2), [0, 0]),
    "norm with a zero entry": (
        lambda t: xp.linalg.vector_norm(line(t, [1, 0], [0, 1]), ord=4),
        [1, 0, 0, 0],
    ),
    "hypot": (lambda t: xp.square(xp.hypot(t, 2 * t)), [0, 0, NAN, NAN]),
    "complex abs": (lambda t: xp.square(xp.abs(xp.multiply(t, 1 + 2j))), [0, 0, NAN, NAN]),
    "std": (lambda t: xp.square(xp.std(line(t, 1))), [0, 0, NAN, NAN]),
}


@pytest.mark.parametrize(
    "name",
    list(sampled(SCALARS, SCALARS, ["** 2", "** 2.0", "relu and abs", "remainder", "hypot"])),
)
def test_a_function_at_a_hard_point(name):
    f, wanted = SCALARS[name]
    check(f, wanted)
    partials = sc.partials(
        lambda x: xp.reshape(f(x[0, 0]), (1, 1)), *[(0,) * n for n in range(len(wanted))]
    )
    found = at_zero(lambda t: partials(xp.reshape(t, (1, 1))))
    np.testing.assert_allclose(np.ravel(found), wanted, 1e-9, 1e-9)


def test_the_weight_gradient_of_a_square_at_a_boundary_point():
    def loss(t):
        return xp.sum(sc.partials(lambda x: (x * (t + 1)) ** 2, (0, 0))(xp.zeros((1, 1)))[0])

    assert at_zero(sc.grad(loss)) == 4


def by(f, *positions):
    """The derivative of an elementwise function by the operands at these positions, in turn."""
    for i in positions:
        f = sc.grad(lambda *xs, f=f: xp.sum(f(*xs)), i)
    return f


def on_float32(f, *operands):
    found = sc.jit(f)(*(xp.asarray(np.array(x, "float32")) for x in operands))
    return [sc.to_numpy(y) for y in found]


POWERS = {"xp.pow": xp.pow, "**": operator.pow}


@pytest.mark.parametrize("name", list(sampled(POWERS, POWERS, ["xp.pow"])))
def test_the_mixed_derivatives_of_a_power_at_whole_exponents(name):
    f, x, y = POWERS[name], np.array([2, 1e-10, 3, 0.5]), np.array([0, 0, 1, 2])

    def mixed(x, y):
        both = sc.grad(lambda x, y: xp.sum(f(x, y)), (0, 1))
        return by(f, 0, 1)(x, y), by(f, 1, 0)(x, y), by(lambda *xs: both(*xs)[0], 1)(x, y)

    def third(x, y):
        one_pass = sc.partials(lambda p, y: f(p, y[:, None]), (0, 0))
        return by(f, 0, 0, 1)(x, y), by(lambda y: one_pass(x[:, None], y)[0], 0)(y)

    for found in on_float32(mixed, x, y):
        np.testing.assert_allclose(found, x ** (y - 1) * (1 + y * np.log(x)), 1e-5)
    for found in on_float32(third, x, y):
        np.testing.assert_allclose(
            found, x ** (y - 2) * (2 * y - 1 + y * (y - 1) * np.log(x)), 1e-5
        )


@pytest.mark.slow_on(*TENSORFLOWS)
def test_the_derivatives_of_pow_by_its_exponent_at_zero():
    def derivatives(x, y):
        return [by(xp.pow, *order)(x, y) for order in ((1,), (0, 1), (1, 0), (0, 1, 0))]

    found = np.array(on_float32(derivatives, [0, 0, 0, 0], [0, 1, 2, 3]))
    # Of x ** y * log(x), the derivatives below the order y tend to zero, and the others diverge.
    is_zero = np.arange(4) > np.array([[0], [1], [1], [2]])
    np.testing.assert_array_equal(
        np.where(np.isfinite(found), found, NAN), np.where(is_zero, 0, NAN)
    )


@pytest.mark.backends("tensorflow")
def test_the_derivative_by_an_exponent_that_nobody_asks_for_spoils_nothing():
    total = sc.jit(lambda x, y: xp.sum(xp.pow(x, y)))
    found = by(total, 0, 0)(xp.asarray([[0.0], [-1.0]]), xp.asarray([0.0, 1, 2]))
    assert sc.to_numpy(found).tolist() == [[2], [2]]


QUOTIENTS = {"/": operator.truediv, "xp.divide": xp.divide}


@pytest.mark.parametrize("name", list(sampled(QUOTIENTS, QUOTIENTS, ["/"])))
def test_the_derivative_of_a_quotient_does_not_square_the_divisor(name):
    f, x, y = QUOTIENTS[name], np.array([[1e30, 1e-35], [3e30, 2e-35]]), np.array([1e20, 1e-23])

    def derivatives(x, y):
        forward = sc.jvp(lambda y: xp.sum(f(x, y), axis=0), y, xp.ones_like(y))[1]
        return by(f, 1)(x, y), forward, by(f, 1, 1)(x, y)

    with sc.override(**({"xla_jit": True} if BACKEND == "tensorflow" else {})):
        found = on_float32(derivatives, x, y)
    np.testing.assert_allclose(found, x.sum(0) * [-(y**-2), -(y**-2), 2 * y**-3], 1e-6)


TAILS = {
    "gelu": (xp.nn.gelu, lambda x: x * mpmath.ncdf(x), [-10, -5.5, 5]),
    "sigmoid": (xp.nn.sigmoid, mpmath.sigmoid, [-80, -30, -10]),
    "softplus": (xp.nn.softplus, lambda x: mpmath.log1p(mpmath.exp(x)), [-80, -30, 3]),
    "logaddexp": (
        lambda x: xp.logaddexp(x, 0.0),
        lambda x: mpmath.log1p(mpmath.exp(x)),
        [-30, 12, 30],
    ),
    "betaln": (lambda x: xp.special.betaln(x, 1.0), lambda x: -mpmath.log(x), [2, 11, 1e6]),
    "xlogy": (lambda x: xp.special.xlogy(x, x), lambda x: x * mpmath.log(x), [1e-25, 3, 1e25]),
    "hypot": (lambda x: xp.hypot(x, 1.0), lambda x: mpmath.hypot(x, 1), [1e-4, 1e3, 1e4]),
    "log_softmax": (
        lambda x: xp.special.log_softmax(xp.stack([x, 0 * x], axis=-1), -1)[..., 0],
        lambda x: -mpmath.log1p(mpmath.exp(-x)),
        [-20, 0, 20],
    ),
    **{
        name: (getattr(xp, name), getattr(mpmath, name), [-0.9998, 1e-5, 0.9998])
        for name in ("asin", "acos", "atanh")
    },
}


@pytest.mark.parametrize("name", list(sampled(TAILS, TAILS, ["gelu"])))
def test_derivatives_keep_their_digits_in_a_tail_and_near_an_end(name):
    f, reference, x = TAILS[name]
    with mpmath.workdps(40):
        at = [float(np.float32(v)) for v in x]
        steps = [1e-12 * (abs(v) or 1) for v in at]
        wanted = [
            [float(mpmath.diff(reference, v, n, h=h)) for v, h in zip(at, steps)] for n in (1, 2)
        ]

    def derivatives(x):
        one_pass = sc.partials(f, (0,), (0, 0))(x[:, None])
        return by(f, 0)(x), by(f, 0, 0)(x), *(y[:, 0] for y in one_pass)

    np.testing.assert_allclose(on_float32(derivatives, x), wanted * 2, 1e-5)


def test_the_gradient_of_an_entry_that_is_used_very_often_does_not_drift():
    if BACKEND in TENSORFLOWS and sc.backend.tf.__version__.startswith("2.15."):
        pytest.skip("This version sums inside each op's gradient.")

    def gradients(x, b):
        uses = (lambda b: x + b, lambda b: (x + 1) * b, lambda b: xp.broadcast_to(b, x.shape))
        picks = xp.arange(2 * x.shape[0]) % 2
        uses += (lambda b: xp.take(b, picks), lambda b: xp.take_along_axis(b[None], picks[None]))
        return [by(lambda b, use=use: use(b) * 0.1, 0)(b) for use in uses]

    np.testing.assert_allclose(on_float32(gradients, np.zeros((100_003, 2)), [1, 1]), 10000.3, 1e-5)


def normal(*shape, seed=0, is_complex=False):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return parts[0] + 1j * parts[1] if is_complex else parts[0]


def with_rank(n, rank, **options):
    return normal(n, rank, seed=1, **options) @ normal(rank, n, seed=2, **options)


SINGULAR = {
    "equal rows": normal(4, 4)[[0, 1, 2, 0]],
    "a row of zeros": normal(4, 4) * [[1], [0], [1], [1]],
    **{f"{k} short": with_rank(6, 6 - k) for k in (0, 1, 2, 3, 4)},
    "complex": with_rank(5, 3, is_complex=True),
    "zeros": np.zeros((4, 4)),
    "ones": np.ones((6, 6)),
    "nearly": with_rank(5, 3) + 1e-9 * normal(5, 5),
    "one tiny row": np.diag([1, 1, 1e-17, 1, 1]),
    "permutation": np.eye(5)[[1, 2, 4, 0, 3]],
    "three rows": with_rank(3, 1),
}


def det_derivatives(a, v, count):
    with mpmath.workdps(120):
        a, v = mpmath.matrix(a.tolist()), mpmath.matrix(v.tolist())
        steps = [mpmath.mpf(k) + 0.5 for k in range(len(a) + 1)]
        powers = mpmath.matrix([[t**k for k in range(len(steps))] for t in steps])
        series = mpmath.lu_solve(powers, [mpmath.det(a + t * v) for t in steps])
        return [float(mpmath.re(c)) * math.factorial(k) for k, c in enumerate(series)][:count]


@pytest.mark.parametrize("name", list(sampled(SINGULAR, ["equal rows"])))
def test_det_of_a_singular_matrix(name):
    a = SINGULAR[name]
    v = normal(*a.shape, seed=3, is_complex=np.iscomplexobj(a))
    wanted = det_derivatives(a, v, 4)
    if np.linalg.matrix_rank(a) <= len(a) - 4:
        wanted[3] = NAN
    check(lambda t: xp.real(xp.linalg.det(line(t, a, v))), wanted)


@pytest.mark.slow_on("jax", *TENSORFLOWS)
def test_the_gradient_of_det_is_the_matrix_of_cofactors():
    stack = np.stack([SINGULAR["equal rows"], np.diag([1e12, 1, 1e-12, 0]), normal(4, 4)])
    wanted = np.zeros_like(stack)
    for i, j in itertools.product(range(4), repeat=2):
        wanted[:, i, j] = (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(stack, i, 1), j, 2))
    found = at_zero(lambda t: sc.grad(lambda a: xp.sum(xp.linalg.det(a)))(xp.add(t, stack)))
    np.testing.assert_allclose(found, wanted, 1e-12, 1e-12)


@pytest.mark.backends("numpy", "pytorch")
def test_the_fourth_derivative_of_det_where_the_rank_is_three_short():
    a, v = SINGULAR["3 short"], normal(6, 6, seed=3)
    check(lambda t: xp.linalg.det(line(t, a, v)), det_derivatives(a, v, 5), ["rrrr"])


@pytest.mark.backends("numpy", "pytorch", *TENSORFLOWS)
def test_the_derivatives_of_slogdet_at_repeated_and_tiny_singular_values():
    a, v = np.diag([1, 1, 1e-17]), normal(3, 3) * [[1], [1], [1e-17]]
    step = np.linalg.solve(a, v)
    wanted = [math.log(1e-17), np.trace(step), -np.trace(step @ step)]
    check(lambda t: xp.linalg.slogdet(line(t, a, v))[1], wanted)


TURN = np.linalg.qr(normal(3, 3))[0]
STRAIN = normal(3, 3, seed=1) + normal(3, 3, seed=1).T
REPEATED = {"isotropic": 2 * np.eye(3), "uniaxial": TURN @ np.diag([2.0, 2, 3]) @ TURN.T}
VALUES = {
    "eigvalsh": xp.linalg.eigvalsh,
    "eigh": lambda a: xp.linalg.eigh(a)[0],
    "svdvals": xp.linalg.svdvals,
    "svd": lambda a: xp.linalg.svd(a)[1],
    "eigvals": lambda a: xp.real(xp.linalg.eigvals(a)),
    "eig": lambda a: xp.real(xp.linalg.eig(a)[0]),
}


@pytest.mark.parametrize("name", list(sampled(VALUES, ["svd"], ["eigh"])))
def test_a_function_of_repeated_values_keeps_its_first_derivative(name):
    stack = np.stack([*REPEATED.values(), np.diag([1.0, 2, 4])])
    steps = np.linalg.solve(stack, STRAIN[None])

    def energies(t):
        return xp.sum(xp.log(VALUES[name](line(t, stack, STRAIN))), axis=-1)

    def derivatives(t):
        first = sc.grad(lambda t: xp.sum(energies(t)))
        return sc.jvp(energies, t, t + 1)[1], *sc.jvp(first, t, t + 1)

    forward, reverse, second = at_zero(lambda t: derivatives(t + xp.zeros((3, 1, 1))))
    for found in forward, reverse.ravel():
        np.testing.assert_allclose(found, np.trace(steps, axis1=1, axis2=2), 1e-12)
    np.testing.assert_allclose(second.ravel(), [NAN, NAN, -np.trace(steps[2] @ steps[2])], 1e-12)


def _from_eigh(a):
    values, vectors = xp.linalg.eigh(a)
    return (vectors * values) @ xp.matrix_transpose(vectors)


def _from_svd(a):
    u, s, vh = xp.linalg.svd(a, full_matrices=False)
    return (u * s) @ vh


def _from_eig(a):
    values, vectors = xp.linalg.eig(a)
    return xp.real(xp.matmul(xp.multiply(vectors, values), xp.linalg.inv(vectors)))


#: Each product of factors is the matrix itself, and has the derivative of a linear function.
REBUILT = {
    **{f"eigh, {key}": (_from_eigh, a) for key, a in REPEATED.items()},
    "eigh, zero strain": (_from_eigh, np.zeros((3, 3))),
    "svd": (_from_svd, REPEATED["uniaxial"]),
    "svd, tall and short of rank": (_from_svd, np.outer(V, [0.3, 0.7])),
    "eig": (_from_eig, REPEATED["uniaxial"]),
    "qr": (lambda a: xp.matmul(*xp.linalg.qr(a)), with_rank(3, 1)),
}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", list(sampled(REBUILT, REBUILT)))
def test_vectors_that_are_not_determined_have_no_derivative(name, dtype):
    product, a = REBUILT[name]
    v = STRAIN[:, : a.shape[1]]

    def f(t):
        return xp.sum(xp.multiply(product(xp.astype(line(t, a, v), dtype)), v.astype(dtype)))

    assert np.isnan(orders(f, "r")[1]) and np.isnan(orders(f, "f")[1])


SEPARATED = {
    "eigh": lambda a: xp.linalg.eigh(a)[1][:, 2],
    "svd": lambda a: xp.linalg.svd(a)[0][:, 0],
    "eig": lambda a: xp.real(xp.linalg.eig(a)[1][:, 2]),
}


@pytest.mark.parametrize("name", list(sampled(SEPARATED, ["eigh"])))
def test_the_vector_of_a_separated_value_has_its_derivative_in_forward_mode(name):
    found = at_zero(
        lambda t: sc.jvp(lambda t: SEPARATED[name](line(t, np.diag([1, 1, 3.0]), STRAIN)), t, t + 1)
    )
    np.testing.assert_allclose(found[1], [*STRAIN[:2, 2] / 2, 0], 0, 1e-14)


@pytest.mark.backends("numpy", "pytorch")
def test_a_cotangent_of_zero_does_not_show_that_a_vector_is_unused():
    """Here all cotangents of the repeated pair are zero, and the true gradient is not."""

    def shear(a):
        values, vectors = xp.linalg.eigh(a)
        strain = (vectors * xp.log(values)) @ xp.matrix_transpose(vectors)
        return strain[0, 1] + strain[2, 2]

    assert np.isnan(sc.to_numpy(sc.grad(shear)(np.diag([1, 1, 3.0])))[0, 1])


@pytest.mark.backends("numpy", "pytorch", "paddle")
class TestNearRepeatedValues:
    def test_equal_values_share_their_derivative(self):
        block = TURN[:, :2].T @ STRAIN @ TURN[:, :2]
        a = REPEATED["uniaxial"]
        check(lambda t: xp.linalg.eigvalsh(line(t, a, STRAIN))[0], [2, np.trace(block) / 2])

    def test_small_values_are_told_apart(self):
        a = np.diag([1, 1e-20, 1e-18])
        gradient = sc.grad(lambda a: xp.sum(xp.log(xp.linalg.eigvalsh(a))))(a)
        np.testing.assert_allclose(sc.to_numpy(gradient), np.linalg.inv(a), 1e-12)

    def test_values_that_are_merely_close_keep_their_vectors_derivative(self):
        a = TURN @ np.diag([2, 2 + 1e-6, 3]) @ TURN.T
        gradient = sc.grad(lambda a: xp.sum(xp.multiply(_from_eigh(a), STRAIN)))(a)
        np.testing.assert_allclose(sc.to_numpy(gradient), STRAIN, 0, 1e-7)

    def test_the_null_vector_of_a_tall_matrix_has_a_derivative(self):
        a = normal(5, 2) @ normal(2, 3, seed=1)
        sc.check_derivatives(
            lambda a: xp.square(xp.linalg.svd(a, full_matrices=False).Vh[-1]), a, order=1
        )

    @pytest.mark.parametrize("turn", [np.eye(3), TURN], ids=["exact", "split"])
    def test_a_value_that_lacks_a_vector_has_no_derivative(self, turn):
        a = turn @ np.array([[2.0, 1, 0], [0, 2, 0], [0, 0, 3]]) @ turn.T
        assert np.isnan(orders(lambda t: VALUES["eigvals"](line(t, a, STRAIN))[0], "r")[1])


@pytest.mark.exhaustive
def test_the_third_derivative_of_qr():
    a, v = normal(3, 3), normal(3, 3, seed=1)
    wanted = [np.sum(a * a), 2 * np.sum(a * v), 2 * np.sum(v * v), 0]
    check(lambda t: xp.sum(xp.linalg.qr(line(t, a, v))[1] ** 2), wanted, ["rrr"])


def _matrices(x):
    return xp.einsum("ni,nj->nij", x, x) + xp.eye(3)


OF_POINTS = {
    "norm": lambda x: xp.linalg.vector_norm(x, axis=1, keepdims=True),
    "max and sort": lambda x: xp.max(x, axis=1, keepdims=True) * xp.sort(x),
    "indices": lambda x: xp.take(x, [2, 0], axis=1) * x[:, ::2],
    "fft": lambda x: xp.fft.irfft(xp.fft.rfft(x * x), n=3),
    "solve": lambda x: xp.linalg.solve(_matrices(x), x[..., None])[..., 0],
    "eigvalsh": lambda x: xp.linalg.eigvalsh(_matrices(x)),
    "vmap": lambda x: sc.vmap(sc.grad(lambda p: xp.sum(xp.sin(p))))(x),
    "scan of all points": lambda x: sc.scan(lambda c, _: (xp.sin(c), None), x, None, length=2)[0],
    "cond": lambda x: sc.cond(xp.asarray(True), xp.sin, xp.cos, x),
}


@pytest.mark.parametrize("name", list(sampled(OF_POINTS, OF_POINTS, ["norm"])))
def test_no_points_give_a_weight_gradient_of_zero(name):
    def loss(t):
        terms = sc.partials(lambda x: OF_POINTS[name](x * t), (), (0,), (1, 1))(xp.zeros((0, 3)))
        assert all(y.shape[0] == 0 for y in terms)
        return sum(xp.sum(y * y) for y in terms)

    assert at_zero(sc.value_and_grad(loss)) == (0, 0)
