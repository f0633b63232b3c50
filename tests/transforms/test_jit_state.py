"""``jit(f)`` gives what ``f`` would, whatever state ``f`` reads or changes."""

import argparse
import array
import collections
import concurrent.futures
import contextvars
import copy
import dataclasses
import decimal
import enum
import fractions
import functools
import gc
import importlib
import itertools
import operator
import os
import random
import sys
import textwrap
import threading
import types
import warnings
import weakref

import numpy as np
import pytest
import scipy.interpolate
import scipy.sparse
import scipy.stats
from support import TENSORFLOWS

import sciconfig as sc
from sciconfig import xp
from sciconfig._transforms.active import has_compiler
from sciconfig.testing.tools import Traces, same

pytestmark = [
    pytest.mark.filterwarnings(
        "error::sciconfig.ConfigWarning",
        "ignore:.*(runs as a loop in Python|must compare at each call)",
    ),
    pytest.mark.usefixtures("in_float64"),
]
compilers = pytest.mark.backends("jax", *TENSORFLOWS)


class Plain:
    pass


class Slotted:
    __slots__ = ("__hidden", "item")

    def hide(self, value):
        self.__hidden = value

    def reveal(self):
        return self.__hidden


class Delegate:
    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        return getattr(self._inner, name)


class Described:
    """A descriptor that keeps its value under a name that no code mentions."""

    def __set_name__(self, owner, name):
        self.private = f"_{name}_"

    def __get__(self, instance, owner):
        return getattr(instance, self.private)

    def __set__(self, instance, value):
        setattr(instance, self.private, value)


class WithDescriptor:
    item = Described()


class Operators:
    def __neg__(self):
        return self.negated


@dataclasses.dataclass
class Fields:
    item: object = None
    step: int = 0


# Each way gives a holder of a value, and functions that read and write that holder. The readers
# nest, so that the value of one holder may be the next holder.


def attribute(make, read=lambda holder: holder.item, name="item"):
    def way(value):
        holder = make()
        setattr(holder, name, value)
        return holder, read, lambda new: setattr(holder, name, new)

    return way


def item(make, key):
    def way(value):
        holder = make()
        holder[key] = value
        return holder, lambda holder: holder[key], functools.partial(holder.__setitem__, key)

    return way


def inherited(value):
    base = type("Base", (), {"item": value})
    return type("Kind", (base,), {})(), lambda x: x.item, functools.partial(setattr, base, "item")


def shadowed(value):
    holder = type("Kind", (), {"item": value})()
    return holder, lambda x: x.item, functools.partial(setattr, holder, "item")


def absent(value):
    holder = Plain()
    return holder, lambda x: getattr(x, "item", value), functools.partial(setattr, holder, "item")


def absent_key(value):
    holder = {}
    return holder, lambda x: x.get("item", value), functools.partial(holder.__setitem__, "item")


def closure(value):
    def write(new):
        nonlocal value
        value = new

    return lambda: value, lambda f: f(), write


def default(value):
    def holder(item=value):
        return item

    return holder, lambda f: f(), lambda new: setattr(holder, "__defaults__", (new,))


def keyword_default(value):
    def holder(*, item=value):
        return item

    return holder, lambda f: f(), functools.partial(holder.__kwdefaults__.__setitem__, "item")


def in_source(source):
    def way(value):
        namespace = {"item": value}
        exec(f"def read(): return {source}", namespace)
        return namespace["read"], lambda f: f(), functools.partial(namespace.__setitem__, "item")

    return way


def method_swapped(value):
    kind = type("Kind", (), {"get": lambda self: value})
    return kind(), lambda x: x.get(), lambda new: setattr(kind, "get", lambda self: new)


def class_swapped(value):
    holder = type("Kind", (), {"item": value})()

    def write(new):
        holder.__class__ = type("Kind", (), {"item": new})

    return holder, lambda x: x.item, write


