"""With ``check_nans``, the first op that makes a NaN or an infinity raises."""

import re
import traceback

import numpy as np
import pytest
from support import BACKENDS

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing.cases import STANDARD_CASES
from sciconfig.testing.orders import along_a_line, is_smooth
from sciconfig.testing.tools import MODES, same

checking = pytest.mark.backends(*(name for name in BACKENDS if name != "tensorflow.compat.v1"))
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def hidden(x):
    """The result is finite, so only a look at each op finds the fault."""
    infinite = xp.log(x)
    return xp.exp(infinite)


def root(x):
    y = xp.sqrt(x)
    return xp.sum(y)


def report(call, *args):
    """The error's text, and all that a user sees of it."""
    with sc.override(check_nans=True), pytest.raises(Exception) as caught:
        call(*args)
    return str(caught.value), "".join(
        traceback.format_exception(caught.type, caught.value, caught.tb)
    )


def names_first_line_of(f, text):
    return re.search(
        rf"test_check_nans\.py(:|\", line ){f.__code__.co_firstlineno + 1 + bool(f.__doc__)}\b",
        text,
    )


WAYS = {
    "plain": hidden,
    "jit": sc.jit(hidden),
    "scan": sc.jit(lambda x: sc.scan(lambda u, _: (hidden(u), None), x, length=3)[0]),
    "vmap": sc.vmap(hidden),
    "while": lambda x: sc.while_loop(lambda u: u[1] < 1.5, lambda u: 2 * hidden(u), x) / 2,
}


@checking
@pytest.mark.parametrize("way", WAYS)
def test_the_op_and_the_line_are_named_and_then_it_is_off_again(bkd, way):
    x = xp.asarray([0.0, 1.0])
    same(WAYS[way](x), [0, 1])
    text, shown = report(WAYS[way], x)
    assert re.search(r"\b[Ll]og\b", text) and names_first_line_of(hidden, shown)
    same(WAYS[way](x), [0, 1])


@checking
@pytest.mark.parametrize("mode", MODES)
def test_a_derivative_is_checked_too(bkd, backend, capfd, mode):
    gradient = sc.jit(sc.grad(root)) if mode == "reverse" else lambda x: sc.jvp(root, x, x + 1)
    text, shown = report(gradient, xp.asarray([0.0, 1.0]))
    # A framework's own switch may name the op inside the rule.
    assert re.search("sqrt" if backend in ("numpy", "pytorch") else "sqrt|div", text.lower())
    if backend != "tensorflow" and (backend, mode) != ("paddle", "forward"):
        assert names_first_line_of(root, shown + "".join(capfd.readouterr()))


@checking
def test_a_right_program_gives_the_same_numbers(bkd):
    def loss(w, x):
        def step(u, _):
            return u + sc.partials(lambda x: xp.square(xp.tanh(x * w)), (0, 0))(u)[0], None

        return xp.sum(xp.square(sc.scan(step, x, length=2, checkpoint=True)[0]))

    gradient, x = sc.jit(sc.grad(loss)), xp.asarray([[0.0], [0.5]])
    wanted = bkd.to_numpy(gradient(0.5, x))
    with sc.override(check_nans=True):
        same(gradient(0.5, x), wanted, 1e-5)


@checking
@pytest.mark.exhaustive
@pytest.mark.parametrize("case", list(filter(is_smooth, STANDARD_CASES)), ids=lambda c: c.name)
def test_no_op_raises_a_false_alarm(bkd, in_float64, case):
    f, wanted = along_a_line(case)
    with sc.override(check_nans=True):
        same(sc.grad(f)(0.0), wanted[1], 1e-5)


@pytest.mark.backends("numpy", "paddle")
def test_forms_that_look_for_an_infinity_make_none(bkd):
    def f(x):
        return xp.linalg.vector_norm(x) + xp.hypot(*x) + xp.logaddexp(*x) + xp.sqrt(x[1])

    with sc.override(check_nans=True):
        found = sc.jit(sc.grad(f))(xp.asarray([3.0, 4.0]))
    same(found, [1.2 + 1 / (1 + np.e), 1.85 + np.e / (1 + np.e)], 1e-6)


@pytest.mark.backends("numpy", "pytorch")
def test_an_infinity_that_is_given_passes(bkd):
    x = xp.asarray([0.0, 1.0])
    with sc.override(check_nans=True):
        same(sc.grad(lambda x: xp.sum(xp.exp(xp.where(x > 0, x, -xp.inf))))(x), [0, np.e], 1e-6)
    assert "lgam" in report(bkd.lgamma, x)[0]


@pytest.mark.backends("pytorch")
def test_pytorchs_own_backward_and_modules(bkd):
    def train():
        root(bkd.torch.nn.Linear(1, 1, bias=False)(bkd.zeros(1))).backward()

    assert names_first_line_of(root, report(train)[0])


@pytest.mark.backends("jax")
def test_a_switch_that_the_program_has_set_stays(bkd):
    bkd.jax.config.update("jax_debug_nans", True)
    try:
        for value in (True, False):
            with sc.override(check_nans=value):
                assert bkd.jax.config.jax_debug_infs == value
            assert bkd.jax.config.jax_debug_nans
    finally:
        bkd.jax.config.update("jax_debug_nans", False)


@pytest.mark.backends("tensorflow.compat.v1")
def test_tensorflow_1_refuses_it(bkd):
    with pytest.raises(sc.UnsupportedError, match="check_nans"):
        sc.configure(check_nans=True)
