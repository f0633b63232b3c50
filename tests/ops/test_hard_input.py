"""Input on which a textbook formula, or a framework's own kernel, gives a finite wrong number."""

import numpy as np
import pytest
from scipy import special
from support import BACKEND, TENSORFLOWS

import sciconfig as sc
from sciconfig import xp

pytestmark = pytest.mark.usefixtures("unoptimized")


def both_ways(function, *arrays):
    """The result eagerly, and under ``jit``, where no branch can depend on the values."""
    tensors = [xp.asarray(x) for x in arrays]
    is_slow = BACKEND in ("jax", *TENSORFLOWS)  # They compile or run each op by itself.
    return [sc.to_numpy(f(*tensors)) for f in (function, sc.jit(function))[is_slow:]]


def test_det_of_three_rows_keeps_what_the_rows_have_in_common():
    whole = [[[1, 2, 3], [4, 5, 6], [7, 8, 9]], [[0, 2, 1], [3, 1, 4], [-3, 5, 9]]]
    stack = np.float32([*whole, np.zeros((3, 3)), 30000 + 3 * np.eye(3)])
    for found in both_ways(xp.linalg.det, stack):
        assert found[:3].tolist() == [0, -60, 0]
        assert found[3] == pytest.approx(9 * 90003, rel=1e-3)


def test_det_is_right_where_a_product_of_pivots_leaves_the_range():
    diagonals = [
        [1e30, 1e30, 1e-30, -1e-30],
        [1e-30, 1e-30, 1e30, 1e30],
        [2, 3, 5, 7],
        [1, 0, 1, 1],
    ]
    for found in both_ways(xp.linalg.det, np.float32([np.diag(d)[::-1] for d in diagonals])):
        assert found[:2] == pytest.approx([-1, 1], rel=1e-4)
        assert found[2:].tolist() == [210, 0]


@pytest.mark.parametrize(
    "order", [2, 8, *[pytest.param(n, marks=pytest.mark.exhaustive) for n in (-3, 300)]]
)
def test_a_norm_that_fits_is_right_and_so_is_its_gradient(order):
    scales, v = np.array([[5e37], [1e19], [1], [1e-7], [1e-24], [1e-36]]), np.array([3.0, 4.0])
    size = np.linalg.norm(v / 4, order) * 4

    def norms(x):
        return xp.linalg.vector_norm(x, axis=1, keepdims=True, ord=order)

    for found in both_ways(norms, np.float32(scales * v)):
        np.testing.assert_allclose(found, scales * size, 1e-6)
    for found in both_ways(sc.grad(lambda x: xp.sum(norms(x))), np.float32(scales * v)[1:-1]):
        np.testing.assert_allclose(found, [(v / size) ** (order - 1)] * 4, 1e-4, 1e-12)


def test_the_gradient_of_a_weighted_norm_at_the_ends_of_the_range():
    x, weights = np.float32([[3e37, 4e37], [3e-37, 4e-37]]), np.float32([1e3, 1e-3])

    def gradient(x):
        return sc.vjp(lambda x: xp.linalg.vector_norm(x, axis=1), x)[1](xp.asarray(weights))

    for found in both_ways(gradient, x):
        np.testing.assert_allclose(found, np.outer(weights, [0.6, 0.8]), 1e-6)


def test_the_statistics_of_long_columns_do_not_drift():
    row = np.float32([293.15, 101.3])
    x = xp.asarray(np.tile(row, (300_007, 1)))
    np.testing.assert_allclose(sc.to_numpy(xp.mean(x, axis=0)), row, 1e-6)
    np.testing.assert_allclose(sc.to_numpy(xp.cumulative_sum(x, axis=0))[-1], row * 300_007, 2e-6)
    assert sc.to_numpy(xp.std(x, axis=0)).tolist() == [0, 0]


