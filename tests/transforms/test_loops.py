"""Loops, batching, rules by hand and callbacks."""

import dataclasses
import functools
import itertools
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from support import BACKENDS, TENSORFLOWS

import sciconfig as sc
from sciconfig import xp
from sciconfig._backends.shared import remat
from sciconfig._transforms import active
from sciconfig._transforms.active import has_compiler
from sciconfig.testing import LoopChecks
from sciconfig.testing.tools import dtype, same, same_tree

pytestmark = pytest.mark.usefixtures("in_float64")


@pytest.mark.exhaustive_on("tensorflow.compat.v1", matching="scan_to_third_order[True]")
@pytest.mark.slow_on(*TENSORFLOWS, matching="scan_to_third_order")
@pytest.mark.usefixtures("bkd")
class TestLoops(LoopChecks):
    pass


A, B = np.array([[2.0, 0.5], [-0.3, 1.5]]), np.array([0.4, -1.1])
each_eager = pytest.mark.backends("numpy", "pytorch", "paddle")


def _by_scipy(a, b):
    return sc.callback(scipy.linalg.solve, b, a, b)


def _adjoint(args, x, g):
    """It calls the function that it belongs to, as the rule of a linear solver does."""
    u = solve(xp.conj(xp.matrix_transpose(args[0])), g)
    return -u[:, None] * xp.conj(x)[None], u


solve = sc.custom_vjp(_by_scipy, _adjoint)


@pytest.mark.slow_on("jax")
@pytest.mark.exhaustive_on("jax", matching="[1]")
@pytest.mark.parametrize("unit", [1, 1 + 0.5j])
def test_a_rule_that_calls_its_own_function(bkd, unit):
    sc.check_derivatives(solve, A * unit, B * unit)
    gradient = sc.jit(sc.grad(lambda b: xp.sum(xp.real(solve(A * unit, b)))))
    same(gradient(B * unit), np.linalg.inv(A * unit).sum(0).conj())


def test_a_rule_without_a_derivative_serves_the_first_order(bkd):
    def backward(args, x, g):
        return None, _by_scipy(xp.matrix_transpose(args[0]), g)

    f = functools.partial(sc.custom_vjp(_by_scipy, backward), A)
    for jacobian in (sc.jacrev(f), sc.jit(sc.jacrev(f))):
        same(jacobian(B), np.linalg.inv(A))
    twice = sc.grad(lambda b: xp.sum(sc.scan(lambda u, _: (f(u), None), b, length=2)[0]))
    same(sc.jit(twice)(B), np.linalg.inv(A @ A).sum(0))
    with pytest.raises(sc.UnsupportedError, match="custom_vjp"):
        sc.jvp(f, B, B)


def test_a_rule_over_trees_that_closes_over_a_traced_constant(bkd):
    def f(p, power, k):
        def backward(args, y, g):
            (p, n), g = args, g["y"]
            return {"a": g * k * n * p["a"] ** (n - 1) * p["b"], "b": g * y["y"] / p["b"]}, None

        def value(p, n):
            return {"y": k * p["a"] ** n * p["b"], "sign": p["a"] > 0, "name": "power"}

        found = sc.custom_vjp(value, backward)(p, power)
        assert found["name"] == "power"
        return xp.where(found["sign"], found["y"], 0.0)

    p = {"a": 2.0, "b": 5.0}
    same_tree(sc.jit(sc.grad(f))(p, 3, 0.5), {"a": 30, "b": 4})
    same(sc.jit(lambda k: sc.jvp(lambda a: f({**p, "a": a}, 3, k), 2.0, 1.0)[1])(0.5), 30)


@pytest.mark.backends("pytorch", "paddle")
def test_the_frameworks_backward_passes_through_a_rule_that_takes_a_derivative(bkd):
    def backward(args, y, g):
        return (g * sc.grad(lambda x: xp.sum(xp.sin(x)))(*args),)

    x = bkd.Variable([[0.3]])
    sc.jacobian(sc.custom_vjp(xp.sin, backward))(x).sum().backward()
    same(x.grad, [[-np.sin(0.3)]])