def behind(wrap, read):
    """A dict, behind something that is made of it."""

    def way(value):
        inner = {"item": value}
        return wrap(inner), read, functools.partial(inner.__setitem__, "item")

    return way


def referred(wrap, read):
    def way(value):
        inner = Plain()
        inner.item = value
        return wrap(inner), read, functools.partial(setattr, inner, "item")

    return way


def mangled(value):
    holder = Slotted()
    holder.hide(value)
    return holder, lambda x: x.reveal(), holder.hide


def context(value):
    holder = contextvars.ContextVar("item")
    holder.set(value)
    return holder, lambda x: x.get(), holder.set


def dispatched(value):
    holder = functools.singledispatch(lambda _: value)
    return holder, lambda f: f(0), lambda new: holder.register(int, lambda _: new)


def cached(value):
    inner = {"item": value}
    holder = functools.lru_cache(lambda: inner["item"])
    holder()
    return (
        holder,
        lambda f: f(),
        lambda new: (inner.update(item=new), holder.cache_clear(), holder()),
    )


WAYS = {
    "instance": attribute(Plain),
    "slot": attribute(Slotted),
    "dataclass": attribute(Fields),
    "namespace": attribute(types.SimpleNamespace),
    "thread-local": attribute(threading.local),
    "module": attribute(lambda: types.ModuleType("settings")),
    "class": attribute(lambda: type("Kind", (), {})),
    "function": attribute(lambda: lambda: None),
    "thread": attribute(type("Worker", (threading.Thread,), {})),
    "descriptor": attribute(WithDescriptor),
    "operator": attribute(Operators, operator.neg, "negated"),
    "computed name": attribute(Plain, lambda x: getattr(x, "".join("_it")), "_it"),
    "vars": attribute(Plain, lambda x: vars(x)["hidden"], "hidden"),
    "attrgetter": attribute(Plain, operator.attrgetter("unnamed"), "unnamed"),
    "dict": item(dict, "item"),
    "ordered dict": item(collections.OrderedDict, 3),
    "defaultdict": item(lambda: collections.defaultdict(float), (1, 2)),
    "user dict": item(collections.UserDict, "item"),
    "long list": item(lambda: [0.0] * 1000, 501),
    "deque": item(lambda: collections.deque([0.0] * 3), 1),
    "object array": item(lambda: np.zeros(3, object), 1),
    "mapping proxy": behind(types.MappingProxyType, lambda x: x["item"]),
    "chain map": behind(lambda x: collections.ChainMap({}, x), lambda x: x["item"]),
    "dict values": behind(dict.values, lambda x: next(iter(x))),
    "bound builtin": behind(lambda x: x.get, lambda f: f("item")),
    "partial": behind(lambda x: functools.partial(operator.getitem, x), lambda f: f("item")),
    "tuple": behind(lambda x: (1, (x,)), lambda x: x[1][0]["item"]),
    "weak reference": referred(weakref.ref, lambda x: x().item),
    "weak proxy": referred(weakref.proxy, lambda x: x.item),
    "delegate": referred(Delegate, lambda x: x.item),
    "set": referred(lambda x: {x}, lambda x: next(iter(x)).item),
    "key": referred(lambda x: {x: 0}, lambda x: next(iter(x)).item),
    "global": in_source("item"),
    "globals": in_source("globals()['it' + 'em']"),
    "eval": in_source("eval('item')"),
    **{
        way.__name__: way
        for way in (
            *(inherited, shadowed, absent, absent_key, closure, default, keyword_default),
            *(method_swapped, class_swapped, mangled, context, dispatched, cached),
        )
    },
}


