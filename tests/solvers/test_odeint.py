"""``odeint``, against SciPy and closed forms."""

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
from numpy.testing import assert_allclose

import sciconfig as sc
from sciconfig import solvers, xp
from sciconfig.solvers import _adjoint

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def numbers(tree):
    return sc.tree_map(sc.to_numpy, tree)


def predator(y, t, rates, lib=xp):
    prey, hunters = y
    return (rates[0] - hunters) * prey + 0.1 * lib.sin(t), (prey - rates[1]) * hunters


@pytest.mark.parametrize("times", [np.linspace(0, 3, 40), np.array([2.0, 2, 1, 1, -0.5])])
@pytest.mark.exhaustive_except("numpy", "pytorch")
def test_values_between_the_steps_and_backwards(float64, times):
    wanted = scipy.integrate.odeint(
        predator, (1.0, 0.5), times, ((1.5, 3), np), rtol=1e-12, atol=1e-12
    )
    found = sc.jit(lambda t: solvers.odeint(predator, (1.0, 0.5), t, (1.5, 3)))(times)
    assert_allclose(numbers(found), wanted.T, rtol=1e-6)


def gaussian(rate, y0=2.0, t=(0.25, 0.5, 1.0), **keywords):
    """``y0 exp(-rate (t² - t0²))``, summed over the times."""
    return xp.sum(solvers.odeint(lambda y, t: -2 * rate * t * y, y0, t, **keywords))


def closed_form(rate, y0=2.0, t=(0.25, 0.5, 1.0)):
    t = sc.as_real(t)
    return xp.sum(y0 * xp.exp(-rate * (t * t - t[0] * t[0])))


def test_gradients_by_a_closure_the_start_and_the_times(float64):
    point = 0.7, 2.0, np.array([1.0, 0.5, 0.5, 0.25])
    found, wanted = (
        np.hstack(numbers(sc.tree_leaves(sc.jit(sc.value_and_grad(f, (0, 1, 2)))(*point))))
        for f in (gaussian, closed_form)
    )
    assert_allclose(found, wanted, rtol=1e-6)


@pytest.mark.exhaustive_except("numpy")
def test_second_derivatives(float64):
    def curvature(f):
        def slopes(*point):
            return sum(map(xp.sum, sc.grad(f, (0, 1, 2))(*point)))

        point = 0.7, 2.0, np.array([0.25, 0.5])
        return np.hstack(numbers(sc.jit(sc.grad(slopes, (0, 1, 2)))(*point)))

    assert_allclose(curvature(gaussian), curvature(closed_form), rtol=1e-6)


@pytest.mark.exhaustive
def test_forward_mode_and_vmap(float64):
    def all_of(f):
        forward = sc.jit(lambda rate: sc.jvp(f, rate, 1e-12)[1])(0.7)
        mapped = sc.jit(sc.vmap(sc.grad(f)))(np.array([0.1, 3.0]))
        return np.hstack(numbers([forward, mapped, sc.grad(sc.jit(f))(0.7)]))

    assert_allclose(all_of(gaussian), all_of(closed_form), rtol=1e-6)


@pytest.fixture
def wide():
    with sc.override(default_float="float64"):
        yield


@pytest.mark.exhaustive
def test_a_third_derivative(wide):
    found, wanted = (sc.grad(sc.grad(sc.grad(f)))(0.7) for f in (gaussian, closed_form))
    assert_allclose(found, wanted, rtol=1e-6)


@pytest.mark.exhaustive
def test_the_adjoint_does_not_leap_over_a_pulse(wide):
    """The second state rests until the end, so only the gradient feels the first one's pulse."""

    def f(y, t, a):
        return -2e4 * (t - 0.5) * y[0] * (abs(t - 0.5) < 0.03), a * y[0]

    def total(a):
        return solvers.odeint(f, (np.exp(-9.0), 0.0), [0.47, 100], a)[1][-1]

    assert_allclose(sc.grad(total)(0.0), np.pi**0.5 / 100 + 99.47 * np.exp(-9), rtol=1e-3)


def test_the_gradient_of_the_heat_equation(wide, monkeypatch):
    """Backwards, its errors would grow by exp(110). A small stack of checkpoints runs full."""
    monkeypatch.setattr(_adjoint, "_CHUNK", 8)
    monkeypatch.setattr(_adjoint, "_SLOTS", 3)
    matrix = 30 * (np.eye(8, k=1) + np.eye(8, k=-1) - 2 * np.eye(8))
    y0, target = np.random.default_rng(0).normal(size=(2, 8))

    def loss(scale, y0):
        ys = solvers.odeint(lambda y, t: scale * (matrix @ y) + 1, y0, [0, 0.02, 1], rtol=1e-6)
        return xp.sum(ys[1:] * target)

    def exact(scale, y0):
        rest = np.linalg.solve(scale * matrix, -np.ones(8))
        states = [rest + scipy.linalg.expm(t * scale * matrix) @ (y0 - rest) for t in (0.02, 1)]
        return sum(states) @ target

    by_scale, by_y0 = sc.grad(loss, (0, 1))(1.0, y0)
    assert_allclose(by_scale, (exact(1 + 1e-6, y0) - exact(1 - 1e-6, y0)) / 2e-6, rtol=1e-4)
    assert_allclose(by_y0, [exact(1, y0 + h) - exact(1, y0) for h in np.eye(8)], atol=1e-5)


def final(f, y0, end, *args):
    return solvers.odeint(f, y0, [0, end], *args)[-1]


