"""Where a framework would give a plausible wrong derivative, it is right or it is refused."""

import contextlib
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import TENSORFLOWS

import sciconfig as sc
from sciconfig.testing.tools import MODES, same

pytestmark = pytest.mark.usefixtures("float64")
each_mode = pytest.mark.parametrize("mode", MODES)
POINT = np.array([[0.3]])


@pytest.fixture
def float64():
    with sc.override(default_float="float64"):
        yield


@each_mode
def test_derivatives_at_zero(bkd, mode):
    def curvature(b):
        return bkd.reduce_sum(sc.laplacian(lambda x: bkd.tanh(x + b), mode=mode)([[0.0]]))

    def wave(x):
        return bkd.exp(2j * bkd.cast(x, "complex128"))

    same(sc.grad(curvature)(0.0), -2)
    same(sc.laplacian(lambda x: bkd.pow(x, np.arange(4)), mode=mode)([[0.0]]), [[0, 0, 2, 0]])
    same(sc.jacobian(wave, mode=mode)([[0.0]]), [[[2j]]])
    same(sc.laplacian(wave, mode=mode)(POINT), -4 * np.exp(2j * POINT))


@pytest.mark.backends("jax")
def test_an_integer_that_32_bits_cannot_hold_is_kept_or_refused(bkd):
    large = 3_000_000_000
    can_keep = hasattr(bkd.lib.config, "jax_explicit_x64_dtypes")
    with sc.override(default_float="float32"):
        for attempt in (
            lambda: bkd.as_tensor(large),
            lambda: sc.jit(lambda n: n)(np.array([large])),
            lambda: sc.jit(lambda n: n)(np.int64(large)),
            lambda: sc.scan(lambda n, _: (n, None), large, length=1)[0],
        ):
            if can_keep:
                assert bkd.to_numpy(attempt()).item() == large
                continue
            with pytest.raises(sc.ConfigError, match=str(large)):
                attempt()


@each_mode
def test_a_derivative_handed_to_a_worker_thread(bkd, backend, mode):
    def closed_over(c):
        return bkd.reduce_sum(sc.laplacian(lambda y: c * y**3, mode=mode)([[1.0]]))

    def passed(c):
        return sc.grad(lambda c: 3 * c * c)(c)

    # On TensorFlow 1, each thread has a default graph of its own.
    graph = bkd.tf.get_default_graph() if backend == "tensorflow.compat.v1" else None

    def in_graph(work, c):
        with graph.as_default() if graph else contextlib.nullcontext():
            return work(c)

    def hand_over(work, c):
        return pool.submit(in_graph, work, c).result()

    refusal = {"tensorflow": "another thread", "jax": "unexpected tracer"}.get(backend)
    with ThreadPoolExecutor(1) as pool:
        for work in (closed_over, passed, sc.jit(passed)):
            try:
                found = sc.grad(lambda c, work=work: hand_over(work, c))(2.0)
            except Exception as error:
                if not (refusal and refusal in str(error)):
                    raise
            else:
                same(found, 6)
        # Work that has nothing to do with the open derivative is left alone.
        alone = sc.grad(lambda c: c * float(bkd.to_numpy(hand_over(passed, 2.0))))
        same(alone(2.0), 12)


@each_mode
@pytest.mark.backends("numpy", "pytorch", "paddle")
def test_an_index_that_is_changed_after_use(bkd, mode):
    def f(x):
        index = np.array([0, 0])
        y = bkd.sin(x)[:, index]
        index[:] = 1
        return y

    x = np.array([[0.3, 0.8]])
    same(sc.laplacian(f, mode=mode)(x), [[-math.sin(0.3)] * 2])
    same(sc.vjp(f, x)[1](1 + 0 * x), [[2 * math.cos(0.3), 0]])


def test_a_work_array_that_is_changed_after_use():
    def f(x):
        work = np.array([2.0, 3.0])
        y = x * work
        work[:] = 7
        return y.sum()

    same(sc.grad(f)(np.ones(2)), [2, 3])


@each_mode
@pytest.mark.backends(*TENSORFLOWS)
def test_native_tanh_at_zero(bkd, mode):
    def gradient(tanh):
        def curvature(b):
            return bkd.reduce_sum(sc.laplacian(lambda x: tanh(x + b), mode=mode)([[0.0]]))

        return sc.grad(curvature)

    compiled = sc.jit(bkd.tf.tanh)
    compiled(POINT)
    for tanh in (bkd.tf.tanh, bkd.tf.keras.layers.Activation("tanh"), compiled):
        same(gradient(tanh)(0.0), -2)
        same(sc.jit(gradient(tanh))(0.0), -2)


