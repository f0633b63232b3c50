"""Each op's CPU time beside the framework's own, on PyTorch or JAX. Prints those that miss.

An op meets the target if it takes at most twice the native time, or at most 5 microseconds more.
"""

import argparse
import functools
import time

import numpy as np

import sciconfig as sc
from sciconfig import xp
from sciconfig._ops.op_table import EXPORTS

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
}


def operands(n):
    rng = np.random.default_rng(0)
    x, y = (rng.uniform(0.1, 0.9, (n, n)).astype("float32") for _ in range(2))
    arrays = {
        "x": x, "y": y, "row": np.sort(x[0]), "lifted": x[None], "triples": x[:, :3].copy(),
        "mask": x > y, "picks": rng.integers(0, n, n), "whole": rng.integers(0, n, (n, n)),
        "definite": x @ x.T + n * np.eye(n, dtype="float32"),
    }  # fmt: skip
    if sc.backend_name == "jax":
        arrays.update({name: arrays[name].astype("int32") for name in ("picks", "whole")})
    return {name: xp.asarray(array) for name, array in arrays.items()}


def calls(lib):
    """For each op, our call and the native one, which is None if the framework has no such op."""
    for path, export in EXPORTS.items():
        name = path.removeprefix("xp.")
        if name == path or not (export.cases or name in ARGUMENTS):
            continue
        count = len(export.cases[0].operands) if export.cases else 0
        first = {"bitwis": "whole", "logica": "mask", "linalg": "definite"}.get(name[:6], "x")
        given = ARGUMENTS.get(name, ", ".join([first, "y" if first == "x" else first][:count]))
        exists = functools.reduce(lambda x, part: getattr(x, part, None), name.split("."), lib)
        native = f"lib.{name}({given})" if exists else None
        is_torch = sc.backend_name == "pytorch"
        yield name, f"xp.{name}({given})", IN_TORCH.get(name, native) if is_torch else native


def microseconds(statements, names, seconds):
    """The best of five interleaved turns."""
    wait = getattr(sc.backend.lib, "block_until_ready", lambda y: y)
    functions = [eval(f"lambda: {statement}", names) for statement in statements]

    def turn(f, number):
        start = time.process_time()
        for _ in range(number):
            wait(f())
        return (time.process_time() - start) / number

    once = max(min(turn(f, 1), turn(f, 1)) for f in functions)
    number = max(1, int(seconds / max(once, 1e-6)))
    turns = [[turn(f, number) for f in functions] for _ in range(5)]
    return [1e6 * min(times) for times in zip(*turns)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[8, 512], help="rows of a matrix")
    parser.add_argument("--seconds", type=float, default=0.002, help="the length of one turn")
    parser.add_argument("--only", nargs="+", help="the names of ops")
    args = parser.parse_args()
    sc.set_num_threads(1)
    lib = sc.backend.lib.numpy if sc.backend_name == "jax" else sc.backend.lib
    for n in args.sizes:
        names, met, misses, alone = {**operands(n), "xp": xp, "lib": lib}, 0, [], []
        for name, ours, native in calls(lib):
            if args.only and name not in args.only:
                continue
            try:
                eval(native or "lib.missing", names)
            except (AttributeError, TypeError, RuntimeError):
                alone.append(name)
                continue
            our_time, native_time = microseconds([ours, native], names, args.seconds)
            if our_time <= max(2 * native_time, native_time + 5):
                met += 1
            else:
                misses.append(f"{name} {our_time:.0f}/{native_time:.0f}")
        print(f"{n} by {n}: {met} of {met + len(misses)} meet the target.")
        print(f"  Misses, as our/native microseconds: {', '.join(misses)}")
    print(f"No native op to compare with: {', '.join(alone)}")


if __name__ == "__main__":
    main()
