"""Learn heat flow with a message-passing network on a triangular mesh, on any backend.

The network maps the temperature at the nodes to its change over a short time. It is trained on
several meshes of a periodic square, and tested on another.

DDE_BACKEND=tensorflow python examples/message_passing.py
"""

import itertools

import common
import numpy as np

import sciconfig as sc
from sciconfig import xp

sc.set_defaults(random_seed=0)
SIDE, WIDTH, ROUNDS, TIME = 12, 16, 2, 0.004
WAVES = 2 * np.pi * np.array([(1, 0), (0, 1), (1, 1), (1, -1), (2, 0), (0, 2)])


def mesh(rng):
    """Shaken nodes, and edges in both directions. Each square is cut along a random diagonal."""
    grid = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
    right, above, across = np.roll(grid, -1, 0), np.roll(grid, -1, 1), np.roll(grid, -1, (0, 1))
    diagonals = np.where(rng.uniform(size=grid.shape) < 0.5, [grid, across], [right, above])
    edges = np.hstack([np.reshape(e, (2, -1)) for e in ([grid, right], [grid, above], diagonals)])
    senders, receivers = np.hstack([edges, edges[::-1]])
    nodes = np.stack(np.divmod(grid.ravel(), SIDE), 1) + rng.uniform(-0.15, 0.15, (grid.size, 2))
    offsets = (nodes[senders] - nodes[receivers] + SIDE / 2) % SIDE - SIDE / 2
    return nodes / SIDE, (senders, receivers, offsets)


def temperatures(rng, nodes):
    """A random sum of waves, and its exact change."""
    waves = rng.normal(0, 0.4, len(WAVES)) * np.sin(nodes @ WAVES.T + rng.uniform(0, 7, len(WAVES)))
    return waves.sum(1, keepdims=True), waves @ np.expm1(-TIME * (WAVES**2).sum(1, keepdims=True))


def initial_weights():
    def layers(name, *sizes):
        return common.initial_weights(sizes, name)

    return {
        "encode": layers("encode", 1, WIDTH),
        "edges": [layers("edges", 2, WIDTH, WIDTH) for _ in range(ROUNDS)],
        "nodes": [layers("nodes", WIDTH, WIDTH, WIDTH) for _ in range(ROUNDS)],
        "decode": layers("decode", WIDTH, 1),
    }


def change(weights, u, senders, receivers, offsets):
    h = first = common.network(sc.as_real(u), weights["encode"])
    for of_edge, of_node in zip(weights["edges"], weights["nodes"]):
        jumps = xp.take(h, senders, axis=0) - xp.take(h, receivers, axis=0)
        messages = jumps * common.network(sc.as_real(offsets), of_edge)
        h = h + common.network(xp.segment_sum(messages, receivers, h.shape[0]) / 6, of_node)
    return common.network(h - first, weights["decode"])


def loss(weights, wanted, *inputs):
    return xp.mean(xp.square(change(weights, *inputs) - sc.as_real(wanted)))


def main():
    parser = sc.ArgumentParser(description="Learn heat flow on a mesh.")
    parser.add_argument("--steps", type=int, default=1000, help="steps of Adam")
    args = parser.parse_args()

    # The edges are arguments of the step, so one compiled step serves all the meshes.
    meshes = itertools.cycle([mesh(sc.rng("meshes")) for _ in range(20)])

    def batch():
        nodes, edges = next(meshes)
        u, wanted = temperatures(sc.rng("training"), nodes)
        return wanted, u, *edges

    weights = common.train(loss, initial_weights(), batch, args.steps)
    nodes, edges = mesh(sc.rng("test"))
    u, wanted = temperatures(sc.rng("test"), nodes)
    found = sc.to_numpy(sc.jit(change)(weights, u, *edges))
    error = float(np.linalg.norm(found - wanted) / np.linalg.norm(u + wanted))
    unchanged = np.linalg.norm(wanted) / np.linalg.norm(u + wanted)
    sc.record(error=error)
    print(f"{sc.backend_name}: {unchanged:.2e} with no network, relative L2 error {error:.2e}")


if __name__ == "__main__":
    main()
