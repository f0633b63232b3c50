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
    assert sc.to_numpy(sc.jit(gap)(np.array([0.5, 1.5]))) == 1
