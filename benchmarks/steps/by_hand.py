"""The step in each framework's own terms, with no sciconfig.

Each builder takes ``method``: "one-pass" or "nested".
"""

import functools
import operator

from . import problem


def total(terms):
    return functools.reduce(operator.add, terms)


def one_pass(tanh, square, rows, weights, x, split=None):
    """The fastest form found for this one network.

    Each direction has a tensor of its own. The first layer's gradient is never formed: its rows
    are folded into the second layer's weights, and with ``split`` those make one wide matrix. The
    last layer needs no gradient at all.
    """
    w1, b1, w2, b2, w3, b3, w4, _ = weights
    h = tanh(x @ w1 + b1)
    derivative = 1 - square(h)
    laplacian = derivative * h * (-2 * total(rows(square(w1))))
    if split:
        gradient = split(
            derivative @ (w1.T[:, :, None] * w2[:, None]).reshape(len(w2), -1), len(w1), 1
        )
    else:
        gradient = [derivative @ w for w in rows(w1[:, :, None] * w2)]
    for w, b in (w2, b2), (w3, b3):
        if w is w3:
            gradient = [(derivative * g) @ w for g in gradient]
        h = tanh(h @ w + b)
        derivative = 1 - square(h)
        laplacian = derivative * (laplacian @ w - 2 * h * total(map(square, gradient)))
    return laplacian @ w4


def one_pass_transposed(jax, weights, x):
    """The same with a column for each point, which XLA runs faster in many dimensions."""
    w1, b1, w2, b2, w3, b3, w4, _ = weights
    h = jax.numpy.tanh(w1.T @ x.T + b1[:, None])
    derivative = 1 - h * h
    laplacian = derivative * h * (-2 * (w1 * w1).sum(0))[:, None]
    gradient = [w @ derivative for w in w1[:, None] * w2.T]
    for w, b in (w2, b2), (w3, b3):
        last, w = w is w3, jax.lax.optimization_barrier(w.T)
        if last:
            gradient = [w @ (derivative * g) for g in gradient]
        h = jax.numpy.tanh(w @ h + b[:, None])
        derivative = 1 - h * h
        laplacian = derivative * (w @ laplacian - 2 * h * total(g * g for g in gradient))
    return w4.T @ laplacian


def nested(grad, u, x):
    """Reverse over reverse, where ``grad(y, x)`` differentiates the sum of a recorded ``y``."""
    first = grad(u, x)
    return total(grad(first[:, k : k + 1], x)[:, k : k + 1] for k in range(x.shape[1]))


def _functional_loss(xp, vjp, method, laplacian):
    def loss(weights, x):
        if method == "one-pass":
            return xp.mean(xp.square(laplacian(weights, x) + 1))

        def gradient(x):
            u, pullback = vjp(lambda x: problem.network(xp.tanh, weights, x), x)
            return pullback(xp.ones(u.shape, "float32"))

        _, pullback = vjp(gradient, x)
        units = xp.eye(x.shape[1], dtype="float32")
        seconds = [pullback(xp.ones(x.shape, "float32") * e)[:, k] for k, e in enumerate(units)]
        return xp.mean(xp.square(total(seconds) + 1))

    return loss


def products(weights, x):
    """Only the large matrix products of one pass and its gradient, in NumPy: a floor for a step."""
    w = weights[2]
    h = x @ weights[0]
    result = h @ w

    def step():
        for _ in range(2 * x.shape[1] + 4):
            h.dot(w, result).dot(w.T)
            h.T @ result

    return step