def test_a_callback_in_a_scan_refuses_only_what_passes_through_it(bkd):
    def f(a, is_late):
        def step(carry, x):
            u, t, lagging = carry
            force = sc.callback(np.add, t, t, x)
            return (u * a + force, t + (lagging if is_late else 1.0), u), None

        return sc.scan(step, (0.0, 1.0, 0.0), xp.ones(5))[0][0]

    same(sc.jit(sc.grad(f))(1.0, False), 4 * 2 + 3 * 3 + 2 * 4 + 5)
    with pytest.raises(sc.UnsupportedError, match="custom_vjp"):
        sc.jit(sc.grad(f))(1.0, True)


def _native_gradient(bkd, f, w):
    if bkd.tf is None:
        f().backward()
        return w.grad
    if not bkd.tf.executing_eagerly():
        return bkd.tf.gradients(f(), w)[0]

    @bkd.tf.function(autograph=False)
    def gradient():
        with bkd.tf.GradientTape() as tape:
            y = f()
        return tape.gradient(y, w)

    return gradient()


@pytest.mark.backends("pytorch", "paddle", *TENSORFLOWS)
@pytest.mark.filterwarnings("ignore:scan ignores checkpoint")
def test_the_frameworks_own_gradient_reaches_a_variable(bkd):
    w, sine = bkd.Variable(0.5), sc.custom_vjp(xp.sin, lambda args, y, g: (g * xp.cos(*args),))

    def loss():
        def step(u, _):
            return sc.cond(u > 0, lambda: u * w, lambda: u), None

        powers = [sc.scan(step, 1.0, length=3, checkpoint=each)[0] for each in (False, True)]
        return sum(powers) + xp.sum(sc.vmap(lambda x: x * w)(B)) + sine(w * 1.0)

    def through_scipy():
        return sc.grad(lambda x: x * w * sc.callback(np.sin, 0.0, w * 1.0))(1.0)

    same(_native_gradient(bkd, loss, w), 6 * 0.5**2 + B.sum() + np.cos(0.5))
    with pytest.raises(Exception, match="has no derivative"):
        _native_gradient(bkd, through_scipy, w)


@dataclasses.dataclass
class State:
    wave: complex
    count: int
    is_odd: bool


def test_other_kinds_of_leaves_in_float32(bkd):
    def step(state, _):
        return State(state.wave * state.wave, state.count + 1, xp.logical_not(state.is_odd)), None

    def run(table, picks):
        last, _ = sc.scan(step, State(1j, 0, False), length=3)
        taken = sc.vmap(lambda table, *, i: xp.take(table, i[None]), None)(table, i=picks)
        return last, taken, sc.jacrev(xp.sin)(table[0]), sc.jacfwd(xp.sum)(table[:0])

    with sc.override(default_float="float32"):
        for f in (run, sc.jit(run)):
            last, taken, gradient, nothing = f(B.astype("float32"), np.array([1, 0, 1]))
            same_tree((last.wave, last.count, last.is_odd), (1, 3, True))
            same_tree((taken, gradient, nothing), (B[[1, 0, 1], None], np.cos(B[0]), B[:0]), 1e-6)
            assert (dtype(last.wave), dtype(gradient)) == ("complex64", "float32")


@pytest.mark.backends("tensorflow.compat.v1")
def test_a_placeholder_of_unknown_length(bkd):
    xs = bkd.tf.placeholder("float64", [None])

    def total(xs):
        sizes = sc.vmap(lambda x: sc.cond(x > 0, lambda: x, lambda: -x))(sc.vmap(xp.sin)(xs))
        return sc.scan(lambda u, x: (u + x, None), 0.0, sizes)[0]

    with bkd.tf.Session() as session:
        same(session.run(sc.grad(total)(xs), {xs: B}), np.cos(B) * np.sign(B))


@pytest.mark.parametrize("jacobian", [sc.jacrev, sc.jacfwd])
def test_the_jacobian_of_a_complex_result(bkd, jacobian):
    wave = jacobian(lambda x: xp.astype(x * x, xp.complex128) * (1 + 2j))
    same(wave(B), np.diag((2 + 4j) * B))


