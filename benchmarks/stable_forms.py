"""What the stable form of an op costs, as a multiple of the framework's own op.

Run it with ``DDE_BACKEND`` set to numpy, pytorch or jax. On JAX both sides are compiled.
Words on the command line choose the cases whose names hold one of them.
"""

import sys
import time
import timeit

import numpy as np

import sciconfig as sc
from sciconfig import backend as bkd
from sciconfig import xp

rng = np.random.default_rng(0)
la = xp.linalg


def tensor(*shape, scale=1.0, offset=0.0):
    return xp.asarray((rng.normal(size=shape) * scale + offset).astype("float32"))


def gradients_of_det(lib):
    ours, own = (sc.grad(lambda x, det=det: det(x).sum()) for det in (la.det, lib.linalg.det))
    return {
        "det's gradient, 3 rows": (ours, own, tensor(20_000, 3, 3)),
        "det's gradient, 4 rows": (ours, own, tensor(2000, 4, 4)),
        "det's gradient, 50 rows": (ours, own, tensor(20, 50, 50, scale=0.2)),
    }


def cases(lib):
    """For each op: ours, the framework's own, and the operands."""
    rows, line = tensor(20_000, 50), tensor(1_000_000)
    own_gelu = bkd.torch.nn.functional.gelu if bkd.torch else None
    return {
        "sum of columns": (lambda x: xp.sum(x, axis=0), lambda x: lib.sum(x, 0), rows),
        "var": (lambda x: xp.var(x, axis=0), lambda x: lib.var(x, 0), rows),
        "std": (lambda x: xp.std(x, axis=0), lambda x: lib.std(x, 0), rows),
        "cumulative_sum": (xp.cumulative_sum, lambda x: lib.cumsum(x, 0), line),
        "prod": (
            lambda x: xp.prod(x, axis=1),
            lambda x: lib.prod(x, 1),
            tensor(20_000, 50, scale=0.1, offset=1),
        ),
        "vector_norm": (la.vector_norm, lib.linalg.norm, line),
        "dot product": (xp.matmul, lib.matmul, line, line + 1),
        "det, 3 rows": (la.det, lib.linalg.det, tensor(20_000, 3, 3)),
        "det, 50 rows": (la.det, lib.linalg.det, tensor(20, 50, 50, scale=0.2)),
        **({} if lib is np else gradients_of_det(lib)),
        "lstsq": (la.lstsq, lambda a, b: lib.linalg.lstsq(a, b)[0], rows, tensor(20_000, 1)),
        "cosh": (xp.cosh, lib.cosh, line),
        "log2": (xp.log2, lib.log2, xp.abs(line)),
        "log10": (xp.log10, lib.log10, xp.abs(line)),
        **({"silu": (xp.nn.silu, bkd.jax.nn.silu, line)} if bkd.jax else {}),
        **({"gelu": (xp.nn.gelu, own_gelu, line)} if own_gelu else {}),
    }


def seconds(function, operands):
    run = bkd.jax.jit(function) if bkd.jax else function
    sc.to_numpy(run(*operands))
    timer = timeit.Timer(lambda: sc.to_numpy(run(*operands)), timer=time.process_time)
    return min(timer.repeat(15, 1))


if __name__ == "__main__":
    for name, (ours, own, *operands) in cases(bkd.jax.numpy if bkd.jax else bkd.lib).items():
        if any(word in name for word in sys.argv[1:] or [""]):
            print(f"{name:24}{seconds(ours, operands) / seconds(own, operands):5.1f}")
