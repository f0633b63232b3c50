"""A tensor owns its data, and a function that runs later sees the state of its own line."""

import types

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing.tools import same

pytestmark = [
    pytest.mark.filterwarnings("error::sciconfig.ConfigWarning", "ignore:.*has a callback that"),
    pytest.mark.usefixtures("in_float64"),
]


def aligned(*shape):
    """Ones that JAX and TensorFlow could use in place."""
    size = int(np.prod(shape))
    raw = np.ones(size + 8)
    start = (-raw.ctypes.data % 64) // 8
    return raw[start : start + size].reshape(shape)


TAKERS = {
    "as_real": lambda a: sc.backend.as_real(a),
    "as_tensor": lambda a: sc.backend.as_tensor(a),
    "jit": sc.jit(lambda x: x),
    "view in jit": sc.jit(lambda x: xp.reshape(x, x.shape)),
    "vjp": lambda a: sc.vjp(lambda x: x, a)[0],
    "tangent": lambda a: sc.jvp(lambda x: x, a * 1, a)[1],
    "aux": lambda a: sc.value_and_grad(lambda x, a: (x, a), has_aux=True)(1.0, a)[0][1],
    "partials": lambda a: sc.partials(lambda x: x, (), (0,))(a)[0],
    "scan": lambda a: sc.scan(lambda c, _: (c, None), a, length=2)[0],
    "while_loop": lambda a: sc.while_loop(lambda c: xp.sum(c) < 0, lambda c: c, a),
    "cond": lambda a: sc.cond(xp.ones(()) > 0, lambda x: x, lambda x: x, a),
    "custom_vjp": lambda a: sc.custom_vjp(lambda x: x, lambda *_: (None,))(a),
}


@pytest.mark.parametrize("taker", TAKERS)
def test_refilling_an_array_changes_no_result(bkd, taker):
    buffer = aligned(3000, 2)
    result = TAKERS[taker](buffer)
    buffer[:] = 7
    same(result, np.ones((3000, 2)))


def test_refilling_an_array_changes_no_pullback(bkd):
    x, factor = aligned(3000), aligned(3000)
    _, pullback = sc.vjp(lambda x: xp.multiply(x * x, factor), x)
    x[:] = factor[:] = 7
    same(pullback(np.ones(3000)), np.full(3000, 2))


