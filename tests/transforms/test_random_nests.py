"""Transforms nested at random around rules by hand, against mpmath's finite differences.

Each wrapper makes a function of one number from another, and has a model in plain arithmetic.
"""

import random

import mpmath
import pytest
from support import BACKEND, TENSORFLOWS

import sciconfig as sc
from sciconfig import xp

pytestmark = [
    pytest.mark.usefixtures("in_float64"),
    pytest.mark.filterwarnings("ignore:scan ignores checkpoint"),
]

RATES = [0.9, -0.7, 1.2]


def wave(rate, x):
    """The sine of ``rate * x``, whose rule closes over the rate."""
    rule = sc.custom_vjp(
        lambda x: xp.sin(rate * x), lambda args, y, g: (g * rate * xp.cos(rate * args[0]),)
    )
    return rule(x)


def _newton(a):
    c = 1 + a * a
    return sc.while_loop(lambda u: abs(u * u - c) > 1e-14 * c, lambda u: (u + c / u) / 2, c)


#: The root of 1 + a**2. Its rule uses its result.
root = sc.custom_vjp(_newton, lambda args, u, g: (g * args[0] / u,))


def scan(f, **options):
    def g(a):
        def step(u, rate):
            return wave(rate, f(u)) + a / 2, u

        last, ys = sc.scan(step, a, xp.asarray(RATES), **options)
        return last * xp.sum(ys)

    return g


def scan_model(f, rates=RATES):
    def g(a):
        u, total = a, 0
        for rate in rates:
            u, total = mpmath.sin(rate * f(u)) + a / 2, total + u
        return u * total

    return g


LOOPS = {
    "scan": (scan, scan_model),
    "reversed": (lambda f: scan(f, reverse=True), lambda f: scan_model(f, RATES[::-1])),
    "checkpoint": (lambda f: scan(f, checkpoint=True), scan_model),
}
OTHERS = {
    "jit": (sc.jit, lambda f: f),
    "cond": (
        lambda f: lambda a: sc.cond(a > -99, lambda: f(a) * wave(0.5, a), lambda: xp.sqrt(-a - 99)),
        lambda f: lambda a: f(a) * mpmath.sin(a / 2),
    ),
    "vmap": (
        lambda f: lambda a: xp.sum(sc.vmap(lambda k: f(wave(k, a)))(xp.asarray(RATES[:2]))),
        lambda f: lambda a: sum(f(mpmath.sin(k * a)) for k in RATES[:2]),
    ),
    "while": (lambda f: lambda a: f(root(a)), lambda f: lambda a: f(mpmath.sqrt(1 + a * a))),
}
DERIVATIVES = {
    name: (transform, lambda f: lambda a: mpmath.diff(f, a))
    for name, transform in {
        "grad": sc.grad,
        "jvp": lambda f: lambda a: sc.jvp(f, a, 1.0)[1],
        "jacrev": sc.jacrev,
        "jacfwd": sc.jacfwd,
    }.items()
}


def nest(seed):
    """The outermost comes first. The order of the derivative is 2 or 3."""
    draw = random.Random(seed)
    derivatives = draw.choices(list(DERIVATIVES), k=2 + seed % 2)
    inner = [*derivatives[1:], draw.choice(list(LOOPS)), *draw.sample(list(OTHERS), 2)]
    draw.shuffle(inner)
    # A graph is slow to trace a loop's higher derivatives, and JAX to compile them.
    quick = 0 if BACKEND in TENSORFLOWS else 1 if BACKEND == "jax" else 4
    marks = [] if seed < quick else [pytest.mark.exhaustive]
    return pytest.param(" ".join([derivatives[0], *inner]), marks=marks)


@pytest.mark.parametrize("names", [nest(seed) for seed in range(40)])
def test_a_random_nest(bkd, names):
    f, model = (lambda a: wave(0.8, a) * a), (lambda a: mpmath.sin(0.8 * a) * a)
    for name in reversed(names.split()):
        wrap, wrap_model = {**LOOPS, **OTHERS, **DERIVATIVES}[name]
        f, model = wrap(f), wrap_model(model)
    wanted = float(model(mpmath.mpf(0.6)))
    assert bkd.to_numpy(f(xp.asarray(0.6))) == pytest.approx(wanted, rel=1e-8)