@pytest.mark.parametrize(
    "axis", [(0, 2), *[pytest.param(a, marks=pytest.mark.exhaustive) for a in (0, (0, 1), 2, None)]]
)
def test_long_sums_keep_their_axes_and_derivatives(axis):
    x = np.random.default_rng(0).integers(-4, 5, (131, 3, 1031)).astype("float32")

    def results(x):
        total = xp.sum(x, axis=axis, keepdims=True)
        return total, sc.grad(lambda x: xp.sum(xp.sum(x, axis=axis) ** 2) / 2)(x)

    total, gradient = map(sc.to_numpy, sc.jit(results)(x))
    np.testing.assert_array_equal(total, x.sum(axis, keepdims=True), strict=True)
    np.testing.assert_array_equal(gradient, np.broadcast_to(total, x.shape))


def test_partials_pass_through_the_stable_forms():
    def f(x):
        wide = x[:, :1] * xp.ones(2000)
        rows = xp.reshape(xp.concat([x, x * x, x**3], axis=1), (-1, 3, 3))
        ends = xp.cumulative_sum(wide, axis=1)[:, -1] / 2000
        terms = [xp.mean(wide, axis=1) * ends, xp.prod(x, axis=1), xp.linalg.det(rows)]
        return xp.stack([*terms, xp.linalg.vector_norm(x, axis=1)], axis=1)

    (found,) = sc.jit(sc.partials(f, (0, 0)))(np.float32([[1, 2, 2], [1, 4, 8]]))
    # The determinant is a b c (b - a) (c - a) (c - b).
    wanted = [[2, 0, 0, 8 / 27], [2, 0, 128 * (6 - 24), 80 / 729]]
    np.testing.assert_allclose(sc.to_numpy(found), wanted, 1e-4, 1e-4)


def test_a_product_that_fits_is_right_in_any_order():
    x = np.float32([[1e30, 1e-30] * 4, [1e-30, 1e30, 1e30, 1e-30] * 2, [2, 0, 3, 1] * 2])
    for found in both_ways(lambda x: xp.prod(x, axis=1), x):
        np.testing.assert_allclose(found, [1, 1, 0], 1e-6)
    for found in both_ways(lambda x: xp.cumulative_prod(x, axis=1), x):
        np.testing.assert_allclose(found, np.cumprod(x, 1), 1e-6)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("count", [1, pytest.param(600, marks=pytest.mark.backends("jax"))])
def test_a_product_may_leave_the_range_on_the_way(count):
    rows = [[1e30] * 4 + [1e-30] * 4, [1e-30] * 4 + [1e30] * 4, [1e30] * 7 + [0], [3e38] * 8]
    for found in both_ways(lambda x: xp.prod(x, axis=1), np.float32(rows * count)):
        np.testing.assert_allclose(found, [1, 1, 0, np.inf] * count, 1e-6)


@pytest.mark.backends("jax")
def test_both_branches_of_a_large_product_have_its_gradient():
    gradient = sc.jit(sc.grad(lambda x: xp.sum(xp.prod(x, axis=1))))
    for row, wanted in ([2, 0, 3, 1], [0, 6, 0, 0]), ([1e30, 1e-30] * 2, [1e-30, 1e30] * 2):
        np.testing.assert_allclose(gradient(np.float32([row] * 1024)), [wanted] * 1024, 1e-6)


@pytest.mark.parametrize(("name", "size"), [("var", 3e19), ("std", 3e38)])
def test_a_spread_that_fits_is_right_and_so_is_its_gradient(name, size):
    x = np.float32([[size, -size, 0, 0, 0, 0, 0, 0], [1e6 + 1, 1e6 - 1, *[1e6] * 6], [1e30] * 8])
    deviations = x - x.mean(1, float, keepdims=True)

    def results(x):
        y, pullback = sc.vjp(lambda x: getattr(xp, name)(x, axis=1, keepdims=True), x)
        return xp.concat([y, pullback(xp.ones_like(y) * 64)], axis=1)

    wanted = getattr(np, name)(deviations, 1, keepdims=True)
    gradient = 16 * deviations if name == "var" else 16 * np.sign(deviations)
    for found in both_ways(results, x):
        np.testing.assert_allclose(found, np.hstack([wanted, gradient]), 1e-6, 1e-6)