@pytest.mark.parametrize("size", [2, 64])
@pytest.mark.parametrize("wrap", [lambda f: f, sc.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("product", ["matmul", "copy", "operator", "view"])
def test_a_work_matrix_may_be_refilled_inside_a_derivative(bkd, size, wrap, product):
    if product == "operator" and bkd.backend_name in ("pytorch", "paddle"):
        pytest.skip("Its operators take no array.")

    def loss(u):
        a, views = aligned(size, size), []
        for k in (2.0, 3.0):
            a[:] = k * np.eye(size)
            if product == "view":
                views.append(xp.matrix_transpose(xp.reshape(a, (size, size))))
            elif product == "operator":
                u = u @ a
            else:
                u = xp.matmul(u, a) if product == "matmul" else u @ xp.asarray(a, copy=True)
        for view in views:
            u = u @ view
        return xp.sum(u)

    same(wrap(sc.grad(loss))(np.ones((1, size))), np.full((1, size), 6))


def test_a_value_that_is_read_inside_a_derivative_is_a_copy(bkd):
    def loss(x):
        y = xp.exp(x)
        values = bkd.to_numpy(bkd.stop_gradient(y))
        if values.flags.writeable:
            values[:] = 0
        return xp.sum(y)

    same(sc.grad(loss)(np.zeros(2)), [1, 1])


def test_a_loop_may_add_to_its_carry_in_place(bkd):
    def step(c, x):
        c += x
        return c, c

    def add_one(c):
        c += 1
        return c

    start, xs = xp.zeros(1), bkd.as_real([[1.0], [2.0], [3.0]])
    same(sc.scan(step, start, xs)[1], [[1], [3], [6]])
    same(sc.while_loop(lambda c: c[0] < 2, add_one, start), [2])
    same(start, [0])
    same(sc.grad(lambda xs: xp.sum(sc.scan(step, start, xs)[1] ** 2))(xs), [[20], [18], [12]])


FACTOR = 0.0


def _holders():
    """For each kind, a function that sets a value and one that reads it."""
    cell, table, buffer, holder = 0.0, {}, np.zeros(()), types.SimpleNamespace()
    tensor = xp.zeros(1)

    def set_cell(k):
        nonlocal cell
        cell = k

    def add_in_place(k):
        nonlocal tensor
        tensor *= 0
        tensor += k

    return {
        "cell": (set_cell, lambda: cell),
        "global": (lambda k: globals().update(FACTOR=k), lambda: FACTOR),
        "dict": (lambda k: table.update(k=k), lambda: table["k"]),
        "array": (buffer.fill, lambda: float(buffer)),
        "attribute": (lambda k: setattr(holder, "k", k), lambda: holder.k),
        "tensor": (add_in_place, lambda: tensor[0]),
    }


@pytest.mark.parametrize("kind", ["cell", "global", "dict", "array", "attribute", "tensor"])
def test_backward_sees_the_state_of_its_line(bkd, kind):
    write, read = _holders()[kind]
    seen = []

    def backward(args, y, g):
        seen.append(None)
        return (g * read(),)

    def f(x):
        for k in (2.0, 3.0, 5.0):
            write(k)
            x = sc.custom_vjp(lambda a: a * read(), backward)(x)
        write(7.0)
        return x

    same(sc.grad(f)(1.0), 30)
    same(bkd.as_real(read()), 7)
    assert len(seen) >= 3


def test_a_callback_sees_the_state_of_its_line_in_each_call(bkd):
    options = {"offset": 0.0}

    @sc.jit
    def f(x):
        for k in (2.0, 3.0):
            x = sc.callback(lambda a: a * k + options["offset"], x, x)  # noqa: B023
        return x

    same(f(1.0), 6)
    options["offset"] = 1.0
    same(f(1.0), 10)


def test_callbacks_keep_their_own_changes_and_draws(bkd):
    stash, rng = {"calls": 0}, np.random.default_rng(0)

    def forward(a):
        stash.update(gradient=2 * a, calls=stash["calls"] + 1)
        return a * a

    square = sc.custom_vjp(
        lambda x: sc.callback(forward, x, x),
        lambda args, y, g: (sc.callback(lambda y, g: g * stash["gradient"], g, y, g),),
    )
    f, noise = sc.jit(sc.value_and_grad(square)), sc.jit(lambda x: sc.callback(rng.normal, x, x))
    for x in (1.0, 2.0, 3.0, 4.0):
        same(f(x)[1], 2 * x)
    assert stash["calls"] >= 4
    same(xp.stack([noise(0.0) for _ in range(3)]), np.random.default_rng(0).normal(size=3))


def test_a_checkpointed_step_sees_the_state_of_its_line(bkd):
    def f(u):
        for k in (2.0, 3.0):
            u = sc.scan(lambda u, _: (u * u * k, None), u, length=1, checkpoint=True)[0]  # noqa: B023
        return u

    same(sc.grad(f)(1.0), 48)


def test_a_callback_may_return_its_work_array(bkd):
    def f(x):
        work, results = np.zeros(1), []
        for work[0] in (2.0, 3.0):
            results.append(sc.callback(lambda _: work, x, x))
        return results[0]

    same(sc.jit(f)(np.ones(1)), [2])


def test_a_count_that_both_passes_keep_misses_none(bkd):
    state, view = types.SimpleNamespace(calls=0), np.broadcast_to(np.ones(1), (2,))

    def forward(x):
        state.calls += 1
        view.base[:] = state.calls
        return x

    def backward(args, y, g):
        state.calls += 100
        return (g * view[0],)

    rule = sc.custom_vjp(forward, backward)
    same(sc.grad(lambda x: rule(rule(x)))(1.0), 2 if bkd.backend_name != "jax" else 102)
    assert state.calls == 202


@pytest.mark.backends("pytorch", "tensorflow", "paddle")
def test_backward_sees_a_variable_as_it_was(bkd):
    k = bkd.Variable(2.0) if bkd.backend_name == "tensorflow" else sc.as_real(2.0)

    def f(x):
        y = sc.custom_vjp(lambda a: a * 2, lambda args, y, g: (g * k,))(x)
        k.assign(5.0) if bkd.backend_name == "tensorflow" else k.fill_(5.0)
        return y

    same(sc.grad(f)(1.0), 2), same(k * 1, 5)
