"""``check_derivatives`` passes what is right, and names what is not."""

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import backend as bkd

X = np.array([0.3, -0.8, 0.0])


def right_below(order):
    """Zero, with derivatives that are zero up to the one of this order."""
    return lambda x: (x - bkd.stop_gradient(x)) ** order


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: x**5, 0 * X),
        (lambda x: bkd.sin(x) ** 2 + bkd.cos(x) ** 2 - 1, X),
        (lambda x: bkd.sin(3000 * x), X),
        (lambda x: 1e-20 * bkd.exp(x), X),
        (lambda x: 1e9 + bkd.exp(x), X),
        (lambda x: bkd.log(x), np.array([1e-7, 1.0, 1e7])),
        (lambda x: bkd.sin(x), np.array([1e5, 1e-9])),
        (lambda x: bkd.relu(x), X + 1e-6),
        (lambda x: bkd.tanh(x), X.astype("float32")),
        (lambda x: x * x * abs(x), X + 1j),
        (lambda x: x * x, X[:0]),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_right_derivatives_pass_at_any_scale(f, x):
    sc.check_derivatives(f, x, order=3)


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: bkd.sin(x) + 1e-4 * bkd.stop_gradient(x), X),
        (lambda x: 1e-20 * x * bkd.stop_gradient(x), X),
        (lambda x: x * bkd.stop_gradient(x), 1e-3 * X),
        (lambda x: [2e11 * x, x * bkd.stop_gradient(x)], X),
        (lambda x: x * bkd.stop_gradient(x), X.astype("float32")),
        (lambda x: bkd.sqrt(x * x), X),
        (lambda x: bkd.cast(x > 0, "float64"), X),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_wrong_derivatives_fail_at_any_scale(f, x):
    with pytest.raises(AssertionError, match="order 1"):
        sc.check_derivatives(f, x)


def test_the_order_mode_and_argument_are_named(backend):
    def model(count, x, weights):
        return count * x * weights["a"] + right_below(2)(weights["b"][0]), "label"

    arguments = 3, X, {"a": X + 2, "b": [X]}
    sc.check_derivatives(model, *arguments, order=1)
    words = r"order 2 of model by argument 2\['b'\]\[0\] is wrong in reverse mode"
    with pytest.raises(AssertionError, match=words):
        sc.check_derivatives(model, *arguments)


def test_a_fault_of_forward_mode_alone_is_found():
    from autograd.extend import defjvp, defvjp, primitive

    double = primitive(lambda x: 2 * x)
    defvjp(double, lambda y, x: lambda g: 2 * g)
    defjvp(double, lambda t, y, x: 3 * t)
    with pytest.raises(AssertionError, match="order 1 .* argument 0 is wrong in forward mode"):
        sc.check_derivatives(double, X)


def test_a_check_that_would_compare_nothing_is_refused():
    for f, x, order in [(bkd.sin, 1, 2), (lambda x: x > 0, X, 2), (bkd.sin, X, 0), (None, X, 1)]:
        with pytest.raises(sc.InvalidValueError):
            sc.check_derivatives(f, x, order=order)