def test_interp_beside_values_that_are_not_finite():
    knots, values = np.arange(6.0), [-np.inf, 5, np.inf, np.inf, np.nan, 1]
    points = np.arange(-1, 6, 0.25)
    for found in both_ways(xp.interp, *map(np.float32, (points, knots, values))):
        np.testing.assert_array_equal(found, np.interp(points, knots, values))


@pytest.mark.parametrize("count", [5000, pytest.param(200_000, marks=pytest.mark.exhaustive)])
def test_lstsq_keeps_the_intercept_and_still_finds_the_rank(count):
    t = np.arange(count, dtype="float32")
    one, y = np.ones_like(t), 300 + t / 8
    noise = np.sin(np.pi * np.arange(count)).astype("float32")
    thirds = [one, noise, *([t / 3, t / 7 + 0.1] if count < 10_000 else [])]
    stack = np.stack([np.stack([one, t, third], 1) for third in thirds])
    for found in both_ways(xp.linalg.lstsq, stack, y):
        for a, x in zip(stack, found):
            wanted = np.linalg.lstsq(a.astype(float), y, rcond=2e-7)[0]
            assert np.linalg.norm(x) == pytest.approx(np.linalg.norm(wanted), rel=0.02)
            np.testing.assert_allclose(a @ x, y, 1e-4)


def test_the_gradient_of_lstsq_keeps_the_same_rank():
    t = np.arange(5000, dtype="float32")
    a = xp.asarray(np.stack([np.ones_like(t), t], 1))
    gradient = sc.to_numpy(sc.jit(sc.grad(lambda y: xp.linalg.lstsq(a, y)[0]))(t))
    assert gradient.sum() == pytest.approx(1, rel=1e-3)


@pytest.mark.backends("jax")
def test_no_identity_is_baked_into_a_program(bkd):
    def f(a):
        la = xp.linalg
        total = la.inv(a) + la.pinv(a) + la.lstsq(a, a) + la.solve_triangular(a, a)
        return xp.sum(total) + la.slogdet(a)[1] + la.det(a) + la.trace(a)

    x = bkd.jax.ShapeDtypeStruct((300, 300), "float32")
    assert all(np.size(c) < 300 for c in bkd.jax.make_jaxpr(sc.grad(f))(x).consts)


def test_the_derivative_of_a_quotient_does_not_square_the_divisor():
    x, y = np.float32([1e30, 1e-30]), np.float32([1e25, 1e-25])
    for found in both_ways(sc.grad(lambda x, y: xp.sum(xp.divide(x, y)), 1), x, y):
        np.testing.assert_allclose(found, [-1e-20, -1e20], 1e-6)


def test_silu_outlasts_the_sigmoid_in_the_left_tail():
    x = np.float32([-88, -2, 0, 100])
    for found in both_ways(xp.nn.silu, x):
        np.testing.assert_allclose(found, x / (1 + np.exp(-np.float64(x))), 1e-6)


def test_gelu_keeps_its_left_tail():
    x = np.float32([-12, -6, -3, 0, 4])
    for found in both_ways(xp.nn.gelu, x):
        np.testing.assert_allclose(found, x * special.ndtr(np.float64(x)), 3e-5)


@pytest.mark.backends(*TENSORFLOWS)
def test_a_large_power_keeps_its_digits_and_its_special_values():
    rng = np.random.default_rng(0)
    x = np.r_[1 + np.geomspace(1e-15, 0.4, 100) * rng.choice([-1, 1], 100), rng.uniform(1, 9, 100)]
    y = rng.uniform(-650, 700, 200) / np.log(x)
    x = np.r_[x, -1.1, -0.0, 0, 4, 1, np.inf, np.nan, 9, -1.1]
    y = np.r_[y, 901, 101, -101, 100, np.inf, 20, 20, 1e3, 20.5]
    with sc.override(default_float="float64"), np.errstate(all="ignore"):
        for f in (xp.pow, sc.jit(xp.pow)):
            found = sc.to_numpy(f(xp.asarray(x), xp.asarray(y)))
            np.testing.assert_allclose(found, np.power(x, y), 7e-16)
            assert np.signbit(found[201]) and found[203] == 2.0**200


