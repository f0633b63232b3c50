"""A training step of examples/fourier.py, beside the same step in native ops. Prints a JSON line.

DDE_BACKEND=pytorch python benchmarks/fourier.py     # or jax, or tensorflow
"""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import sciconfig as sc
from sciconfig import optim

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "examples"))
import fourier


def portable():
    optimizer = optim.adam(1e-3, b2=0.99)

    @sc.jit
    def step(weights, state, count, rate, *data):  # Only the native step needs the two numbers.
        value, gradient = sc.value_and_grad(fourier.loss)(weights, *data)
        updates, state = optimizer.update(gradient, state)
        return optim.apply_updates(weights, updates), state, value

    weights = fourier.initial_weights()
    return step, weights, optimizer.init(weights)


def on_pytorch(torch):
    def value_and_grad(loss, weights, *data):
        weights = [w.detach().requires_grad_() for w in weights]
        value = loss(weights, *data)
        return value.detach(), torch.autograd.grad(value, weights)

    return SimpleNamespace(
        lib=torch,
        mean=torch.mean,
        rfft=lambda h: torch.fft.rfft(h, dim=1),
        irfft=lambda z, n: torch.fft.irfft(z, n, dim=1),
        like=lambda x, z: x,
        value_and_grad=value_and_grad,
        compile=lambda step: step,
    )


def on_jax(jax):
    def value_and_grad(loss, weights, *data):
        value, gradient = jax.value_and_grad(loss)(weights, *data)
        return value, [g.conj() for g in gradient]

    return SimpleNamespace(
        lib=jax.numpy,
        mean=jax.numpy.mean,
        rfft=lambda h: jax.numpy.fft.rfft(h, axis=1),
        irfft=lambda z, n: jax.numpy.fft.irfft(z, n, axis=1),
        like=lambda x, z: x,
        value_and_grad=value_and_grad,
        compile=jax.jit,
    )


def on_tensorflow(tf):
    def value_and_grad(loss, weights, *data):
        value = loss(weights, *data)
        return value, tf.gradients(value, weights)

    def swapped(x):
        return tf.transpose(x, (0, 2, 1))

    def compile(step):
        function = tf.function(step, autograph=False, jit_compile=sc.xla_jit or None)
        return lambda weights, moments, count, rate, *data: function(
            weights, moments, tf.constant(count), tf.constant(rate), *data
        )

    return SimpleNamespace(
        lib=tf,
        mean=tf.reduce_mean,
        rfft=lambda h: swapped(tf.signal.rfft(swapped(h))),
        irfft=lambda z, n: swapped(tf.signal.irfft(swapped(z), [n])),
        like=lambda x, z: tf.cast(x, z.dtype),
        value_and_grad=value_and_grad,
        compile=compile,
    )


def native(weights):
    own = {"pytorch": on_pytorch, "jax": on_jax, "tensorflow": on_tensorflow}[sc.backend_name]
    ops, lib = own(sc.backend.lib), own(sc.backend.lib).lib

    def loss(weights, first, last):
        local, spectral = weights[: -fourier.LAYERS], weights[-fourier.LAYERS :]
        h = first[..., None] @ local[0] + local[1]
        for w, b, mixer in zip(local[2::2], local[3::2], spectral):
            mixed = lib.einsum("bki,iok->bko", ops.rfft(h)[:, : fourier.MODES], mixer)
            h = lib.tanh(ops.irfft(mixed, h.shape[1]) + h @ w + b)
        return ops.mean(lib.square((h @ local[-2] + local[-1])[..., 0] - last))

    def step(weights, moments, count, rate, *data):
        value, gradient = ops.value_and_grad(loss, weights, *data)
        first = [0.9 * m + 0.1 * g for m, g in zip(moments[0], gradient)]
        second = [0.99 * v + 0.01 * lib.square(lib.abs(g)) for v, g in zip(moments[1], gradient)]
        root = (1 - 0.99**count) ** 0.5
        size, eps = rate * root / (1 - 0.9**count), 1e-8 * root
        moved = [
            w - m * ops.like(size / (lib.sqrt(v) + eps), m)
            for w, m, v in zip(weights, first, second)
        ]
        return moved, (first, second), value

    flat = [*(w for pair in weights["local"] for w in pair), *weights["spectral"]]
    return ops.compile(step), flat, optim.adam(1e-3).init(flat)[1:]


def main():
    parser = sc.ArgumentParser(description="Time a step of the Fourier neural operator.")
    parser.add_argument("--turns", type=int, default=100, help="how often to time five steps")
    parser.add_argument("--points", type=int, default=64, choices=[32, 64, 128, 256])
    args = parser.parse_args()
    if sc.backend_name not in ("pytorch", "jax", "tensorflow"):
        parser.error(
            f"there is no native step for {sc.backend_name}: use pytorch, jax or tensorflow"
        )

    data = [sc.as_real(x) for x in fourier.solutions(sc.rng("data"), 16, args.points)]
    ours = portable()
    runs, times, losses = {"xp": ours, "native": native(ours[1])}, {}, {}
    for _ in range(args.turns):  # In turns, so that both meet the same load.
        for name, (step, *state) in runs.items():
            start = time.perf_counter()
            for count in range(1, 6):
                *state, value = step(*state, float(count), 1e-3, *data)
            losses[name] = float(sc.to_numpy(value))
            times.setdefault(name, []).append((time.perf_counter() - start) * 1e3 / 5)
    np.testing.assert_allclose(losses["xp"], losses["native"], 1e-3)
    best = {f"{name}, ms": round(min(each), 3) for name, each in times.items()}
    ratio = np.median(np.divide(times["xp"], times["native"]))
    print(json.dumps({**best, "median ratio": round(float(ratio), 3)}))


if __name__ == "__main__":
    main()
