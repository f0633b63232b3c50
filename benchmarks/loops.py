"""Loops and batching beside the framework's own, on the backend in use.

DDE_BACKEND=jax python benchmarks/loops.py
"""

import time
import timeit
from typing import Any, NamedTuple

import numpy as np

import sciconfig as sc
from sciconfig import xp

WIDTH, STEP = 32, 1e-3


class Variant(NamedTuple):
    """One way to write the three cases."""

    lib: Any
    total: Any
    grad: Any
    #: ``repeat(step, u, count)``
    repeat: Any
    #: ``each(f)(w, xs)`` stacks ``f(w, x)``.
    each: Any
    jacrev: Any
    #: ``compile(f, *arrays)`` gives a function of no arguments.
    compile: Any


def on_tensors(jit):
    def compile(f, *arrays):
        compiled, tensors = jit(f), [sc.as_real(x) for x in arrays]
        return lambda: sc.to_numpy(compiled(*tensors))

    return compile


def in_python(step, u, count):
    for _ in range(count):
        u = step(u)
    return u


def one_by_one(stack):
    return lambda f: lambda w, xs: stack([f(w, x) for x in xs])


def ours():
    def repeat(step, u, count):
        return sc.scan(lambda u, _: (step(u), None), u, length=count)[0]

    def fed(f, *arrays):
        compiled = sc.jit(f)
        return lambda: compiled(*arrays)

    compile = fed if sc.backend_name == "tensorflow.compat.v1" else on_tensors(sc.jit)
    return Variant(xp, xp.sum, sc.grad, repeat, lambda f: sc.vmap(f, (None, 0)), sc.jacrev, compile)


def of_numpy():
    import autograd
    import autograd.numpy as anp

    each, compile = one_by_one(np.stack), on_tensors(lambda f: f)
    return Variant(anp, anp.sum, autograd.grad, in_python, each, autograd.jacobian, compile)


def of_pytorch():
    import torch
    from torch import func

    def grad(f):
        def derivative(w, *rest):
            w = w.detach().requires_grad_()
            return torch.autograd.grad(f(w, *rest), w)[0]

        derivative.original = f  # Under vmap it must be torch.func's, which is slower for a loop.
        return derivative

    def each(f):
        return func.vmap(func.grad(f.original), (None, 0))

    return Variant(torch, torch.sum, grad, in_python, each, func.jacrev, on_tensors(lambda f: f))


def of_jax():
    import jax

    def repeat(step, u, count):
        return jax.lax.scan(lambda u, _: (step(u), None), u, length=count)[0]

    def each(f):
        return jax.vmap(f, (None, 0))

    return Variant(
        jax.numpy, jax.numpy.sum, jax.grad, repeat, each, jax.jacrev, on_tensors(jax.jit)
    )


def of_tensorflow():
    import tensorflow as tf

    def grad(f):
        return lambda w, *rest: tf.gradients(f(w, *rest), w)[0]

    def repeat(step, u, count):
        return tf.while_loop(lambda i, u: i < count, lambda i, u: (i + 1, step(u)), (0, u))[1]

    def each(f):
        return lambda w, xs: tf.vectorized_map(lambda x: f(w, x), xs)

    def jacrev(f):
        def jacobian(x, *rest):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = f(x, *rest)
            return tape.jacobian(y, x)

        return jacobian

    def in_session(f, *arrays):
        with tf.Graph().as_default():
            inputs = [tf.compat.v1.placeholder(x.dtype, x.shape) for x in arrays]
            run = tf.compat.v1.Session().make_callable(f(*inputs), inputs)
        return lambda: run(*arrays)

    traced = on_tensors(lambda f: tf.function(f, autograph=False, jit_compile=sc.xla_jit))
    compile = traced if tf.executing_eagerly() else in_session
    return Variant(tf, tf.reduce_sum, grad, repeat, each, jacrev, compile)


def of_paddle():
    import paddle

    def tracked(x):
        x = x.detach()
        x.stop_gradient = False
        return x

    def grad(f):
        def derivative(w, *rest):
            w = tracked(w)
            return paddle.grad(f(w, *rest), w)[0]

        return derivative

    def jacrev(f):
        def jacobian(x, *rest):
            x = tracked(x)
            y = f(x, *rest)
            rows = [paddle.grad(entry, x, retain_graph=True)[0] for entry in y[0]]
            return paddle.stack(rows)[None]

        return jacobian

    each, compile = one_by_one(paddle.stack), on_tensors(lambda f: f)
    return Variant(paddle, paddle.sum, grad, in_python, each, jacrev, compile)


def random(*shape):
    return (np.random.default_rng(0).normal(size=shape) / WIDTH**0.5).astype(sc.default_float())


def rk4(way, count=1000):
    def loss(w, start):
        def step(u):
            a = way.lib.tanh(u @ w)
            b = way.lib.tanh((u + STEP / 2 * a) @ w)
            c = way.lib.tanh((u + STEP / 2 * b) @ w)
            d = way.lib.tanh((u + STEP * c) @ w)
            return u + STEP / 6 * (a + 2 * (b + c) + d)

        last = way.repeat(step, start, count)
        return way.total(last * last)

    return way.compile(way.grad(loss), random(WIDTH, WIDTH), random(8, WIDTH))


def network(way, x, w):
    for _ in range(3):
        x = way.lib.tanh(x @ w)
    return x


def samples(way):
    grads = way.each(way.grad(lambda w, x: way.total(network(way, x, w))))
    return way.compile(grads, random(WIDTH, WIDTH), random(256, 1, WIDTH))


def jacobian(way):
    whole = way.jacrev(lambda x, w: network(way, x, w))
    return way.compile(whole, random(1, 8 * WIDTH), random(8 * WIDTH, 8 * WIDTH) / 3)


def first_call(count):
    start = time.perf_counter()
    rk4(ours(), count)()
    return time.perf_counter() - start


def main():
    parser = sc.ArgumentParser(description="Time scan, vmap and jacrev.")
    parser.add_argument("--turns", type=int, default=15, help="the best of this many counts")
    turns = parser.parse_args().turns
    own = globals()["of_" + sc.backend_name.partition(".")[0]]
    print(f"{sc.backend_name}, {sc.default_float()}: ms for sciconfig, and for the framework's own")
    for title, case in [
        ("gradient of 1,000 steps of RK4", rk4),
        ("gradients of 256 samples", samples),
        ("Jacobian of 256 rows", jacobian),
    ]:
        calls = case(ours()), case(own())
        np.testing.assert_allclose(calls[0](), calls[1](), rtol=1e-3, atol=1e-4)
        number = max(1, int(0.02 / timeit.timeit(calls[1], number=1)))
        times = [[timeit.timeit(f, number=number) / number for f in calls] for _ in range(turns)]
        a, b = np.min(times, 0) * 1e3
        print(f"  {title:32}{a:9.2f}{b:9.2f}   ratio {a / b:.2f}")
    short, long = (min(first_call(count) for _ in range(min(turns, 3))) for count in (10, 1000))
    print(f"  first call, 1,000 steps and 10  {long * 1e3:9.2f}{short * 1e3:9.2f}", end="")
    print(f"   ratio {long / short:.2f}")


if __name__ == "__main__":
    main()