def test_ops_keep_their_rules_in_a_batch(bkd):
    def f(x):
        return xp.hypot(x[0], x[1]) + xp.linalg.det(x[:, None] * x[None] * xp.eye(2))

    xs = np.array([[0.0, 0.0], [3.0, 4.0]])
    wanted = [bkd.to_numpy(sc.grad(f)(x)) for x in xs]
    same(sc.jit(sc.vmap(sc.grad(f)))(xs), wanted)
    same(sc.jit(sc.grad(lambda xs: xp.sum(sc.vmap(f)(xs))))(xs), wanted)


def test_a_result_that_is_said_to_be_shared_must_be(bkd):
    for f in (xp.sin, lambda x: x > 0):
        with pytest.raises(Exception, match="out_axes = None"):
            bkd.to_numpy(sc.vmap(f, out_axes=None)(B))
    if has_compiler():
        assert np.isnan(bkd.to_numpy(sc.jit(sc.vmap(xp.sin, out_axes=None))(B)))


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: sc.scan(lambda u, x: (u, x), 0.0), "neither xs nor length"),
        (lambda: sc.scan(lambda u, x: (u, x), 0.0, length=-1), "length = -1"),
        (lambda: sc.scan(lambda u, x: (u, x), 0.0, [B, A[:1]]), r"xs\[1\] has shape \[1, 2\]"),
        (lambda: sc.scan(lambda u, x: u, 0.0, B), r"Return \(carry, y\)"),
        (lambda: sc.scan(lambda u, x: (u, x), {"u": "text"}, B), r"carry\['u'\] is 'text'"),
        (lambda: sc.cond(B > 0, xp.sin, xp.cos, B), "xp.any"),
        (lambda: sc.vmap(xp.sin, 1)(B), "its axis 1"),
        (lambda: sc.vmap(xp.add)(B, A[:1]), "argument 1 has shape"),
        (lambda: sc.vmap(xp.sin, None)(B), "nothing to map"),
        (lambda: sc.vmap(xp.add, (0,))(B, B), "in_axes is a tuple of length 1"),
        (lambda: sc.jacfwd(xp.sin)(1j * B), "Use jacrev"),
        (lambda: sc.callback(np.sum, B, B), r"shape \[\], where like has float64 of shape \[2\]"),
        (lambda: sc.grad(sc.custom_vjp(xp.sin, lambda args, y, g: g))(1.0), "Return a tuple"),
        (lambda: sc.grad(sc.custom_vjp(xp.sin, lambda args, y, g: (B,)))(1.0), r"has shape \[2\]"),
    ],
)
def test_a_wrong_call_is_explained(attempt, words):
    with pytest.raises(sc.InvalidValueError, match=words):
        attempt()


@pytest.mark.backends("jax", *TENSORFLOWS)
@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_compiled_scan_is_not_unrolled(bkd, checkpoint):
    calls = []

    def f(a):
        def step(u, _):
            calls.append(None)
            return u * a, u

        return sc.scan(step, a, length=999, checkpoint=checkpoint)[0]

    same(sc.jit(sc.grad(f))(1.0), 1000)
    assert len(calls) < 4


@pytest.mark.backends(*TENSORFLOWS)
@pytest.mark.parametrize("length", [3, pytest.param(20, marks=pytest.mark.exhaustive)])
def test_partials_through_a_scan_in_a_graph(bkd, caplog, length):
    def field(x, a):
        return sc.scan(lambda u, _: (u * a * x, None), x, length=length)[0]

    def loss(a, x):
        return xp.sum(sc.partials(field, (0, 0))(x, a)[0])

    with caplog.at_level("INFO", "sciconfig"):
        same(sc.jit(sc.grad(loss))(1.0, np.ones((2, 1))), 2 * length**2 * (length + 1))
    assert ("nested derivatives" in caplog.text) == (length > 16)


def test_batching_is_the_frameworks_own_or_the_log_says_so(bkd, backend, caplog):
    calls = []

    def counted(x):
        calls.append(None)
        return xp.sum(xp.tanh(x @ xp.asarray(A)))

    with caplog.at_level("INFO", "sciconfig"):
        sc.jit(sc.vmap(sc.grad(counted)))(np.ones((5, 1, 2)))
    loops = backend in ("numpy", "paddle", "strict")
    assert len(calls) == (5 if loops else 1)
    assert ("vmap(counted) runs as a loop" in caplog.text) == loops


