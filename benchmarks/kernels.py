"""The gain from the advantage kernel, and the cost of dispatch, on the backend in use.

DDE_BACKEND=pytorch python benchmarks/kernels.py
"""

import runpy
import timeit
from pathlib import Path

import numpy as np

import sciconfig as sc
from sciconfig import kernels

EXAMPLE = runpy.run_path(str(Path(__file__).resolve().parent.parent / "examples" / "kernels.py"))
STEPS, BATCH = 1024, 64


def best(number, turns, *cases):
    """Seconds for each ``(mode, call)``: the best of interleaved turns, after one to warm up."""
    times = [[] for _ in cases]
    for _ in range(turns + 1):
        for found, (mode, call) in zip(times, cases):
            with sc.override(kernels=mode):
                found.append(timeit.timeit(call, number=number) / number)
    return [min(found[1:]) for found in times]


def native_loop(data, gamma=0.99, lambda_=0.97):
    """The loop as one would write it for NumPy or PyTorch alone: in place, with no stack."""
    discount = gamma * (1 - data.done)
    advantage = data.reward + discount * data.next_value - data.value
    decay, ahead = lambda_ * discount, 0.0
    for t in reversed(range(STEPS)):
        advantage[t] = ahead = advantage[t] + decay[t] * ahead
    return advantage


def advantage():
    gae = EXAMPLE["gae"]
    data = EXAMPLE["random_rollout"](STEPS, BATCH, np.random.default_rng(0))

    def call():
        return sc.to_numpy(gae(data))

    cases = {"kernel": ("on", call), "plain loop": ("off", call)}
    is_fast = sc.backend_name in ("numpy", "pytorch")
    if is_fast:
        with sc.override(kernels="verify"):
            np.testing.assert_allclose(native_loop(data), call(), atol=1e-4)
        cases["in-place loop"] = "off", lambda: native_loop(data)
    times = best(*((3, 30) if is_fast else (1, 5)), *cases.values())
    print(f"gae at T = {STEPS}, B = {BATCH}, {sc.default_float()}")
    for title, seconds in zip(cases, times):
        print(f"  {title:14}{seconds * 1e3:8.2f} ms {seconds / times[0]:6.1f} times the kernel")


def dispatch():
    """The function and its kernel do nothing, so what they take beyond a bare call is ours."""

    def idle(data, gamma=0.99, lambda_=0.97):
        pass

    def spread(value, next_value, reward, done, gamma, lambda_):
        pass

    def single(x):
        pass

    rollout = kernels.accelerate(EXAMPLE["rollout_shape"], namedtuple_data=True)(idle)
    one = kernels.accelerate()(single)
    kernels.register("idle", lambda *shape: spread)
    kernels.register("single", lambda *shapes: single)
    data = EXAMPLE["random_rollout"](8, 4, np.random.default_rng(0))
    x = data.value
    for title, bare, call in [
        ("one tensor, no shape_fn", lambda: single(x), lambda: one(x)),
        ("the arguments of gae", lambda: idle(data, 0.9), lambda: rollout(data, 0.9)),
        ("the same, by keyword", lambda: idle(data, gamma=0.9), lambda: rollout(data, gamma=0.9)),
    ]:
        base, off, hit = best(500, 40, ("off", bare), ("off", call), ("on", call))
        print(f"dispatch, {title:24} off {(off - base) * 1e6:.2f} µs", end="")
        print(f", cache hit {(hit - base) * 1e6:.2f} µs")


if __name__ == "__main__":
    print(f"backend: {sc.backend_name}")
    # The plain loop adds thousands of ops to a graph at each call, and times the graph's growth.
    if sc.backend_name != "tensorflow.compat.v1":
        advantage()
    dispatch()