def build(names, value):
    """A function that reads ``value`` through holders of these kinds, and a writer for each."""
    readers, writers = [], []
    for name in names:
        value, read, write = WAYS[name](value)
        readers.insert(0, read)
        writers.append(write)

    def f(x):
        found = value
        for read in readers:
            found = read(found)
        return x * found

    return f, writers


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.backends("jax")
def test_each_way_to_hold_a_value(bkd, way):
    f, (write,) = build([way], 1.0)
    jitted = sc.jit(f)
    for value in (2.0, 3.0):
        jitted(1.0), jitted(1.0)
        write(value)
        same(jitted(1.0), value)


@compilers
@pytest.mark.parametrize("count", [15, pytest.param(400, marks=pytest.mark.exhaustive)])
def test_random_ways_to_hold_and_reach_a_value(bkd, count):
    rng = random.Random(count)
    for _ in range(count):
        names = rng.choices(list(WAYS), k=rng.randint(2, 4))
        f, writers = build(names, 1.0)
        try:
            f(1.0)
        except TypeError:  # A class holds a function, and so has made it a method.
            continue
        jitted = rng.choice([sc.jit(f), functools.partial(sc.jit(lambda f, x: f(x)), f)])
        jitted(1.0)
        for value in (2.0, 3.0):
            writers[0](value)
            assert f(1.0) == value
            assert float(bkd.to_numpy(jitted(1.0))) == value, names


def _set(index, value=5):
    return lambda x: operator.setitem(x, index, value)


CONTENTS = {
    "column": (lambda: np.ones((9999, 2)), lambda a: a[:, 1].sum(), _set((4001, 1))),
    "view": (lambda: np.ones((99, 99)).T[::2], lambda a: a.sum(), _set((3, 4))),
    "shape": (lambda: np.ones((2, 3)), len, lambda a: a.resize((3, 2), refcheck=False)),
    "mask": (lambda: np.ma.array([1.0, 2], mask=[0, 0]), np.sum, _set(0, np.ma.masked)),
    "record": (lambda: np.ones(2, "f8,i4"), lambda a: a["f0"].sum(), _set("f0")),
    "sign of zero": (lambda: [0.0], lambda a: np.copysign(1, a[0]), _set(0, -0.0)),
    "type": (lambda: [1], lambda a: 1 + (a[0] is True), _set(0, True)),
    "order": (lambda: {1: 1, 2: 2}, lambda d: next(iter(d)), lambda d: d.update({1: d.pop(1)})),
    "bytearray": (lambda: bytearray(3), sum, _set(1)),
    "array": (lambda: array.array("d", [1, 2]), sum, _set(1)),
    "set": (lambda: {1, 2}, sum, lambda s: s.add(5)),
    "fraction": (lambda: [fractions.Fraction(1, 2)], sum, _set(0, fractions.Fraction(1, 4))),
    "decimal": (lambda: [decimal.Decimal(1)], sum, _set(0, decimal.Decimal(2))),
    "enum": (lambda: list(enum.Enum("E", "a b")), lambda a: a[0].value, list.reverse),
    "sparse": (lambda: scipy.sparse.csr_array(np.eye(2)), lambda a: a.sum(), _set((0, 0))),
    "polynomial": (lambda: np.poly1d([1.0, 2]), lambda p: p(2), _set(0)),
    "spline": (
        lambda: scipy.interpolate.CubicSpline([0, 1, 2], [0, 1, 4]),
        lambda s: s(0.5),
        lambda s: s.c.fill(1),
    ),
    "format": (Fields, lambda o: "{0.step}".format(o), lambda o: setattr(o, "step", 5)),  # noqa: UP030, UP032
    "asdict": (Fields, lambda o: dataclasses.asdict(o)["step"], lambda o: setattr(o, "step", 5)),
    "contains": (argparse.Namespace, lambda o: "nu" in o, lambda o: setattr(o, "nu", 5)),
    "event": (threading.Event, lambda e: e.is_set(), threading.Event.set),
    "copy": (
        lambda: types.SimpleNamespace(clone=copy.deepcopy, items=[1]),
        lambda o: o.clone(o.items)[0],
        lambda o: o.items.insert(0, 5),
    ),
    "bases": (
        lambda: type("Kind", (type("First", (Plain,), {"nu": 1}),), {}),
        lambda kind: kind.nu,
        lambda kind: setattr(kind, "__bases__", (type("Second", (Plain,), {"nu": 2}),)),
    ),
    "equality": (Fields, lambda o: o == Fields(), lambda o: setattr(o, "step", 5)),
    "tree": (
        lambda: Fields(np.ones(1), 1),
        lambda o: sc.ravel(o)[0].shape[0],
        lambda o: setattr(o, "item", np.ones(3)),
    ),
    "state of a generator": (
        lambda: np.random.default_rng(0),
        lambda rng: rng.bit_generator.state["state"]["state"] % 9973,
        lambda rng: rng.random(),
    ),
    "code": (
        lambda: lambda: 1,
        lambda f: f(),
        lambda f: setattr(f, "__code__", (lambda: 2).__code__),
    ),
    "deep": (
        lambda: functools.reduce(lambda inner, _: [inner], range(2000), [1]),
        lambda a: functools.reduce(lambda outer, _: outer[0], range(2001), a),
        lambda a: functools.reduce(lambda outer, _: outer[0], range(2000), a).insert(0, 5),
    ),
}