@each_eager
@pytest.mark.parametrize("checkpoint", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_ten_thousand_steps_exhaust_no_stack(bkd, checkpoint):
    def f(a):
        return sc.scan(lambda u, _: (u * a, None), a, length=9999, checkpoint=checkpoint)[0]

    same(sc.grad(f)(1.0), 10000)
    value, pullback = sc.vjp(f, 1.0)
    del pullback
    same(value, 1)


@pytest.mark.backends("pytorch", "paddle")
def test_a_while_loop_that_takes_derivatives_builds_no_graph_across_its_steps(bkd):
    is_tracked, tracked = active.operands().native.is_tracked, []

    def descend(rate):
        def body(x):
            tracked.append(is_tracked(x))
            return x - rate * sc.grad(xp.square)(x) + 0 * sc.grad(lambda y: y + y)(x)

        return sc.while_loop(lambda x: x > 1, body, 8.0)

    same(sc.grad(lambda a: a * descend(0.25))(3.0), 1)
    assert tracked == [False] * 3
    with pytest.raises(sc.UnsupportedError, match="while_loop has no derivative"):
        sc.grad(descend)(0.25)


@each_eager
def test_a_checkpointed_step_runs_once_more_and_must_repeat_itself(bkd):
    def f(a, factors):
        def step(u, _):
            return xp.sin(u * a) * next(factors), u

        return xp.sum(sc.scan(step, a, length=20, checkpoint=True)[1])

    sc.check_derivatives(lambda a: f(a, itertools.repeat(1.0, 200)), 0.9, order=1)
    sc.grad(f)(0.9, itertools.repeat(1.0, 40))
    with pytest.raises(sc.InvalidValueError, match="gave another result"):
        sc.grad(f)(0.9, itertools.count(1.0))


@pytest.mark.backends("pytorch", "paddle")
def test_on_a_device_a_step_that_does_not_repeat_itself_gives_nan(bkd, monkeypatch):
    loops = sys.modules[active.loops().checkpointed.__module__]
    monkeypatch.setattr(loops, "_ON_DEVICE", loops._ON_DEVICE._replace(is_on_host=lambda x: False))
    monkeypatch.delattr(remat, "check_repeated")

    def f(a, factors):
        def step(carry, _):
            return (xp.sin(carry[0] * a) * next(factors), carry[1] + 1), carry[0]

        return xp.sum(sc.scan(step, (a, 0), length=4, checkpoint=True)[1])

    sc.check_derivatives(lambda a: f(a, itertools.repeat(1.0)), 0.9, order=2)
    assert np.isnan(bkd.to_numpy(sc.grad(f)(0.9, itertools.count(1.0))))


@pytest.mark.backends("pytorch")
def test_a_checkpointed_scan_reads_nothing_from_a_device(bkd):
    def f(xs):
        return xp.sum(sc.scan(lambda u, x: (xp.sin(u * x), None), xs[0], xs, checkpoint=True)[0])

    assert sc.grad(f)(bkd.torch.ones((3, 2), device="meta")).is_meta


@each_eager
def test_a_checkpointed_scan_leaves_other_threads_alone(bkd):
    def other():
        return bkd.to_numpy(sc.grad(sc.grad(lambda x: xp.tanh(x) * x))(0.0))

    def f(a, during):
        def step(u, _):
            during()
            return xp.sin(u * a), None

        return sc.scan(step, a, length=3, checkpoint=True)[0]

    with ThreadPoolExecutor(1) as pool:
        found, turns = [], iter(range(3))

        def meanwhile():  # Not in the reverse pass, of which Paddle runs one at a time.
            if next(turns, None) is not None:
                found.append(pool.submit(other).result(30))

        pullback = sc.vjp(lambda a: f(a, meanwhile), 0.5)[1]
        gradient = pullback(1.0)
        found.append(pool.submit(other).result())
    same(np.array([*found, other()]), np.full(len(found) + 1, 2))
    same(gradient, bkd.to_numpy(sc.grad(f)(0.5, int)))


@pytest.mark.backends("pytorch", "paddle")
def test_a_deep_graph_is_freed_on_a_small_stack(bkd, backend):
    def f(a, length):
        return sc.scan(lambda u, _: (u * a + 0.0, u), a, length=length)[1][-1]

    length = 300 if backend == "paddle" else 2000  # Paddle frees a gradient's graph by recursion.
    before = threading.stack_size(768 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            same(pool.submit(sc.grad(f), 1.0, 5000).result(), 5000)
            same(pool.submit(sc.grad(sc.grad(f)), 1.0, length).result(), length * (length - 1))
    finally:
        threading.stack_size(before)


@pytest.mark.backends("paddle")
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a running stack grow.")
def test_the_graph_of_a_long_gradient_is_freed_on_a_small_stack(bkd, sandbox):
    code = """
        import resource
        import sciconfig as sc

        def f(a):
            return sc.scan(lambda u, _: (u * a + 0.0, None), a, length=2999)[0]

        one = sc.as_real(1.0)
        most = resource.getrlimit(resource.RLIMIT_STACK)[1]
        resource.setrlimit(resource.RLIMIT_STACK, (512 << 10, most))
        assert float(sc.grad(f)(one)) == 3000
        assert resource.getrlimit(resource.RLIMIT_STACK)[0] == 512 << 10
        print([float(sc.vjp(f, one)[1](one)), float(sc.grad(sc.grad(f))(one))])
    """
    assert sandbox.json(code, DDE_BACKEND="paddle") == [3000, 3000 * 2999]


@pytest.mark.backends("tensorflow")
def test_the_gradient_of_a_mapped_branch_logs_no_errors(bkd, caplog):
    mapped = sc.vmap(lambda x: sc.cond(x > 0, xp.sqrt, lambda x: x, x))
    same(sc.grad(lambda x: xp.sum(mapped(x)))(xp.asarray([-1.0, 4.0])), [1, 0.25])
    assert not [each for each in caplog.records if each.levelname == "ERROR"]


@pytest.mark.backends(*BACKENDS)
@pytest.mark.exhaustive
def test_a_hundred_thousand_steps(sandbox, backend):
    script = """
        import sciconfig as sc
        from sciconfig import xp

        def f(a):
            return xp.sum(sc.scan(lambda u, x: (u * x, u), a, a * xp.ones(100_000))[1])

        sc.set_default_float("float64")
        print(float(sc.to_numpy(sc.jit(sc.grad(f))(1.0))))
    """
    assert sandbox.json(script, DDE_BACKEND=backend) == 100_000 * 100_001 / 2


@pytest.mark.backends(*BACKENDS)
@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak from /proc.")
def test_checkpoint_saves_memory(sandbox, backend):
    script = """
        import sciconfig as sc
        from sciconfig import backend as bkd, xp

        def f(a, length, checkpoint):
            def step(u, _):
                wide = u * xp.linspace(0.0, 1.0, 250_000)
                return xp.mean(xp.sin(xp.sin(xp.sin(wide * a)))), None

            return sc.scan(step, a, length=length, checkpoint=checkpoint)[0]

        peaks = []
        for options in [(3, True), (3, False), (150, True), (150, False)]:
            bkd.to_numpy(sc.jit(sc.grad(f))(2.0, *options))
            status = open("/proc/self/status").read()
            peaks.append(int(status.partition("VmHWM:")[2].split()[0]) // 1024)
        print(peaks)
    """
    _, start, recomputed, kept = sandbox.json(script, DDE_BACKEND=backend)
    assert kept - start > 300 and recomputed - start < (kept - start) / 4


@pytest.mark.backends("jax")
@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform != "linux", reason="It reads the memory from /proc.")
def test_memory_stays_flat_over_ten_thousand_calls(bkd):
    def megabytes_after(count):
        for _ in range(count):
            sc.while_loop(lambda u: u < 2, lambda u: u + 1, sc.scan(step, x, length=2)[0])
        return int(Path("/proc/self/statm").read_text().split()[1]) / 256

    def step(u, _):
        return sc.cond(u > 0, xp.sin, xp.cos, u), None

    x = xp.asarray(1.0)
    start = megabytes_after(300)
    assert megabytes_after(10_000) - start < 50


@pytest.mark.backends("tensorflow")
@pytest.mark.exhaustive
@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize(("reverse", "wanted"), [(False, [10, 24, 40]), (True, [21, 51, 84])])
def test_slices_and_outputs_of_several_dtypes_in_a_graph(bkd, xla, reverse, wanted):
    def f(a):
        xs = a * xp.asarray([1.0, 2.0, 3.0]), xp.asarray([0, 1, 2])
        _, ys = sc.scan(lambda u, x: (u * x[0], (u, x[1], x[1] > 0)), a, xs, reverse=reverse)
        return xp.sum(ys[0] * xp.astype(ys[1] + 1, a.dtype) * xp.where(ys[2], 1.0, 2.0))

    with sc.override(xla_jit=xla):
        same(sc.jit(lambda a: xp.stack([f(a), sc.grad(f)(a), sc.grad(sc.grad(f))(a)]))(1.0), wanted)


@pytest.mark.backends("tensorflow.compat.v1")
@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.exhaustive)])
def test_a_value_is_read_before_its_gradient_is_built(bkd, order):
    def f(a):
        cubed = sc.scan(lambda u, _: (u * a, None), 1.0, length=3, checkpoint=True)[0]
        return sc.cond(a > 0, lambda: cubed * a, lambda: a)

    y, pullback = sc.vjp(f if order == 1 else sc.grad(f), 2.0)
    same(y, 16 * order)
    for cotangent in (1.0, 2.0):
        same(pullback(cotangent), 16 * (order + 1) * cotangent)