@pytest.mark.backends("tensorflow.compat.v1")
@pytest.mark.parametrize("axis", [0, 1, None])
def test_sums_over_an_open_length_do_not_drift(bkd, axis):
    x = bkd.tf.placeholder("float32", (None, None if axis else 2))
    total, mean = xp.sum(x, axis=axis, keepdims=True), xp.mean(x, axis=axis)
    results = total, mean, bkd.tf.gradients(total, x)[0], xp.cumulative_sum(x, axis=axis or 0)
    long = np.tile(np.float32([293.15, 101.3]), (300_007, 1))
    with bkd.tf.Session() as session:
        for rows in (long.T if axis else long, np.float32([[1, np.inf]])):
            found = session.run(results, {x: rows})
            np.testing.assert_allclose(found[0], rows.sum(axis, float, keepdims=True), 1e-6)
            np.testing.assert_allclose(found[1], rows.mean(axis, float), 1e-6)
            assert (found[2] == 1).all()
            np.testing.assert_allclose(found[3], rows.cumsum(axis or 0, float), 1e-6)
        assert not session.run(total, {x: long[:0]}).any()


def test_float16_is_not_summed_in_float16():
    def results(x, ids):
        totals = xp.segment_sum(x[:50], ids, 1), xp.scatter_add(x[:1], ids, x[:50])
        return xp.mean(x), xp.mean(x[:100]), xp.nn.softmax(x)[0], *totals

    found = sc.jit(results)(np.full(2**16, 1001, "float16"), np.zeros(50, int))
    for y, wanted in zip(map(sc.to_numpy, found), np.float16([1001, 1001, 2**-16, 50050, 51051])):
        assert y.dtype == "float16" and y == wanted


def test_long_segments_do_not_drift():
    x, ids = np.full((300_007, 2), 0.1, "float32"), np.arange(300_007) % 3 // 2
    for found in both_ways(lambda x, ids: xp.segment_sum(x, ids, 3), x, ids):
        np.testing.assert_allclose(found, [[20000.5] * 2, [10000.2] * 2, [0, 0]], 1e-5)


@pytest.mark.parametrize(
    "xla", [False, pytest.param(True, marks=pytest.mark.backends("tensorflow"))]
)
def test_a_compiler_keeps_a_quotient_exact_and_a_nan(xla):
    def results(x, y):
        quotients = [xp.divide(x, 41.0), xp.divide(x, y), xp.divide(np.float32([41, 82]), y)]
        return xp.stack(
            [*quotients, xp.divide(x, xp.multiply(y, -0.0)), xp.log(xp.pow(-x, y + 0.5))]
        )

    with sc.override(**{"xla_jit": True} if xla else {}), np.errstate(all="ignore"):
        for found in both_ways(results, np.float32([41, 82]), np.array(41, "float32")):
            np.testing.assert_array_equal(found, [[1, 2]] * 3 + [[-np.inf] * 2, [np.nan] * 2])


def test_powers_of_a_complex_zero():
    for found in both_ways(xp.pow, np.complex64([0, 0, 0, 1j]), np.complex64([0, 2, 0.5, 2])):
        np.testing.assert_allclose(found, [1, 0, 0, -1], atol=1e-6)


def test_a_product_that_underflows_keeps_its_gradient():
    def gradients(x):
        return xp.stack([sc.grad(xp.prod)(x), sc.grad(lambda x: xp.cumulative_prod(x)[2])(x)])

    for found in both_ways(gradients, np.float32([1e-30, 1e-30, 2])):
        np.testing.assert_allclose(found, [[2e-30, 2e-30, 0]] * 2, 1e-6)


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_takes_a_row_that_ends_in_nans(side):
    row, x = np.float32([1, 2, np.nan, np.nan, np.nan]), np.float32([0, 1, 2, 3, np.inf, np.nan])
    for found in both_ways(lambda row, x: xp.searchsorted(row, x, side=side), row, x):
        assert found.tolist() == np.searchsorted(row, x, side).tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("base", "least", "most"), [(2, -126, 126), (10, 0, 10)])
