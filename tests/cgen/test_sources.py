"""The C itself: its elementary functions, the paths of other processors, and its use of memory."""

import os
import subprocess
from pathlib import Path

import mpmath
import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp
from sciconfig._cgen import compiler, launch, layers
from sciconfig._transforms.onepass import layer_chains, layer_kernel, outline

#: For each function, its reference and its limits at minus and plus infinity.
FUNCTIONS = {
    "cos": (mpmath.cos, np.nan, np.nan),
    "erf": (mpmath.erf, -1, 1),
    "erfc": (mpmath.erfc, 2, 0),
    "exp": (mpmath.exp, 0, np.inf),
    "gelu": (lambda x: x * mpmath.ncdf(x), 0, np.inf),
    "sigmoid": (lambda x: 1 / (1 + mpmath.exp(-x)), 0, 1),
    "silu": (lambda x: x / (1 + mpmath.exp(-x)), 0, np.inf),
    "sin": (mpmath.sin, np.nan, np.nan),
    "softplus": (lambda x: mpmath.log1p(mpmath.exp(x)), 0, np.inf),
    "tanh": (mpmath.tanh, -1, 1),
}
EACH = """
static int run(void *const *buffers, const int64_t *numbers, int threads) {
  for (int64_t i = 0; i < numbers[0]; i += LANES) {
    vec x;
    memcpy(&x, (real *)buffers[0] + i, BYTES);
    vec ys[] = {CALLS};
    for (int f = 0; f < numbers[1]; f++) memcpy((real *)buffers[1 + f] + i, ys + f, BYTES);
  }
  return 0;
}
""".replace("CALLS", ", ".join(f"v_{name}(x)" for name in FUNCTIONS))


@pytest.mark.parametrize("count", [96, pytest.param(1600, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("flags", [layers.FLAGS, ("-DBYTES=16",)], ids=["fused", "unfused"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elementary_functions_are_within_a_few_ulps(dtype, flags, count):
    assert FUNCTIONS.keys() == layers.FUNCTIONS
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    edges = [0, info.tiny, 1e-20, 0.999, 1, 9, 20, 27, 38, 88.7, 104, 709.7, 746]
    sizes = [edges, rng.uniform(0, 4, count), 10 ** rng.uniform(-4, 2, count)]
    sizes += [np.pi / 2 * np.geomspace(1, 1e7, count // 2).round()]
    x = np.concatenate([[np.nan, -np.inf, np.inf], *sizes])
    x = np.concatenate([x, -x]).astype(dtype)
    source = f"#define DOUBLE {int(dtype == 'float64')}\n{compiler.text_of('vectors.h')}{EACH}"
    results = [(x.shape, dtype)] * len(FUNCTIONS)
    found = launch.kernel("functions", source, flags)([x], results, [len(x), len(results)])
    finite = np.isfinite(x)
    for (name, (reference, *limits)), y in zip(FUNCTIONS.items(), found):
        np.testing.assert_array_equal(y[:3], [np.nan, *limits], name)
        with mpmath.workdps(30), np.errstate(all="ignore"):
            exact = np.array([float(reference(mpmath.mpf(a))) for a in x[finite].tolist()])
            rounded = exact.astype(dtype)
            # A factor that is subnormal has lost digits, though the product may not be.
            ulp = np.maximum(np.spacing(abs(rounded)), info.tiny * info.eps * 1000)
            errors = np.where(y[finite] == rounded, 0, abs(y[finite] - exact) / ulp)
        most = 6 if name == "erfc" and flags != layers.FLAGS else 5
        assert errors.max() <= most, (name, x[finite][errors.argmax()])


@pytest.fixture
def train(monkeypatch):
    """Gives a loss and its gradients, with many streams, and widths that leave tiles ragged."""
    monkeypatch.setattr(layer_chains, "FEWEST_PRODUCTS", 1)
    monkeypatch.setattr(layer_kernel, "_compiled", layer_kernel._compiled.__wrapped__)
    monkeypatch.setattr(outline, "_memo", lambda signature: {})

    def loss(w, x):
        def network(h):
            for matrix in w[:-1]:
                h = xp.tanh(h @ matrix + w[-1][: matrix.shape[1]])
            return h

        u, *others = sc.partials(network, (), (0, 0), (0, 1), (1, 1), (2,))(x)
        return xp.sum((u * others[0] + others[1] + others[2]) ** 2)

    def run(dtype):
        rng, sizes = np.random.default_rng(0), [17, 13, 1, 8, 5, 19]
        w = [rng.normal(0, 0.5, shape).astype(dtype) for shape in [*zip(sizes, sizes[1:]), 19]]
        value, (by_w, by_x) = sc.value_and_grad(loss, (0, 1))(w, rng.random((149, 17), dtype))
        return np.concatenate([[value], *map(np.ravel, by_w), by_x.ravel()])

    return run


@pytest.mark.parametrize(("size", "dtype"), [(16, "float64"), (16, "float32"), (32, "float32")])
def test_the_vectors_of_other_processors(train, monkeypatch, size, dtype):
    monkeypatch.setattr(layers, "FLAGS", (*layers.FLAGS, f"-DBYTES={size}"))
    count, found = len(launch._kernels), train(dtype)
    assert len(launch._kernels) == count + 1 and all(launch._kernels.values())
    with sc.override(kernels="off"):
        expected = train(dtype)
    np.testing.assert_allclose(found, expected, atol=50 * np.finfo(dtype).eps * abs(expected).max())


def test_under_the_sanitisers(train, monkeypatch, tmp_path):
    program, calls = tmp_path / "replay", []

    def call(xs, results, numbers):
        ys = [np.empty(*each) for each in results]
        head = [1 + len(numbers), len(xs), len(ys), 3, *numbers, *(x.nbytes for x in (*xs, *ys))]
        given = b"".join(x.tobytes() for x in (np.array(head, "int64"), *xs))
        variables = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
        done = subprocess.run(program, input=given, capture_output=True, env=variables)
        assert (done.returncode, done.stderr) == (0, b""), done.stderr.decode()
        calls.append(numbers[0])
        flat = np.split(np.frombuffer(done.stdout, "float32"), np.cumsum([y.size for y in ys]))
        return [each.reshape(y.shape) for each, y in zip(flat, ys)]

    def kernel(name, source, flags):
        main = Path(__file__).with_name("replay.c").read_text()
        words = "cc -O0 -march=native -fsanitize=address,undefined -Wall -Wno-unused -xc - -lm -o"
        whole = compiler.text_of("kernel.h") + source + main
        subprocess.run([*words.split(), program], input=whole.encode(), check=True)
        return call

    monkeypatch.setattr(launch, "kernel", kernel)
    found = train("float32")
    with sc.override(kernels="off"):
        expected = train("float32")
    np.testing.assert_allclose(found, expected, atol=1e-5 * abs(expected).max())
    assert len(calls) == 2
