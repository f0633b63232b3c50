"""Under a float32 default, a 64-bit value or a large integer is kept or refused."""

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp

TIMES = np.array([1.7e9, 1.7e9 + 1])


@pytest.fixture(autouse=True)
def _float32(unoptimized):
    with sc.override(default_float="float32"):
        yield


@pytest.fixture
def _wide():
    if "float64" not in xp.__array_namespace_info__().dtypes():
        pytest.skip("This version of JAX refuses them.")


def gap(t):
    return t[1] - t[0]


def through_callback(t):
    return sc.callback(lambda t: t + 1, t, t)


WAYS_IN = {
    "asarray": lambda: gap(xp.asarray(TIMES)),
    "op": lambda: xp.diff(TIMES)[0],
    "jit": lambda: sc.jit(gap)(TIMES),
    "closure": lambda: sc.jit(lambda: gap(xp.asarray(TIMES)))(),
    "grad": lambda: sc.grad(lambda t: gap(t) ** 2 / 2)(TIMES)[1],
    "vmap": lambda: sc.vmap(gap)(TIMES[None])[0],
    "scan": lambda: sc.scan(lambda last, t: (t, t - last), xp.asarray(TIMES)[0], TIMES)[1][1],
    "callback": lambda: sc.jit(lambda t: gap(through_callback(t)))(TIMES),
    "operator": lambda: gap(xp.zeros(2, dtype="float64") + TIMES),
    "complex": lambda: xp.imag(sc.jit(gap)(TIMES * 1j)),
    "spectrum": lambda: gap(sc.grad(lambda t: xp.real(xp.fft.rfft(t))[1] ** 2 / 4)(TIMES)),
    "integers": lambda: sc.jit(lambda n: gap(n) // 2**32)(np.array([0, 2**32])),
}


@pytest.mark.usefixtures("_wide")
@pytest.mark.parametrize("way", WAYS_IN)
def test_a_64_bit_value_is_kept(way):
    assert sc.to_numpy(WAYS_IN[way]()) == 1


@pytest.mark.usefixtures("_wide")
def test_numbers_beside_float64_keep_their_digits():
    def f(x):
        return xp.sum(0.1 * x * x + xp.log10(x))

    x = np.array([3.0])
    for gradient in (sc.grad(f), sc.jit(sc.grad(f))):
        assert sc.to_numpy(gradient(x)) == pytest.approx(0.6 + 1 / (3 * np.log(10)), rel=1e-14)


@pytest.mark.usefixtures("_wide")
def test_the_default_integer_has_64_bits(bkd):
    n = xp.arange(100_000)
    assert sc.to_numpy(xp.sum(n)) == 4_999_950_000
    assert sc.to_numpy(xp.max(n * n + 2**40)) == 99_999**2 + 2**40
    assert sc.to_numpy(xp.cumulative_sum(xp.astype(n, "int32"))[-1]) == 4_999_950_000
    assert sc.to_numpy(xp.prod(n[1:21])) == 2_432_902_008_176_640_000
    if bkd.jax:
        assert (n.max(), n.argmax(), (n * 0.5).dtype) == (99_999, 99_999, np.float32)


@pytest.mark.backends("jax")
def test_a_jax_that_cannot_hold_them_refuses_them(bkd, request):
    config, option = bkd.jax.config, "jax_explicit_x64_dtypes"
    if hasattr(config, option):
        xp.zeros(1)
        request.addfinalizer(lambda: config.update(option, "allow"))
        config.update(option, "error")
    for way in ("asarray", "op", "jit", "grad", "vmap", "integers"):
        with pytest.raises(sc.UnsupportedError, match="does not fit .*32"):
            WAYS_IN[way]()
    with pytest.raises(sc.UnsupportedError, match="does not fit int32"):
        xp.sum(xp.arange(100_000))
    assert sc.to_numpy(sc.jit(gap)(np.array([0.5, 1.5]))) == 1


ODD = 2**24 + 1
ROUNDING = {
    "tensor beside a float": lambda: xp.subtract(xp.asarray([ODD]), 2.0**24),
    "array beside floats": lambda: xp.subtract(np.array([ODD]), xp.ones(1)),
    "number beside floats": lambda: xp.subtract(xp.ones(1), ODD),
    "float op": lambda: xp.sin(ODD),
    "list": lambda: xp.asarray([0.5, ODD]),
    "list beyond int64": lambda: xp.asarray([2**63 + 1, -1]),
    "where": lambda: xp.where(xp.ones(1) > 0, ODD, xp.ones(1)),
    "concat": lambda: xp.concat([xp.asarray([ODD]), xp.ones(1)]),
    "interp": lambda: xp.interp(np.array([ODD]), np.array([ODD - 1, ODD + 1]), [0, 1]),
    "searchsorted": lambda: xp.searchsorted(xp.asarray([ODD]), 2.0**24),
    "grad": lambda: sc.grad(xp.sin)(ODD),
}


@pytest.mark.usefixtures("_wide")
@pytest.mark.parametrize("way", ROUNDING)
def test_an_integer_that_would_be_rounded_is_refused(way):
    with pytest.raises(sc.InvalidValueError, match="integer .* would be rounded to float32"):
        ROUNDING[way]()


@pytest.mark.usefixtures("_wide")
def test_inside_jit_an_integer_that_would_be_rounded_is_marked():
    found = sc.jit(lambda n: xp.subtract(n, 2.0**24))(np.array([ODD, ODD + 1, 2**63 - 1]))
    np.testing.assert_array_equal(sc.to_numpy(found), [np.nan, 2, np.nan])


def test_an_integer_that_would_wrap_is_refused():
    for make in (
        lambda: xp.asarray(np.array([2**40]), dtype="int32"),
        lambda: xp.arange(2**63, 2**63 + 2),
        lambda: xp.asarray(np.array([1.5, np.nan]), dtype="int32"),
        lambda: xp.full((1,), np.inf, dtype="int32"),
    ):
        with pytest.raises(sc.InvalidValueError, match="does not fit int"):
            make()


@pytest.mark.usefixtures("_wide")
def test_large_integers_are_kept_where_the_result_can_be_right():
    def results(n):
        return xp.equal(n, 2.0**24), xp.greater(n, 2.0**24), xp.less(n, 2.0**63), xp.std(n[:2])

    n = np.array([ODD - 1, ODD, 2**63 - 1])
    for found in (results(xp.asarray(n)), sc.jit(results)(n)):
        assert [sc.to_numpy(y).tolist() for y in found] == [[1, 0, 0], [0, 1, 1], [1, 1, 1], 0.5]
    assert sc.to_numpy(xp.less(xp.asarray(2.0**24), ODD))
    assert sc.to_numpy(xp.divide(xp.ones(()), 10**20 + 1)) == np.float32(1e-20)
    assert sc.to_numpy(sc.as_real(ODD)) == ODD - 1


@pytest.mark.usefixtures("_wide")
def test_operators_keep_a_large_python_integer():
    n, one = 2**53 + 1, xp.asarray(1)
    found = [one + n, n + one, one - n, n - one, one * n, n * one]
    assert [int(sc.to_numpy(y)) for y in found] == [n + 1, n + 1, 1 - n, n - 1, n, n]


@pytest.mark.usefixtures("_wide")
@pytest.mark.parametrize(("dtype", "n"), [("int32", 2**24 + 1), ("int64", 2**53 + 1)])
def test_a_matrix_product_of_integers_is_exact(dtype, n):
    a, b = xp.asarray(np.array([[n, 1]], dtype)), xp.asarray(np.array([[1], [2]], dtype))
    for y in (a @ b, xp.matmul(a, b), xp.einsum("ij,jk", a, b)):
        assert sc.to_numpy(y).tolist() == [[n + 2]]


@pytest.mark.usefixtures("_wide")
def test_linspace_keeps_large_integers():
    start = 1_700_000_000_000_000_001  # A time in nanoseconds.
    found = xp.linspace(start, start + 4, 3, dtype=xp.int64)
    assert sc.to_numpy(found).tolist() == [start, start + 2, start + 4]
