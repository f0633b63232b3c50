"""Learn the solution operator of Burgers' equation with a Fourier neural operator, on any backend.

u_t + u u_x = viscosity u_xx on a circle. The network maps u at t = 0 to u at t = 1. It is trained
on 64 points, and tested on 128.

DDE_BACKEND=jax python examples/fourier.py
"""

import common
import numpy as np

import sciconfig as sc
from sciconfig import xp

sc.set_defaults(random_seed=0)
VISCOSITY, WIDTH, MODES, LAYERS = 0.1, 16, 12, 3


def solutions(rng, count, points):
    """Random waves at t = 0, and what the Cole-Hopf transform makes of them at t = 1."""
    x, waves, k = np.arange(256) * (2 * np.pi / 256), np.arange(1, 5)[:, None], np.arange(129)
    sizes = rng.normal(size=(count, 4, 1)) * 0.5 / waves**1.5
    angles = waves * x + rng.uniform(0, 2 * np.pi, (count, 4, 1))
    heat = np.exp((sizes / waves * np.cos(angles)).sum(1) / (2 * VISCOSITY))
    spectrum = np.fft.rfft(heat) * np.exp(-VISCOSITY * k**2)
    last = -2 * VISCOSITY * np.fft.irfft(1j * k * spectrum) / np.fft.irfft(spectrum)
    return (sizes * np.sin(angles)).sum(1)[:, :: 256 // points], last[:, :: 256 // points]


def initial_weights():
    rng = sc.rng("spectral")
    shape, spectral = (WIDTH, WIDTH, MODES), xp.result_type(1j)
    return {
        "local": common.initial_weights([1, *[WIDTH] * (LAYERS + 1), 1]),
        "spectral": [
            xp.asarray(rng.normal(0, 0.5 / WIDTH, (*shape, 2)) @ [1, 1j], dtype=spectral)
            for _ in range(LAYERS)
        ],
    }


def convolved(h, weights):
    """Mix the channels of the lowest frequencies. ``h`` is (batch, points, channels)."""
    low = xp.fft.rfft(h, axis=1)[:, :MODES]
    return xp.fft.irfft(xp.einsum("bki,iok->bko", low, weights), n=h.shape[1], axis=1)


def operator(weights, u):
    (w, b), *middle, last = weights["local"]
    h = u[..., None] @ w + b
    for (w, b), spectral in zip(middle, weights["spectral"]):
        h = xp.tanh(convolved(h, spectral) + h @ w + b)
    return (h @ last[0] + last[1])[..., 0]


def loss(weights, first, last):
    return xp.mean(xp.square(operator(weights, sc.as_real(first)) - sc.as_real(last)))


def main():
    parser = sc.ArgumentParser(description="Learn the solution operator of Burgers' equation.")
    parser.add_argument("--steps", type=int, default=800, help="steps of Adam")
    args = parser.parse_args()

    weights = common.train(
        loss, initial_weights(), lambda: solutions(sc.rng("training"), 16, 64), args.steps
    )
    first, wanted = solutions(sc.rng("test"), 64, 128)
    found = sc.to_numpy(sc.jit(operator)(weights, sc.as_real(first)))
    error = float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
    sc.record(error=error)
    print(f"{sc.backend_name}: relative L2 error {error:.2e}")


if __name__ == "__main__":
    main()