def test_the_logarithm_of_a_power_of_the_base_is_whole(dtype, base, least, most):
    exponents = np.arange(least, most + 1)
    x = np.array([float(base) ** int(n) for n in exponents], dtype)
    with sc.override(default_float=dtype):
        for found in both_ways(getattr(xp, f"log{base}"), x):
            assert found.tolist() == exponents.tolist()


def test_the_norm_of_order_zero_counts_a_nan():
    assert sc.to_numpy(xp.linalg.vector_norm(xp.asarray([np.nan, 0, 1]), ord=0)) == 2


def test_the_derivative_of_elu_keeps_its_left_tail():
    assert sc.to_numpy(sc.grad(xp.nn.elu)(-30.0)) == pytest.approx(np.exp(-30), 1e-6, 0)


@pytest.mark.backends("numpy")
def test_a_mixed_derivative_of_the_power_operator_at_exponent_zero(bkd):
    assert sc.grad(lambda y: sc.grad(lambda x: x**y)(2.0))(0.0) == 0.5


def test_interp_between_knots_whose_difference_overflows(bkd):
    knots = xp.asarray([-3e38, 3e38], dtype=xp.float32)
    found = xp.interp(xp.asarray([0.0, 1.5e38], dtype=xp.float32), knots, [0.0, 1.0])
    assert bkd.to_numpy(found).tolist() == [0.5, 0.75]


@pytest.mark.backends("tensorflow", "tensorflow.compat.v1")
def test_two_negations_around_a_reshape_cancel(bkd):
    def twice(x):
        return -xp.reshape(-xp.exp(x), (2, 1))

    x = xp.zeros(2) + bkd.Variable(np.zeros(2, "float32"))
    for found in (twice(x), sc.jit(twice)(x), sc.jit(lambda y: y + 0)(twice(x))):
        assert bkd.to_numpy(found).tolist() == [[1], [1]]


@pytest.mark.backends("numpy", "jax")
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_eigenvalues_at_the_ends_of_the_range(bkd, scale):
    values = xp.linalg.eigvals(xp.asarray(np.float32([[2, 1], [0, 3]]) * np.float32(scale)))
    np.testing.assert_allclose(bkd.to_numpy(values), [2 * scale, 3 * scale], rtol=1e-5)


@pytest.mark.parametrize(("stop", "step"), [(10**18 + 1, 10**16), (-(2**63) + 1, -(2**61))])
def test_arange_counts_large_integers_exactly(bkd, stop, step):
    with sc.override(default_float="float64"):
        assert bkd.to_numpy(xp.arange(2, stop, step)).tolist() == [*range(2, stop, step)]
        assert bkd.to_numpy(xp.arange(0, stop, step)).tolist() == [*range(0, stop, step)]


def test_a_product_over_several_axes_may_leave_the_range_on_the_way():
    x = np.float32([[[1e30, 1e30], [1e30, 1e30]], [[1e-30, 2e-30], [1e-30, 0]]])
    for found in both_ways(lambda x: xp.prod(x, axis=(0, 2), keepdims=True), x):
        np.testing.assert_allclose(found, [[[2], [0]]], 1e-6)


@pytest.mark.backends("numpy", "pytorch")
def test_the_gradient_of_a_product_of_zeros_and_huge_factors():
    gradient = sc.grad(lambda x: xp.sum(xp.prod(x, axis=1)))
    x = np.float32([[1e30, 0, 1e30, 0, 1e30], [1e30, 0, 1e3, 1e30, 1e-30]])
    for found in both_ways(gradient, x):
        np.testing.assert_allclose(found, [[0] * 5, [0, 1e33, 0, 0, 0]], 1e-5)


@pytest.mark.backends("numpy", "pytorch")
@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_gradient_of_a_fit_does_not_depend_on_its_units(scale):
    a, b = np.float32([[2, 1], [1, 3], [0, 1]]), np.float32([1, -2, 4])
    gradient = sc.grad(lambda a, b: xp.sum(xp.linalg.lstsq(a, b)))
    wanted = both_ways(gradient, a, b)[0]
    for found in both_ways(gradient, a * np.float32(scale), b * np.float32(scale)):
        np.testing.assert_allclose(found * scale, wanted, atol=1e-5)