@pytest.mark.backends("tensorflow")
def test_under_xla(bkd):
    def f(a):
        def step(u, x):
            return sc.cond(x > 0, lambda: u * a, lambda: u + a), u

        return sc.scan(step, a, xp.asarray([1.0, -1.0, 1.0]))[0]

    with sc.override(xla_jit=True):
        same(sc.jit(sc.grad(f))(2.0), 16)
        same(sc.grad(sc.jit(f))(2.0), 16)
        for jacobian in (sc.jacrev, sc.jacfwd):
            same(sc.jit(jacobian(lambda b: b * b))(B), np.diag(2 * B))
        same(sc.jit(sc.vmap(sc.grad(lambda b: b * b)))(B), 2 * B)
        with pytest.warns(sc.ConfigWarning, match="_by_scipy runs as a plain graph.*callback"):
            same(sc.jit(_by_scipy)(A, B), np.linalg.solve(A, B))
    with pytest.raises(sc.UnsupportedError, match="jit_compile"):
        bkd.tf.function(_by_scipy, jit_compile=True, autograph=False)(*map(bkd.as_real, (A, B)))


@pytest.mark.backends("pytorch", "paddle", *TENSORFLOWS)
def test_a_checkpoint_that_is_ignored_says_so(bkd, backend):
    w = 1.0
    if backend in TENSORFLOWS:
        w = bkd.tf.compat.v1.Variable(w, dtype="float64", use_resource=True)

    def f(a):
        def step(u, _):
            return sc.grad(lambda u: w * a * u * u / 2)(u), None

        return sc.scan(step, a, length=3, checkpoint=True)[0]

    with pytest.warns(sc.ConfigWarning, match="ignores checkpoint"):
        same(sc.vmap(sc.grad(f))(B), 4 * B**3)


