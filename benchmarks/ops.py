"""Each op's CPU time beside the framework's own, on PyTorch or JAX. Prints those that miss.

An op meets the target if it takes at most twice the native time, or at most 5 microseconds more.
A time is the process's CPU time with one thread, and the least of several interleaved turns.
"""

import argparse
import gc
import time

import numpy as np

import sciconfig as sc
from sciconfig import xp
from sciconfig._ops.op_table import EXPORTS

ACTIVATIONS = "relu elu selu gelu silu sigmoid softplus".split()
#: The arguments of the ops that take more than their test case's count of matrices.
ARGUMENTS = {
    "reshape": "x, (-1,)",
    "broadcast_to": "row, x.shape",
    "permute_dims": "x, (1, 0)",
    "moveaxis": "x, 0, 1",
    "squeeze": "lifted, 0",
    "expand_dims": "x, 0",
    "roll": "x, 1",
    "tile": "x, (2, 1)",
    "repeat": "x, 2",
    "pad": "x, 1",
    "clip": "x, 0.3, 0.6",
    "where": "mask, x, y",
    "take": "row, picks",
    "take_along_axis": "x, whole",
    "searchsorted": "row, x",
    "interp": "x, row, row",
    "top_k": "x, 2",
    "astype": "x, xp.int32",
    "full_like": "x, 2.0",
    "einsum": "'ij,jk', x, y",
    "linalg.matrix_power": "x, 3",
    "linalg.cross": "triples, triples",
    **dict.fromkeys(["concat", "stack"], "[x, y]"),
    **dict.fromkeys(["linalg.outer", "meshgrid"], "row, row"),
    **dict.fromkeys(["cumulative_sum", "cumulative_prod"], "row"),
    **dict.fromkeys(["zeros", "ones", "empty"], "tuple(x.shape)"),
    **dict.fromkeys(["arange", "eye", "fft.fftfreq", "fft.rfftfreq"], "len(row)"),
    "linspace": "0, 1, len(row)",
    "full": "tuple(x.shape), 2.0",
    "isin": "x, row",
    "linalg.expm": "small",
    "pow": "x, y",
    "imag": "spectrum",
    "segment_sum": "x, picks, len(row)",
    **dict.fromkeys(["scatter", "scatter_add"], "x, picks, y"),
}
#: PyTorch's calls, where its name or its arguments differ.
IN_TORCH = {
    "pad": "lib.nn.functional.pad(x, (1, 1, 1, 1))",
    "permute_dims": "lib.permute(x, (1, 0))",
    "repeat": "lib.repeat_interleave(x, 2)",
    "take": "lib.index_select(row, 0, picks)",
    "take_along_axis": "lib.gather(x, 1, whole)",
    "top_k": "lib.topk(x, 2)",
    "astype": "x.to(lib.int32)",
    "flip": "lib.flip(x, (0, 1))",
    "equal": "lib.eq(x, y)",
    "expand_dims": "lib.unsqueeze(x, 0)",
    "matrix_transpose": "x.mT",
    "cumulative_sum": "lib.cumsum(row, 0)",
    "cumulative_prod": "lib.cumprod(row, 0)",
    "meshgrid": "lib.meshgrid(row, row, indexing='xy')",
    "unstack": "lib.unbind(x)",
    "bitwise_invert": "lib.bitwise_not(whole)",
    "broadcast_arrays": "lib.broadcast_tensors(x, y)",
    "segment_sum": "lib.zeros_like(x).index_add_(0, picks, x)",
    "scatter": "lib.index_copy(x, 0, picks, y)",
    "scatter_add": "lib.index_add(x, 0, picks, y)",
    "vecdot": "lib.linalg.vecdot(x, y)",
    "linalg.outer": "lib.outer(row, row)",
    "linalg.trace": "lib.trace(definite)",
    "linalg.solve_triangular": "lib.linalg.solve_triangular(definite, definite, upper=True)",
    "linalg.expm": "lib.linalg.matrix_exp(small)",
    "nn.softmax": "lib.softmax(x, -1)",
    "special.logsumexp": "lib.logsumexp(x, (0, 1))",
    "special.log_expit": "lib.nn.functional.logsigmoid(x)",
    **{f"special.{n}": f"lib.{n}(x.ravel(), 0).view_as(x)" for n in ("softmax", "log_softmax")},
    **{f"special.{n}": f"lib.special.bessel_{n}(x)" for n in "j0 j1 y0 y1".split()},
    **{f"nn.{n}": f"lib.nn.functional.{n}(x)" for n in ACTIVATIONS},
}
#: JAX's, where they are not in ``jax.numpy``. Its ``jax.scipy.special`` has our names.
IN_JAX = {
    "top_k": "jax.lax.top_k(x, 2)",
    "segment_sum": "jax.ops.segment_sum(x, picks, len(row))",
    "scatter": "x.at[picks].set(y)",
    "scatter_add": "x.at[picks].add(y)",
    "linalg.solve_triangular": "jax.scipy.linalg.solve_triangular(definite, definite)",
    "linalg.expm": "jax.scipy.linalg.expm(small)",
    "special.sinc": "lib.sinc(x)",
    "special.log_expit": "jax.nn.log_sigmoid(x)",
    **{f"nn.{n}": f"jax.nn.{n}(x)" for n in (*ACTIVATIONS, "softmax")},
    "nn.gelu": "jax.nn.gelu(x, approximate=False)",
}