@pytest.mark.parametrize("kind", CONTENTS)
@pytest.mark.backends("jax")
def test_contents_are_compared_whole(bkd, kind):
    make, read, change = CONTENTS[kind]
    holder = make()
    jitted, before = sc.jit(lambda x: x * float(read(holder))), float(read(holder))
    same(jitted(1.0), before), same(jitted(1.0), before)
    change(holder)
    assert float(read(holder)) != before
    same(jitted(1.0), float(read(holder)))


@compilers
def test_the_environment_and_a_librarys_attribute(bkd, monkeypatch):
    monkeypatch.setenv("VISCOSITY", "1")
    readers = [
        sc.jit(lambda x: x * float(os.getenv("VISCOSITY")) * np.euler_gamma),
        sc.jit(lambda x: x * float(os.environ["VISCOSITY"]) * np.euler_gamma),
    ]
    for f in readers:
        f(1.0)
    monkeypatch.setenv("VISCOSITY", "2")
    for f in readers:
        same(f(1.0), 2 * np.euler_gamma)
    monkeypatch.setattr(np, "euler_gamma", 3.0)
    same(readers[0](1.0), 6)


LIBRARY = """
    from . import settings

    class Problem:
        def __init__(self):
            self.nu, self.step = 1.0, 0

        def residual(self, x):
            from .late import OFFSET
            return x * self.nu * settings.get("scale") + OFFSET

        def train(self):
            self.step += 1
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    folder = tmp_path / "site-packages" / "users_library"
    folder.mkdir(parents=True)
    (folder / "__init__.py").write_text(textwrap.dedent(LIBRARY))
    (folder / "late.py").write_text("OFFSET = 0.0")
    (folder / "settings.py").write_text("scale = 1.0\ndef get(name): return globals()[name]")
    monkeypatch.syspath_prepend(folder.parent)
    yield importlib.import_module("users_library")
    for name in [name for name in sys.modules if name.startswith("users_library")]:
        del sys.modules[name]


@compilers
@pytest.mark.parametrize("hooks", ["", "trace", "trace profile"])
def test_an_installed_library_is_the_users_code(bkd, library, hooks):
    problem, traces = library.Problem(), Traces()
    f = sc.jit(lambda x: traces.note() or problem.residual(x))
    before, other = (sys.gettrace(), sys.getprofile()), lambda *_: None
    sys.settrace(other if "trace" in hooks else None)
    sys.setprofile(other if "profile" in hooks else None)
    try:
        same(f(1.0), 1), same(f(1.0), 1)
        assert sys.gettrace() is (other if hooks else None)
    finally:
        sys.settrace(before[0]), sys.setprofile(before[1])
    count = len(traces.notes)
    problem.train()
    same(f(1.0), 1)
    assert len(traces.notes) == count
    problem.nu = 2.0
    same(f(1.0), 2)
    library.settings.scale = 3.0
    same(f(1.0), 6)
    library.late.OFFSET = 1.0
    same(f(1.0), 7)


@compilers
@pytest.mark.parametrize("make", [Plain, Fields, types.SimpleNamespace])
def test_a_counter_that_is_not_mentioned_costs_no_trace(bkd, make):
    from omegaconf import OmegaConf

    state, traces, rng = make(), Traces(), np.random.default_rng(0)
    state.item, state.config = 1.0, OmegaConf.create({"pde": {"nu": "${nu}"}, "nu": 2.0})

    name = "abs"

    def coefficient(state):
        return state.config["pde"]["nu"] * getattr(state, "scale", 1.0)

    @sc.jit
    def f(x, is_noisy=False):
        assert isinstance(state, make), f"{make} is wanted"
        traces.note()
        x = getattr(xp, name)(x) * copy.copy(Fields(1.0)).item + 0 * np.random.RandomState(0).rand()
        return x * state.item * coefficient(state) + (rng.normal() if is_noisy else 0)

    f(1.0), f(1.0)
    count = len(traces.notes)
    for state.step in range(4):
        rng.normal(), np.random.rand(), random.random()
        same(f(1.0), 2)
    assert len(traces.notes) == count
    state.config.nu = 3.0
    same(f(1.0), 3)


@pytest.mark.parametrize("value", [lambda: 2.0, lambda: 2 * xp.ones(())], ids=["float", "tensor"])
@pytest.mark.parametrize("cache", ["attribute", "lru_cache"])
def test_an_initialisation_settles(bkd, value, cache):
    model, traces, remembered = Plain(), Traces(), functools.lru_cache(value)

    @sc.jit
    def f(x):
        traces.note()
        if not hasattr(model, "scale"):
            model.scale = value() if cache == "attribute" else 1.0
        return x * model.scale * (1 if cache == "attribute" else remembered())

    for _ in range(6):
        same(f(1.0), 2)
    assert len(traces.notes) <= (3 if has_compiler() else 6)
    model.scale = 0.0
    same(f(1.0), 0)


def uncompiled(name):
    """Expects the one warning, where there is a compiler."""
    return (
        pytest.warns(sc.ConfigWarning, match=name) if has_compiler() else warnings.catch_warnings()
    )


def test_a_side_effect_happens_once_for_each_call(bkd):
    state, history = {"calls": 0, "total": 0.0}, []

    def count(x):
        state["calls"] += 1
        return x * state["calls"]

    def accumulate(x):
        history.append(x * 2)
        state["total"] = state["total"] + x
        return state["total"]

    for f, name in [(count, r"state\['calls'\]"), (accumulate, "history|total")]:
        jitted = sc.jit(f)
        with uncompiled(f"changes .*({name})") as caught:
            for i in range(1, 6):
                same(jitted(1.0), i)
        assert caught is None or [w.category for w in caught].count(sc.ConfigWarning) == 1
    assert [float(bkd.to_numpy(x)) for x in history] == [2] * 5
    same(sc.grad(jitted)(1.0), 1)


def _draws():
    rng, legacy, own = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
    counter, stream = itertools.count(), (float(i) for i in range(999))
    return {
        "numpy": lambda: np.random.normal(),
        "python": lambda: random.gauss(0, 1),
        "generator": rng.normal,
        "legacy": lambda: legacy.rand(),
        "own": lambda: own.random(),
        "unseeded": lambda: np.random.default_rng().normal(),
        "unseeded python": lambda: random.Random().random(),
        "entropy": lambda: int.from_bytes(os.urandom(4), "big"),
        "spawned": lambda: rng.spawn(1)[0].normal(),
        "scipy": lambda: scipy.stats.norm.rvs(),
        "counter": lambda: next(counter),
        "generator function": lambda: next(stream),
    }


@compilers
@pytest.mark.parametrize("kind", _draws())
def test_a_draw_inside_jit_is_fresh(bkd, kind):
    draw = _draws()[kind]
    f = sc.jit(lambda x: x + float(draw()))
    with uncompiled("runs it uncompiled"):
        assert len({float(bkd.to_numpy(f(0.0))) for _ in range(4)}) == 4


LOOPS = {
    "scan": lambda f: sc.scan(lambda c, _: (c, f(c)), 0.0, length=4)[1],
    "reversed": lambda f: sc.scan(lambda c, x: (c, f(x)), 0.0, xp.zeros(4), reverse=True)[1],
    "vmap": lambda f: sc.vmap(f)(xp.zeros(4)),
    "jit of vmap": lambda f: sc.jit(sc.vmap(f))(xp.zeros(4)),
    "while_loop": lambda f: sc.while_loop(
        lambda c: c[0] < 4,
        lambda c: (c[0] + 1, xp.where(xp.equal(xp.arange(4), c[0]), f(0.0), c[1])),
        (0, xp.zeros(4)),
    )[1],
}


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_draws_what_python_would(bkd, loop):
    rng = np.random.default_rng(0)
    wanted = np.random.default_rng(0).normal(size=4)
    same(LOOPS[loop](lambda x: x + rng.normal()), wanted[:: -1 if loop == "reversed" else 1])


@pytest.mark.parametrize("kind", ["numpy", "unseeded", "counter", "generator function"])
@pytest.mark.parametrize("loop", ["scan", "vmap"])
def test_no_loop_freezes_a_draw(bkd, loop, kind):
    draw = _draws()[kind]
    try:
        assert len(set(bkd.to_numpy(LOOPS[loop](lambda x: x + float(draw()))))) == 4
    except sc.UnsupportedError as error:
        assert kind == "counter" and "changed counter" in str(error)  # noqa: PT017


@compilers
def test_a_step_that_sets_up_once_is_still_not_unrolled(bkd):
    model, traces = Plain(), Traces()

    def step(u, _):
        traces.note()
        if not hasattr(model, "rate"):
            model.rate = 2.0
        return u + model.rate, u

    last, all_u = sc.jit(lambda u: sc.scan(step, u, length=50))(0.0)
    same(last, 100), same(all_u, np.arange(0, 100, 2))
    assert len(traces.notes) < 6


@compilers
def test_a_traced_while_loop_refuses_a_draw(bkd):
    def f(x):
        return sc.while_loop(lambda c: c < 9, lambda c: c + np.random.rand(), x)

    with pytest.raises(sc.UnsupportedError, match="draws from np.random"):
        sc.jit(f)(0.0)


@pytest.mark.backends("jax")
def test_slow_guards_warn_once_and_name_the_value(bkd):
    problem = Plain()
    problem.points = np.ones(4_000_000)
    f = sc.jit(lambda x: x * problem.points[0])
    with pytest.warns(sc.ConfigWarning, match=r"reads problem\.points.*as an argument") as caught:
        list(map(f, [1.0] * 6))
    assert len(caught) == 1


@pytest.mark.backends("jax")
def test_guards_keep_no_object_alive(bkd):
    class Model:
        def __init__(self):
            self.layers = [types.SimpleNamespace(parent=self, scale=2.0)]

        @sc.jit
        def apply(self, x):
            return x * self.layers[0].scale if self.layers[0].parent else x

    model = Model()
    same(model.apply(1.0), 2)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


@pytest.mark.backends("tensorflow")
def test_a_keras_model_is_compiled_and_followed(bkd):
    import keras

    dense = keras.layers.Dense(1, kernel_initializer="ones", dtype="float64")
    points, traces = keras.Input((2,), dtype="float64"), Traces()
    model = keras.Model(points, keras.layers.Dropout(0.0, dtype="float64")(dense(points)))
    f, x = sc.jit(lambda x: traces.note() or model(x)), -xp.ones((1, 2))
    for _ in range(3):
        same(f(x), [[-2]])
    count = len(traces.notes)
    dense.kernel.assign(2 * dense.kernel)
    same(f(x), [[-4]])
    assert len(traces.notes) == count
    dense.activation = keras.activations.relu
    same(f(x), [[0]])


@pytest.mark.backends("jax")
def test_an_nnx_module_that_changes_itself_runs_uncompiled(bkd):
    from flax import nnx

    dropout, x = nnx.Dropout(0.5, rngs=nnx.Rngs(0)), xp.ones(64)
    f = sc.jit(lambda x: dropout(x))
    with uncompiled("changes a module that it closes over"):
        assert (f(x) != f(x)).any()


@pytest.mark.backends("jax")
def test_work_in_another_thread_is_guarded(bkd, library):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        f = sc.jit(lambda x: x * pool.submit(library.settings.get, "scale").result())
        for library.settings.scale in (1.0, 1.0, 1.0, 2.0):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                same(f(1.0), library.settings.scale)


@pytest.mark.backends("jax")
def test_what_another_thread_adds_during_a_trace_is_kept(bkd):
    batches, (asked, added) = collections.deque(), (threading.Barrier(2) for _ in range(2))

    def produce():
        asked.wait(), batches.append(1), added.wait(), added.wait()

    worker = threading.Thread(target=produce)
    worker.start()
    pause = Traces()
    pause.note = lambda: (asked.wait(), added.wait())
    try:
        result = sc.scan(
            lambda c, _: (pause.note() and c + (batches.maxlen or 1), None), 0.0, length=2
        )
    finally:
        added.wait(), worker.join()
    same(result[0], 2)
    assert list(batches) == [1]


@pytest.mark.parametrize("wrap", [sc.jit, lambda f: sc.jit(sc.jit(f))], ids=["jit", "nested"])
def test_a_change_of_an_argument_reaches_the_caller(bkd, wrap):
    def advance(state, log, *, fields):
        state["t"] += 0.5
        log.append(state["t"])
        fields.item = fields.item * 2
        return state["t"]

    kept = np.ones(2)
    f, state, fields = wrap(advance), {"t": 0.0, "kept": kept}, Fields(np.ones(1))
    for i in range(1, 4):
        log = []
        same(f(state, log, fields=fields), i / 2), same(log[0], i / 2)
    same(fields.item, [8])
    assert state["kept"] is kept


def test_calls_share_no_object_that_the_function_made(bkd):
    f = sc.jit(lambda x: (x, set()))
    with uncompiled("returns a new set"):
        assert f(1.0)[1] is not f(1.0)[1]


@pytest.mark.backends("jax")
def test_a_rule_or_a_callback_in_a_loop_freezes_no_draw(bkd):
    noisy = sc.custom_vjp(lambda x: x, lambda args, y, g: (g * np.random.rand(),))
    with pytest.raises(sc.UnsupportedError, match="draws from np.random"):
        sc.grad(lambda xs: xp.sum(sc.vmap(noisy)(xs)))(xp.ones(3))
    draws = LOOPS["scan"](lambda c: sc.callback(lambda _: np.random.rand(), c, c))
    assert len(set(bkd.to_numpy(draws))) == 4


def test_backward_sees_an_installed_librarys_state_at_its_line(bkd, library):
    def f(x):
        settings = library.settings
        for settings.scale in (2.0, 3.0):
            x = sc.custom_vjp(
                lambda a: a * settings.get("scale"), lambda a, y, g: (g * settings.get("scale"),)
            )(x)
        return x

    same(sc.grad(f)(1.0), 6)
