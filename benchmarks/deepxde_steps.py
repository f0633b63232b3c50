"""Milliseconds for one Adam step of a plain DeepXDE script. Run it both ways and compare.

DDE_BACKEND=jax python benchmarks/deepxde_steps.py
DDE_BACKEND=jax sciconfig run --deepxde benchmarks/deepxde_steps.py
"""

import argparse
import json
import statistics
import time

import deepxde as dde

IS_JAX = dde.backend.backend_name == "jax"


def tensor(y):
    """DeepXDE alone needs pairs on JAX, so the equations are written for them."""
    return y[0] if IS_JAX else y


def first(y, x, coordinate, component=0):
    return tensor(dde.grad.jacobian(y, x, i=component, j=coordinate))


def second(y, x, coordinate, component=0):
    return dde.grad.hessian(y, x, component=component, i=coordinate, j=coordinate)


def laplacian(y, x, component=0):
    return tensor(second(y, x, 0, component)) + tensor(second(y, x, 1, component))


def advection(x, y):
    return first(y, x, 1) + first(y, x, 0)


def poisson(x, y):
    return laplacian(y, x) + 1


def burgers(x, y):
    return first(y, x, 1) + tensor(y) * first(y, x, 0) - 0.01 * tensor(second(y, x, 0))


def kdv(x, y):
    return first(y, x, 1) + 6 * tensor(y) * first(y, x, 0) + first(second(y, x, 0), x, 0)


def navier_stokes(x, y):
    def momentum(axis):
        carried = sum(tensor(y)[:, k : k + 1] * first(y, x, k, axis) for k in (0, 1))
        return carried + first(y, x, axis, 2) - 0.05 * laplacian(y, x, axis)

    return [momentum(0), momentum(1), first(y, x, 0, 0) + first(y, x, 1, 1)]


def plate(x, y):
    along, across = second(y, x, 0), second(y, x, 1)
    return laplacian(along, x) + tensor(second(along, x, 1)) + tensor(second(across, x, 1)) - 1


EQUATIONS = {f.__name__: f for f in (advection, poisson, burgers, kdv, navier_stokes, plate)}


def timer(equation, points, width=50):
    """A function that takes so many steps, and gives the seconds of the median one."""
    square = dde.geometry.Rectangle([-1, -1], [1, 1])
    data = dde.data.PDE(square, equation, [], points, train_distribution="pseudo")
    sizes = [2, width, width, width, 3 if equation is navier_stokes else 1]
    model = dde.Model(data, dde.nn.FNN(sizes, "tanh", "Glorot normal"))
    model.compile("adam", lr=1e-3, verbose=0)
    model.train(iterations=3, verbose=0)

    def step():
        start = time.perf_counter()
        model._train_step(*data.train_next_batch())
        if IS_JAX:
            dde.backend.jax.block_until_ready(model.params)
        return time.perf_counter() - start

    return lambda steps: statistics.median(step() for _ in range(steps))


def milliseconds(equation, points, width, steps):
    """The best of five turns."""
    turn = timer(equation, points, width)
    return 1e3 * min(turn(steps) for _ in range(5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--equations", nargs="+", choices=EQUATIONS, default=list(EQUATIONS))
    parser.add_argument("--points", nargs="+", type=int, default=[2048])
    parser.add_argument("--width", type=int, default=50)
    parser.add_argument("--steps", type=int, default=20, help="in each turn")
    options = parser.parse_args()
    bytes(31 << 20)  # After this glibc keeps freed memory, as it does under sciconfig.
    dde.config.set_random_seed(0)
    times = {
        f"{name}/{points}": milliseconds(EQUATIONS[name], points, options.width, options.steps)
        for name in options.equations
        for points in options.points
    }
    print(json.dumps({name: round(value, 2) for name, value in times.items()}))


if __name__ == "__main__":
    main()