def operands(n):
    rng = np.random.default_rng(0)
    x, y = (rng.uniform(0.1, 0.9, (n, n)).astype("float32") for _ in range(2))
    arrays = {
        "x": x, "y": y, "row": np.sort(x[0]), "lifted": x[None], "triples": x[:, :3].copy(),
        "mask": x > y, "picks": rng.integers(0, n, n), "whole": rng.integers(0, n, (n, n)),
        "definite": x @ x.T + n * np.eye(n, dtype="float32"), "small": x / n,
        "spectrum": (x + 1j * y).astype("complex64"),
    }  # fmt: skip
    if sc.backend_name == "jax":
        arrays.update({name: arrays[name].astype("int32") for name in ("picks", "whole")})
    return {name: xp.asarray(array) for name, array in arrays.items()}


def calls():
    """For each op, our call and the native one, which may not exist."""
    for path, export in EXPORTS.items():
        name = path.removeprefix("xp.")
        if name == path or not (export.cases or name in ARGUMENTS):
            continue
        count = len(export.cases[0].operands) if export.cases else 0
        first = {"bitwis": "whole", "logica": "mask", "linalg": "definite"}.get(name[:6], "x")
        given = ARGUMENTS.get(name, ", ".join([first, "y" if first == "x" else first][:count]))
        home, native = "lib", (IN_JAX if sc.backend_name == "jax" else IN_TORCH).get(name)
        if sc.backend_name == "jax" and name.startswith("special."):
            home = "jax.scipy"
        yield name, f"xp.{name}({given})", native or f"{home}.{name}({given})"


def turn(f, number, wait):
    start = time.process_time()
    for _ in range(number):
        wait(f())
    return (time.process_time() - start) / number


def microseconds(pairs, rounds, seconds):
    """Our time and the native one, for each name.

    A round gives every op its turns, so a burst of other work cannot spoil all of one op's.
    """
    wait = getattr(sc.backend.lib, "block_until_ready", lambda y: y)
    best = {name: [np.inf, np.inf] for name in pairs}
    for index in range(rounds):
        for name, functions in pairs.items():
            if index and min(best[name]) > 20 * seconds:  # A long call varies little.
                continue
            for side, f in [*enumerate(functions)][:: 1 if index % 2 else -1]:
                took = turn(f, 1, wait)  # It compiles, and fills the caches.
                if took < 20 * seconds or not index:
                    number = int(seconds / max(min(took, best[name][side]), 1e-6))
                    took = turn(f, max(number, 1), wait)
                best[name][side] = min(best[name][side], took)
    return {name: [1e6 * each for each in times] for name, times in best.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[8, 512], help="rows of a matrix")
    parser.add_argument("--rounds", type=int, default=10, help="how many turns each call has")
    parser.add_argument("--seconds", type=float, default=0.001, help="the length of one turn")
    parser.add_argument("--only", nargs="+", help="the names of ops, whose times are all printed")
    args = parser.parse_args()
    sc.set_num_threads(1)
    modules = {"xp": xp, "lib": sc.backend.lib}
    if sc.backend_name == "jax":
        modules.update(jax=sc.backend.lib, lib=sc.backend.lib.numpy)
    gc.disable()
    # After this, glibc keeps the blocks that results free. Otherwise either side may pay for page
    # faults, by the luck of the heap.
    np.empty(31 << 20, np.uint8)
    for n in args.sizes:
        names, pairs, alone = {**operands(n), **modules}, {}, []
        for name, *statements in calls():
            if args.only and name not in args.only:
                continue
            try:
                eval(statements[1].partition("(")[0], names)
                pairs[name] = [eval(f"lambda: {each}", names) for each in statements]
            except AttributeError:
                alone.append(name)
        times = microseconds(pairs, args.rounds, args.seconds)
        misses = [name for name, (ours, own) in times.items() if ours > max(2 * own, own + 5)]
        shown = times if args.only else misses
        listed = (f"{name} {times[name][0]:.0f}/{times[name][1]:.0f}" for name in shown)
        print(f"{n} by {n}: {len(times) - len(misses)} of {len(times)} meet the target.")
        title = "Times" if args.only else "Misses"
        print(f"  {title}, as our/native microseconds: {', '.join(listed)}", flush=True)
    print(f"No native op to compare with: {', '.join(alone)}")


if __name__ == "__main__":
    main()
