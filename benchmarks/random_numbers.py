"""The time of draws on the backend in use, beside those of ``jax.random``. It needs JAX.

DDE_BACKEND=pytorch python benchmarks/random_numbers.py
"""

import timeit
from functools import partial

import sciconfig as sc
from sciconfig import random

MILLION = (1000, 1000)
SMALL = {
    "split": (),
    "fold_in": (3,),
    "uniform": ((8,), None, -0.3, 2.9),
    "normal": ((8,),),
    "truncated_normal": (-2, 2, (8,)),
    "randint": ((8,), 0, 100),
    "bernoulli": (0.9, (8,)),
}


def best(number, turns, *calls):
    """Seconds for each call: the best of interleaved turns, after one to warm up."""
    times = [[timeit.timeit(call, number=number) for call in calls] for _ in range(turns + 1)]
    return [min(each[1:]) / number for each in zip(*times)]


def main():
    sc.configure(default_float="float32")
    key = sc.jit(lambda: random.key(0))()  # On TensorFlow 1 too, that is a value.
    import jax

    jax.config.update("jax_threefry_partitionable", True)
    jax_key, compiled = jax.random.key(0), sc.jit(lambda key: random.normal(key, MILLION))
    ours, theirs = best(
        1,
        15,
        lambda: jax.block_until_ready(compiled(key)),
        lambda: jax.random.normal(jax_key, MILLION).block_until_ready(),
    )
    print(f"{sc.backend_name}: a million normals in jit take {1e3 * ours:.1f} ms,", end=" ")
    print(f"{ours / theirs:.2f} times as long as with jax.random")
    if sc.backend_name != "tensorflow.compat.v1":  # There it would only add to the graph.
        calls = [partial(getattr(random, name), key, *rest) for name, rest in SMALL.items()]
        pairs = zip(SMALL, best(50, 20, *calls))
        print("Small draws, in µs:", ", ".join(f"{name} {1e6 * time:.0f}" for name, time in pairs))


if __name__ == "__main__":
    main()
