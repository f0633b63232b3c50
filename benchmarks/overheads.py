"""What sciconfig adds to an import, to one op and to one ``jit`` call. Prints a JSON line."""

import compileall
import json
import subprocess
import sys
import timeit

import numpy as np

import sciconfig as sc
from sciconfig import xp


def import_ms(module, repeats):
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    runs = [
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        for _ in range(repeats)
    ]
    return min((1e3 * float(r.stdout.split()[-1]) for r in runs if not r.returncode), default=None)


def microseconds(number, *calls):
    """The best of many interleaved turns, since the differences are small."""
    turns = [[timeit.timeit(call, number=number) for call in calls] for _ in range(40)]
    return [1e6 * min(times) / number for times in zip(*turns)]


def natives(x):
    """The framework's own tanh, and its own way to run that as a compiled function."""
    lib, name = sc.backend.lib, sc.backend_name
    if name == "tensorflow.compat.v1":
        session, feed = lib.Session(), lib.placeholder(x.dtype, x.shape)
        return None, session.make_callable(lib.tanh(feed), [feed])
    if name == "jax":
        return lib.numpy.tanh, lib.jit(lambda x: lib.numpy.tanh(x))
    if name == "tensorflow":
        return lib.tanh, lib.function(lambda x: lib.tanh(x), autograph=False)
    if name == "numpy":
        from autograd import numpy as lib
    return lib.tanh, lambda x: lib.tanh(x)


def main():
    compileall.compile_dir(sc.__path__[0], quiet=1)  # As pip does, but not for an editable install.
    figures = {
        "import sciconfig, ms": import_ms("sciconfig", 5),
        "import numpy, ms": import_ms("numpy", 5),
        "import deepxde, ms": sc.backend_name != "numpy" and import_ms("deepxde", 1),
    }
    jitted, tanh = sc.jit(lambda x: xp.tanh(x)), xp.tanh
    x = jitted(np.ones(4, "float32"))
    op, compiled = natives(x)
    if op is not None:  # In a TensorFlow 1 graph, an op is paid for once and not at each step.
        pair = microseconds(300, lambda: op(x), lambda: tanh(x))
        figures.update(zip(["Native op, µs", "Our op, µs"], pair))
    pair = microseconds(100, lambda: compiled(x), lambda: jitted(x))
    figures.update(zip(["Native call, µs", "Our jit call, µs"], pair))
    print(json.dumps({title: value for title, value in figures.items() if value}))


if __name__ == "__main__":
    main()
