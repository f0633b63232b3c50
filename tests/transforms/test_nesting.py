"""The transforms nest in any order.

Each wraps a function of one number in another, and has a model in plain NumPy. The model takes its
derivatives by Cauchy's integral, so it shares no code with what it checks.
"""

import itertools
import random

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp

pytestmark = [
    pytest.mark.usefixtures("in_float64"),
    pytest.mark.filterwarnings("ignore:scan ignores checkpoint"),
]

STEPS, PAIR = np.array([0.9, 0.7, 0.8]), np.array([0.8, 0.6])
CIRCLE = 0.1 * np.exp(2j * np.pi * np.arange(16) / 16)


def gradient(f):
    return lambda a: np.mean(f(np.asarray(a)[..., None] + CIRCLE) / CIRCLE, -1)


def scan(f, checkpoint=False):
    def g(a):
        def step(u, x):
            return 0.1 * f(u) * x + 0.5 * a, u * x

        last, ys = sc.scan(step, a, a * xp.asarray(STEPS), checkpoint=checkpoint)
        return last + 0.1 * xp.sum(ys)

    return g


def scan_model(f):
    def g(a):
        u, total = a, 0
        for x in STEPS:
            u, total = 0.1 * f(u) * a * x + 0.5 * a, total + u * a * x
        return u + 0.1 * total

    return g


def cond(f):
    return lambda a: sc.cond(a > -5, lambda x: f(x) * a, lambda x: xp.sqrt(-x - 5), a)


def by_hand(f, value):
    """``f`` with a rule that takes a derivative, times the root of u**2 = 1 + a**2."""
    root = sc.custom_vjp(value, lambda args, u, g: (g * args[0] / u,))
    same = sc.custom_vjp(f, lambda args, y, g: (g * sc.grad(f)(*args),))
    return lambda a: same(a) * root(a)


def on_host(a):
    return sc.callback(lambda a: np.sqrt(1 + a * a), a, a)


def newton(a):
    c = 1 + a * a
    return sc.while_loop(lambda u: abs(u * u - c) > 1e-14, lambda u: (u + c / u) / 2, c)


def vmap(f):
    return lambda a: xp.sum(sc.vmap(lambda x: f(x) * a)(a * xp.asarray(PAIR)))


def whole(jacobian):
    def wrap(f):
        def field(v):
            return xp.stack([f(v[0]) * v[1], v[0]])

        return lambda a: jacobian(field)(a * xp.asarray(PAIR))[0, 0]

    return wrap, lambda f: lambda a: gradient(f)(a * PAIR[0]) * a * PAIR[1]


def partials(f):
    def field(points):
        return sc.vmap(f)(points[:, 0])[:, None] * points

    return lambda a: sc.partials(field, (0,))(a * xp.asarray(PAIR[:, None]))[0][1, 0]


#: For each name: the wrapper, its model, and the order of derivative that it adds.
WRAPPERS = {
    "scan": (scan, scan_model, 0),
    "checkpoint": (lambda f: scan(f, True), scan_model, 0),
    "cond": (cond, lambda f: lambda a: f(a) * a, 0),
    "callback": (lambda f: by_hand(f, on_host), lambda f: lambda a: f(a) * (1 + a * a) ** 0.5, 0),
    "while": (lambda f: by_hand(f, newton), lambda f: lambda a: f(a) * (1 + a * a) ** 0.5, 0),
    "vmap": (vmap, lambda f: lambda a: a * sum(f(a * x) for x in PAIR), 0),
    "jit": (sc.jit, lambda f: f, 0),
    "jacrev": (*whole(sc.jacrev), 1),
    "jacfwd": (*whole(sc.jacfwd), 1),
    "grad": (sc.grad, gradient, 1),
    "jvp": (lambda f: lambda a: sc.jvp(f, a, a)[1], lambda f: lambda a: gradient(f)(a) * a, 1),
    "partials": (partials, lambda f: lambda a: gradient(lambda x: f(x) * x)(a * PAIR[1]), 1),
}
NEW = [name for name in WRAPPERS if name not in ("jit", "grad", "jvp")]


def check(bkd, chain):
    """The outermost comes first."""
    f, model = (lambda a: xp.sin(a) * a), (lambda a: np.sin(a) * a)
    for name in reversed(chain.split()):
        f, model = WRAPPERS[name][0](f), WRAPPERS[name][1](model)
    assert bkd.to_numpy(f(xp.asarray(0.6))) == pytest.approx(model(0.6).real, rel=1e-8)


@pytest.mark.parametrize(
    "chain",
    [
        "grad scan cond",
        "jit grad checkpoint callback",
        "jit jvp vmap scan",
        "grad jacrev checkpoint",
        "jit jacfwd while",
        "jit grad partials cond",
        "vmap grad callback",
        "grad partials",
        "jit scan jacrev",
        "grad checkpoint grad",
    ],
)
def test_some_chains(bkd, chain):
    check(bkd, chain)


@pytest.mark.exhaustive
@pytest.mark.parametrize("top", ["grad", "jit grad"])
@pytest.mark.parametrize("pair", list(map(" ".join, itertools.product(WRAPPERS, NEW))))
def test_every_pair(bkd, top, pair):
    check(bkd, f"{top} {pair}")


def triples():
    every = [" ".join(chain) for chain in itertools.product(WRAPPERS, repeat=3)]
    return random.Random(0).sample(every, 60)


@pytest.mark.exhaustive
@pytest.mark.parametrize("chain", triples())
def test_a_sample_of_triples(bkd, chain):
    check(bkd, chain)
