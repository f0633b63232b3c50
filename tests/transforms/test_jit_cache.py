"""What ``jit`` notices besides its tensors, and what it lets go of."""

import argparse
import dataclasses
import functools
import gc
import types
import warnings
import weakref

import numpy as np
import pytest

import sciconfig as sc
from sciconfig._transforms.active import has_compiler
from sciconfig.testing.tools import Traces, same

pytestmark = pytest.mark.filterwarnings("error::sciconfig.ConfigWarning")

OFFSET = 0.0
step = 0


def shifted(x):
    return x + OFFSET


class Material:
    __slots__ = ("density",)


class Problem:
    scale = 1.0

    def __init__(self):
        self.nu, self.step, self.traces = 1.0, 0, Traces()
        self.material = Material()
        self.material.density = 1.0
        self.options = {"factors": [1.0]}
        self.table = np.ones(1)

    @property
    def density(self):
        return self.material.density

    def plain(self, x):
        self.traces.note()
        factor = self.scale * self.density * self.options["factors"][0] * float(self.table[0])
        return shifted(self.nu * factor * x)

    residual = sc.jit(plain)


WAYS = {
    "method": lambda problem: problem.residual,
    "bound": lambda problem: sc.jit(problem.plain),
    "closure": lambda problem: sc.jit(lambda x: problem.plain(x)),
    "partial": lambda problem: sc.jit(functools.partial(Problem.plain, problem)),
    "static": lambda problem: functools.partial(sc.jit(lambda p, x: p[0].plain(x), 0), (problem,)),
    "transform": lambda problem: lambda x, f=sc.jit(sc.value_and_grad(problem.plain)): f(x)[0],  # noqa: B008
}


@pytest.mark.parametrize("way", WAYS)
def test_a_change_of_what_the_function_reads_is_seen(bkd, monkeypatch, way):
    problem = Problem()
    f = WAYS[way](problem)
    same(f(1.0), 1)
    problem.nu = 5.0
    same(f(1.0), 5)
    problem.material.density = problem.options["factors"][0] = 2.0
    same(f(1.0), 20)
    problem.table[0] = 0.5
    same(f(1.0), 10)
    monkeypatch.setattr(Problem, "scale", 3.0)
    same(f(1.0), 30)
    monkeypatch.setitem(globals(), "OFFSET", 1.0)
    same(f(1.0), 31)


def test_what_it_does_not_read_costs_no_trace_and_nor_does_an_earlier_value(bkd, monkeypatch):
    problem, residual = Problem(), sc.jit(Problem.plain)
    for problem.step in range(6):
        monkeypatch.setitem(globals(), "step", problem.step)
        problem.nu = problem.step % 2 + 1.0
        same(residual(problem, 1.0), problem.nu)
    assert len(problem.traces.notes) == (2 if has_compiler() else 6)


@pytest.mark.parametrize(
    "kind", [types.SimpleNamespace, argparse.Namespace, dataclasses.make_dataclass("D", ["nu"])]
)
def test_other_holders_are_seen(bkd, kind):
    options, variable = kind(nu=1.0), 1.0
    f = sc.jit(lambda name, x: getattr(options, name) * variable * x)
    same(f("nu", 1.0), 1)
    options.nu = 2.0
    same(f("nu", 1.0), 2)
    variable = 3.0
    same(f("nu", 1.0), 6)


@pytest.mark.backends("jax")
def test_a_value_that_keeps_changing_is_named(bkd):
    nu = bkd.Variable(1.0)
    f = sc.jit(lambda x: nu * x)

    def call(i):
        nu.value = bkd.as_real(i)
        same(f(1.0), i)

    with pytest.warns(sc.ConfigWarning, match="reads nu.value, which keeps changing"):
        list(map(call, range(9)))