@pytest.mark.backends("tensorflow.compat.v1")
def test_equality_is_not_taken_for_a_condition(bkd):
    x = bkd.as_real([0.0, 2.0])
    is_zero = x == 0
    for attempt in (
        lambda: bkd.where(x == 0, 1.0, x),
        lambda: sc.xp.where(is_zero, 1.0, x),
        lambda: sc.cond(x[0] != 0, bkd.sin, bkd.cos, x),
        lambda: sc.while_loop(lambda u: u[0] != 3, lambda u: u + 1, x),
    ):
        with pytest.raises(sc.InvalidValueError, match="xp.equal"):
            attempt()
    same(bkd.where(sc.xp.equal(x, 0), 1.0, x), [1, 2])
    same(sc.cond(sc.xp.asarray(False), bkd.sin, bkd.square, x), [0, 4])


@each_mode
@pytest.mark.backends("pytorch")
def test_weights_that_were_made_in_inference_mode(bkd, mode):
    torch = bkd.torch
    with torch.inference_mode():
        layer, x = torch.nn.Linear(1, 1, bias=False), torch.as_tensor(POINT)
        w, slot = layer.to(x.dtype).weight.fill_(2), torch.zeros_like(x)
        same(sc.laplacian(lambda x: layer(x).sin() @ w.T, mode=mode)(x), -8 * np.sin(2 * POINT))
        same(
            sc.grad(lambda a: sc.scan(lambda u, r: (u * r, 0), a, x, checkpoint=True)[0][0])(x[0]),
            [0.3],
        )
        with pytest.raises(RuntimeError, match="inference tensor"):
            sc.grad(lambda x: (slot[0].add_(x[0]), slot.sum())[1])(x)


@each_mode
@pytest.mark.backends("pytorch")
def test_inference_mode(bkd, mode):
    torch = bkd.torch
    for inner in (contextlib.nullcontext, torch.enable_grad):
        with torch.inference_mode(), inner():
            x = torch.as_tensor(POINT) + 0
            same(sc.laplacian(torch.sin, mode=mode)(x), -np.sin(POINT))
            same(sc.grad(sc.grad(torch.sin))(x[0, 0]), -np.sin(0.3))
            same(sc.jvp(torch.sin, x, x)[1], 0.3 * np.cos(POINT))
            same(sc.vjp(torch.sin, x)[1](x), 0.3 * np.cos(POINT))


@each_mode
@pytest.mark.backends("pytorch")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_with_layer_norm(bkd, mode):
    nn = bkd.torch.nn
    network = bkd.torch.jit.script(nn.Sequential(nn.Linear(2, 3), nn.LayerNorm(3), nn.Tanh()))
    x = bkd.Variable([[0.3, -0.8]])
    for _ in range(3):  # It is optimised after the second run.
        sc.check_derivatives(sc.laplacian(network, mode=mode), x, order=1)


@each_mode
@pytest.mark.backends("paddle")
def test_paddles_scale(bkd, mode):
    scale = bkd.paddle.scale
    found = sc.laplacian(lambda x: scale(x, 2.0, 0.5, act="tanh"), mode=mode)(POINT)
    same(found, [[-8 * math.tanh(1.1) / math.cosh(1.1) ** 2]])
    sc.check_derivatives(lambda x, k: scale(x * x, k, 0.5, False), POINT, 0.7)


@pytest.mark.backends("paddle")
def test_paddles_complex_operators(bkd):
    z = np.array([[0.3 - 0.4j, 1.1 + 0.2j], [0.5 + 0.1j, -0.7 + 0.3j]])

    def f(a, b, x):
        return a * b[0] * a, a / b, a @ b @ a, a**3, a**-1.5, 2j * a, 1 / a, x * a, 2j * x, x / a

    sc.check_derivatives(f, z, 0.7 * z.T + 0.2j, z.real, order=3)
    same(sc.vjp(bkd.paddle.sin, z)[1](1 + 0 * z), np.cos(z).conj())
    with pytest.raises(Exception, match="only a first derivative"):
        sc.jvp(bkd.paddle.sin, z, z)