def numpy(weights, x, method):
    import autograd
    import autograd.numpy as xp

    # autograd's mean turns a float32 gradient into float64, which doubles the work.
    class Single:
        def __getattr__(self, name):
            return (lambda a: xp.sum(a) / a.size) if name == "mean" else getattr(xp, name)

    laplacian = functools.partial(one_pass, xp.tanh, xp.square, list)
    loss = _functional_loss(Single(), lambda f, x: autograd.make_vjp(f)(x)[::-1], method, laplacian)

    def update(state, x, rate):
        value, grads = autograd.value_and_grad(loss)(state[0], x)
        return problem.adam(xp.sqrt, state, grads, rate), value

    return problem.stepper(update, problem.first_state(xp.array, weights), x)


def jax(weights, x, method):
    import jax
    import jax.numpy as xp

    def vjp(f, x):
        y, pullback = jax.vjp(f, x)
        return y, lambda v: pullback(v)[0]

    def laplacian(weights, x):
        if x.shape[1] > 4:
            return one_pass_transposed(jax, weights, x)
        return one_pass(xp.tanh, xp.square, list, weights, x, xp.split)

    @jax.jit
    def update(state, x, rate):
        loss = _functional_loss(xp, vjp, method, laplacian)
        value, grads = jax.value_and_grad(loss)(state[0], x)
        return problem.adam(xp.sqrt, state, grads, rate), value

    return problem.stepper(update, problem.first_state(xp.asarray, weights), xp.asarray(x))


def tensorflow(weights, x, method, xla=False):
    import tensorflow as tf

    state = problem.first_state(tf.Variable, weights)

    @tf.function(jit_compile=xla, autograph=False)
    def update(x, rate):
        values = [[v.read_value() for v in part] for part in state]
        if method == "one-pass":
            laplacian = one_pass(tf.tanh, tf.square, tf.unstack, values[0], x)
        else:
            u = problem.network(tf.tanh, values[0], x)
            laplacian = nested(lambda y, x: tf.gradients(y, x)[0], u, x)
        value = tf.reduce_mean(tf.square(laplacian + 1))
        grads = tf.gradients(value, values[0], unconnected_gradients="zero")
        updated = problem.adam(tf.sqrt, values, grads, rate)
        for variable, new in zip(tf.nest.flatten(state), tf.nest.flatten(updated)):
            variable.assign(new)
        return value

    return problem.stepper(lambda _, x, rate: (_, update(x, tf.constant(rate))), (), tf.constant(x))


def _eager_loss(lib, grad, method, weights, x):
    if method == "one-pass":
        laplacian = one_pass(lib.tanh, lib.square, lib.unbind, weights, x)
    else:
        laplacian = nested(grad, problem.network(lib.tanh, weights, x), x)
    return lib.mean(lib.square(laplacian + 1))


def optimiser_step(loss, optimiser, clear):
    def step():
        value = loss()
        value.backward()
        optimiser.step()
        clear()
        return value.item()

    return step


def pytorch(weights, x, method, compiled=False):
    import torch

    def grad(y, x):
        return torch.autograd.grad(y, x, torch.ones_like(y), create_graph=True)[0]

    device = "cuda" if torch.cuda.is_available() else "cpu"
    weights = [torch.tensor(w, device=device, requires_grad=True) for w in weights]
    x = torch.tensor(x, device=device, requires_grad=method == "nested")
    loss = functools.partial(_eager_loss, torch, grad, method, weights, x)
    optimiser = torch.optim.Adam(weights, problem.RATE, fused=True)
    return optimiser_step(torch.compile(loss) if compiled else loss, optimiser, optimiser.zero_grad)


def paddle(weights, x, method):
    import paddle

    def grad(y, x):
        return paddle.grad(y, x, create_graph=True)[0]

    assign = paddle.nn.initializer.Assign
    weights = [
        paddle.create_parameter(w.shape, "float32", default_initializer=assign(w)) for w in weights
    ]
    x = paddle.to_tensor(x, stop_gradient=method != "nested")
    loss = functools.partial(_eager_loss, paddle, grad, method, weights, x)
    optimiser = paddle.optimizer.Adam(problem.RATE, parameters=weights)
    return optimiser_step(loss, optimiser, optimiser.clear_grad)