def test_a_dataclass_of_plain_numbers_is_static(bkd):
    for frozen in (True, False):
        kind = dataclasses.make_dataclass("Options", ["rate", "count"], frozen=frozen)
        f = sc.jit(lambda o, x: x * o.count if o.rate > 0 else -x)
        same(f(kind(0.5, 2), 1.0), 2)
        same(f(kind(-0.5, 2), 1.0), -1)
    kind = dataclasses.make_dataclass("Options", ["rate", "count"], frozen=True)
    same(f(kind(np.exp(0.0), 3), 1.0), 3)


def test_a_changed_dataclass_may_be_returned_or_not(bkd):
    def advance(state, returns):
        state.u = state.u + state.dt
        return state if returns else None

    state = dataclasses.make_dataclass("State", ["u", "dt"])(bkd.zeros(1), 0.5)
    same(sc.jit(advance)(state, True).u, [0.5])
    sc.jit(advance)(state, False)
    same(state.u, [1])


@pytest.mark.backends("jax")
def test_the_new_weights_of_an_nnx_module_are_used(bkd):
    from flax import nnx

    traces = Traces()
    model, x = nnx.Linear(1, 1, use_bias=False, rngs=nnx.Rngs(0)), bkd.ones((1, 1))
    passed = sc.jit(lambda model: traces.note() or model(x))
    closed = sc.jit(lambda x: model(x))
    for weight in (2.0, 3.0):
        model.kernel[...] = weight * x
        same(passed(model), [[weight]])
        same(closed(x), [[weight]])
    assert len(traces.notes) == 1
    same(sc.grad(lambda model: bkd.reduce_sum(model(x) ** 2))(model).kernel[...], [[6]])
    with pytest.warns(sc.ConfigWarning, match="changes the BatchNorm"):
        sc.jit(lambda norm: norm(x))(nnx.BatchNorm(1, rngs=nnx.Rngs(0)))


def test_float64_points_work_or_name_as_real(bkd):
    with sc.override(default_float="float32"):
        w, points = bkd.ones((2, 1)), sc.rng().uniform(size=(3, 2))
        f = sc.jit(lambda w, x: x @ w)
        if bkd.backend_name in ("numpy", "jax", "paddle"):
            same(f(w, points), points.sum(1, keepdims=True), 1e-6)
        else:
            with pytest.raises(sc.InvalidValueError, match="float64.*Convert it with as_real"):
                f(w, points)
        with pytest.raises(ZeroDivisionError):
            sc.jit(lambda x: 1 // 0)(points)


@dataclasses.dataclass(frozen=True)
class Holder:
    f: object

    def __call__(self, x):
        return self.f(x)


class Scaler:
    def __init__(self, data):
        self.data = data

    def apply(self, x):
        return x * float(self.data[0])


@pytest.mark.parametrize("way", ["closure", "method", "partial", "holder", "static", "new jit"])
def test_new_closures_are_not_kept(bkd, way):
    apply, static = sc.jit(lambda f, x: f(x)), sc.jit(lambda fs, x: fs[0](x), 0)

    def call(data):
        f = Scaler(data).apply if way == "method" else lambda x: x * float(data[0])
        if way in ("static", "new jit"):
            return static((f,), 1.0) if way == "static" else sc.jit(f)(1.0)
        return apply({"partial": functools.partial(f), "holder": Holder(f)}.get(way, f), 1.0)

    alive = []
    gc.disable()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sc.ConfigWarning)
            for i in range(4):
                data = np.full(1, float(i))
                alive.append(weakref.ref(data))
                same(call(data), i)
    finally:
        gc.enable()
    if bkd.backend_name.startswith("tensorflow"):  # Its functions hold cycles of their own.
        gc.collect()
    assert [reference() for reference in alive[:-1]] == [None] * 3


@pytest.mark.backends("jax")
def test_a_mention_of_a_large_library_is_not_followed_through_it(bkd):
    from matplotlib import pyplot

    problem = Problem()

    @sc.jit
    def f(x, show=False):
        problem.traces.note()
        return pyplot.plot(x) if show else problem.nu * x

    for problem.step in range(3):
        pyplot.close(pyplot.figure())
        same(f(2.0), 2)
    assert len(problem.traces.notes) == 1