#: A function of one number, the point, and the derivative there.
HARD = {
    "saturates": (
        lambda a: final(lambda y, t: y * (1 - y), a, 20),
        1e-3,
        np.exp(-20) / (1e-3 + 0.999 * np.exp(-20)) ** 2,
    ),
    "rests at zero": (
        lambda a: final(lambda y, t: a * xp.cos(10 * t), 0.0, 1),
        0.0,
        np.sin(10) / 10,
    ),
    "rests while it would decay": (lambda a: final(lambda y, t: -5 * y, a, 1), 0.0, np.exp(-5)),
    "tiny cotangent": (lambda a: 1e-30 * final(lambda y, t: -a * y, 1.0, 1), 1.0, -1e-30 / np.e),
    "switches on": (lambda a: final(lambda y, t: xp.where(t < 0.3, a, 0), 0.0, 1), 1.0, 0.3),
    "complex": (lambda a: xp.imag(final(lambda y, t: 1j * a * y, 1 + 0j, 2)), 1.0, 2 * np.cos(2)),
    "no time": (lambda a: xp.sum(solvers.odeint(lambda y, t: y, a, [1, 1])), 1.0, 2),
    "one time": (lambda a: xp.sum(solvers.odeint(lambda y, t: y, a, [1])), 1.0, 1),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=pytest.mark.exhaustive if x == "saturates" else ()) for x in HARD],
)
def test_a_hard_gradient(wide, name):
    f, point, wanted = HARD[name]
    assert_allclose(sc.grad(f)(point), wanted, rtol=1e-5)


def test_float32_with_its_default_tolerances():
    found = sc.value_and_grad(gaussian)(0.7)
    assert found[1].dtype == "float32"
    assert_allclose(found, sc.value_and_grad(closed_form)(0.7), rtol=1e-4)


def test_f_is_not_called_beyond_the_last_time(wide):
    assert_allclose(final(lambda y, t: xp.sqrt(1 - t), 0.0, 1), 2 / 3, rtol=1e-6)


FAILURES = {
    "max_steps": (lambda y, t, a: -a * y, [0, 9], {"max_steps": 3}, "max_steps = 3"),
    "blows up": (
        lambda y, t, a: a * y * y,
        [0, 0.5, 2],
        {"rtol": 1e-3},
        "underflowed at t = (1|0.99)",
    ),
    "nan": (lambda y, t, a: xp.sqrt(a - t), [0, 2], {"rtol": 1e-3}, "underflowed"),
    "order": (lambda y, t, a: -a * y, [0, 2, 1], {}, "out of order"),
}


@pytest.mark.exhaustive_except("numpy", "pytorch")
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(x, marks=() if x == "max_steps" else pytest.mark.backends("numpy"))
        for x in FAILURES
    ],
)
def test_a_failure_raises_or_is_nan(float64, name):
    f, times, keywords, message = FAILURES[name]

    def first(y0, a):
        return solvers.odeint(f, y0, times, a, **keywords)[1]

    with pytest.raises(sc.InvalidValueError, match=message):
        first(1.0, 1.0)
    found = sc.jit(sc.value_and_grad(first, (0, 1)))(1.0, 1.0)
    assert np.isnan(numbers(sc.tree_leaves(found))).all()


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((xp.add, 1.0, 2.0), {}, r"t has shape \[\]"),
        ((3, 1.0, [0, 1]), {}, "f = 3 is not a function"),
        ((xp.add, {}, [0, 1]), {}, "y0 is empty"),
        ((lambda y, t: (y, y), (1.0,), [0, 1]), {}, "structure"),
        ((lambda y, t: 1j * y, 1.0, [0, 1]), {}, "The result of f has complex"),
        ((xp.add, 1.0, [0, 1]), {"rtol": 0}, "rtol = 0"),
    ],
)
def test_bad_input_is_named(arguments, keywords, message):
    with pytest.raises(sc.InvalidValueError, match=message):
        solvers.odeint(*arguments, **keywords)


@pytest.mark.backends("numpy")
@pytest.mark.parametrize("y0", [0.9, 1.0, 1.3, 3.0])
def test_a_blow_up_in_float32_ends_at_once(y0):
    with pytest.raises(sc.InvalidValueError, match="underflowed"):
        solvers.odeint(lambda y, t: y * y, y0, [0, 2], max_steps=1000)


@pytest.mark.exhaustive_except("numpy")
def test_hmax_finds_a_pulse(bkd):
    def total(height):
        def pulse(y, t):
            return height * xp.exp(-xp.square(t - 20))

        return solvers.odeint(pulse, 0.0, [0, 60], hmax=2)[-1]

    found = sc.tree_map(sc.to_numpy, sc.value_and_grad(total)(1.0))
    np.testing.assert_allclose(found, np.pi**0.5, rtol=1e-4)


@pytest.mark.backends("numpy", "pytorch")
@pytest.mark.parametrize("t", [[1e8, 1e8 + 1], 1_700_000_000 + np.arange(0, 600, 60)])
def test_times_that_float32_rounds_together(t):
    with pytest.raises(sc.InvalidValueError, match="too close together"):
        solvers.odeint(lambda y, t: -y, 1.0, t)


def test_a_list_is_not_a_vector():
    with pytest.raises(
        sc.InvalidValueError, match="result of f is .*, where y0 has .* as a tensor"
    ):
        solvers.odeint(lambda y, t: xp.stack([y[1], -y[0]]), [1.0, 0.0], [0, 1])