@pytest.mark.exhaustive
@pytest.mark.backends("pytorch")
def test_under_torch_compile(bkd):
    def power(a):
        return sc.scan(lambda u, _: (u * a, None), a, length=2)[0]

    with sc.override(torch_compile=True), warnings.catch_warnings():
        warnings.simplefilter("error", sc.ConfigWarning)
        gradients = sc.jit(lambda b: sc.vmap(sc.grad(power))(b) + sc.jacrev(power)(b)[0])
        for b in (B, 2 * B):
            same(gradients(b), 3 * b * b * [2, 1])


@pytest.mark.backends("pytorch")
@pytest.mark.parametrize(
    "f",
    [
        lambda a: sc.cond(a > 0, xp.abs, xp.negative, a),
        lambda a: sc.while_loop(lambda u: u < 0, xp.negative, a),
        lambda a: sc.callback(np.abs, a, a),
        sc.grad(sc.custom_vjp(xp.sin, lambda args, y, g: (g * sc.callback(np.abs, g, *args),))),
    ],
)
def test_torch_compile_freezes_no_branch_and_no_callback(bkd, f):
    size = sc.jit(f)
    with sc.override(torch_compile=True):
        with pytest.warns(sc.ConfigWarning, match="uncompiled"):
            same(size(2.0), 2)
        same(size(-3.0), 3)
