"""Learn the solution operator of Darcy flow with a small U-Net, on any backend.

-div(a grad u) = 1 on the unit square, with u = 0 on its edge. The permeability a is 3 or 12, in
random patches. The network maps a to u, and learns from a finite-difference solver.

DDE_BACKEND=jax python examples/darcy.py --plot darcy.png
"""

import importlib.util
import math

import common
import numpy as np
from scipy import fft, linalg

import sciconfig as sc
from sciconfig import xp

sc.set_defaults(random_seed=0)
POINTS, WIDTHS, BATCH = 24, (8, 16, 32), 8
#: It brings the pressure to about one.
SCALE = 100


def permeability(rng, count):
    """The sign of a Gaussian random field chooses between the two materials."""
    k = np.pi * np.arange(POINTS)
    spectrum = rng.normal(size=(count, POINTS, POINTS)) / (k[:, None] ** 2 + k**2 + 9)
    spectrum[:, 0, 0] = 0
    field = np.asarray(fft.idctn(spectrum, axes=(1, 2), norm="ortho"))
    return np.where(field > 0, 12.0, 3.0)


def pressure(a):
    """The five-point scheme on cells, with harmonic means on their faces."""
    resistance = np.pad(0.5 / a, 1)  # The edge lies half a cell away, with nothing beyond it.
    down = 1 / (resistance[:-1, 1:-1] + resistance[1:, 1:-1])
    right = 1 / (resistance[1:-1, :-1] + resistance[1:-1, 1:])
    bands = np.zeros((POINTS + 1, POINTS, POINTS))
    bands[0] = down[:-1] + down[1:] + right[:, :-1] + right[:, 1:]
    bands[1, :, :-1], bands[-1, :-1] = -right[:, 1:-1], -down[1:-1]
    sources = np.full(a.size, POINTS**-2.0)
    return linalg.solveh_banded(bands.reshape(-1, a.size), sources, lower=True).reshape(a.shape)


def solutions(rng, count):
    a = permeability(rng, count)
    return a[..., None], np.stack([pressure(each) for each in a])[..., None]


def initial_weights():
    rng = sc.rng("weights")

    def layer(window, taken, given):
        kernel = rng.normal(0, 1 / (window * math.sqrt(taken)), (window, window, taken, given))
        return sc.as_real(kernel), xp.zeros(given)

    pairs = list(zip(WIDTHS, WIDTHS[1:]))
    return {
        "down": [layer(3, 1, WIDTHS[0]), *(layer(3, m, n) for m, n in pairs)],
        "bottom": [layer(3, WIDTHS[-1], WIDTHS[-1]) for _ in range(2)],
        "up": [(layer(2, m, n)[0], layer(3, 2 * m, m)) for m, n in pairs[::-1]],
        "last": layer(1, WIDTHS[0], 1),
    }


def block(h, kernel, bias):
    return xp.nn.silu(xp.nn.conv(h, kernel, padding="same") + bias)


def unet(weights, a):
    """``a`` is (batch, rows, columns, 1), and so is the result."""
    h, skips = block((a - 7.5) / 4.5, *weights["down"][0]), []
    for layer in weights["down"][1:]:
        skips.append(h)
        h = block(xp.nn.average_pool(h, 2), *layer)
    for layer in weights["bottom"]:
        h = h + block(h, *layer)
    for kernel, layer in weights["up"]:
        h = xp.nn.conv_transpose(h, kernel, strides=2)
        h = block(xp.concat([h, skips.pop()], axis=-1), *layer)
    kernel, bias = weights["last"]
    return (xp.nn.conv(h, kernel) + bias) / SCALE


def loss(weights, a, u):
    return xp.mean(xp.square((unet(weights, a) - u) * SCALE))


def plot(path, a, wanted, found):
    from matplotlib.figure import Figure

    figure = Figure((13, 3), layout="constrained")
    fields = {"permeability": a, "solver": wanted, "U-Net": found, "error": found - wanted}
    for axes, (title, field) in zip(figure.subplots(1, 4), fields.items()):
        figure.colorbar(axes.imshow(field[..., 0], extent=(0, 1, 0, 1)))
        axes.set_title(title)
    figure.savefig(path)


def main():
    parser = sc.ArgumentParser(description="Learn the solution operator of Darcy flow.")
    parser.add_argument("--steps", type=int, default=800, help="steps of Adam")
    parser.add_argument("--plot", metavar="FILE", default="darcy.png", help="'' for no figure")
    args = parser.parse_args()

    def batch():
        return map(sc.as_real, solutions(sc.rng("training"), BATCH))

    weights = common.train(loss, initial_weights(), batch, args.steps, rate=5e-3)
    a, wanted = solutions(sc.rng("test"), 64)
    found = sc.to_numpy(sc.jit(unet)(weights, sc.as_real(a)))
    error = float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
    sc.record(error=error)
    print(f"{sc.backend_name}: relative L2 error {error:.2e}")
    if args.plot and importlib.util.find_spec("matplotlib"):
        plot(args.plot, a[0], wanted[0], found[0])
        print(f"saved {args.plot}")
    elif args.plot:
        print("no figure: it needs matplotlib")


if __name__ == "__main__":
    main()
