"""Convolutions, pools and ``resize``, beside SciPy and Keras."""

import functools
import itertools
import logging
import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from scipy import ndimage, signal
from support import BACKEND, TENSORFLOWS

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing.cases import Case
from sciconfig.testing.orders import along_a_line, check_orders
from sciconfig.testing.tools import dtype, same

IS_COMPILED = BACKEND in ("jax", *TENSORFLOWS)


@pytest.fixture(autouse=True)
def _float64(unoptimized):
    with sc.override(default_float="float64"):
        yield


def each(value, rank):
    return list(value) if isinstance(value, (list, tuple)) else [value] * rank


def padded(x, spans, strides, padding, value=0.0):
    for axis, entry in enumerate(each(padding, x.ndim - 2)):
        n, widths = x.shape[axis + 1], [(0, 0)] * x.ndim
        total = max((math.ceil(n / strides[axis]) - 1) * strides[axis] + spans[axis] - n, 0)
        if entry != "valid":
            widths[axis + 1] = (total // 2, total - total // 2) if type(entry) is str else entry
        x = np.pad(
            x, widths, **{"mode": "wrap"} if entry == "circular" else {"constant_values": value}
        )
    return x


def conv(x, kernel, strides=1, padding="valid", dilation_rate=1, groups=1):
    rank, (taken, given) = x.ndim - 2, kernel.shape[-2:]
    strides, rates = each(strides, rank), each(dilation_rate, rank)
    wide = np.zeros([*((k - 1) * d + 1 for k, d in zip(kernel.shape, rates)), taken, given])
    wide[tuple(slice(None, None, d) for d in rates)] = kernel
    parts = np.split(padded(x, wide.shape, strides, padding), groups, -1)
    ys = [
        signal.correlate(parts[o * groups // given], wide[None, ..., o], "valid", "direct")
        for o in range(given)
    ]
    return np.concatenate(ys, -1)[(slice(None), *(slice(None, None, s) for s in strides))]


def conv_transpose(x, kernel, strides=1, padding="valid", output_padding=None, dilation_rate=1):
    """The transpose of the matrix of ``conv``, for the lengths that Keras documents."""
    options = [each(v, x.ndim - 2) for v in (strides, padding, output_padding, dilation_rate)]
    matrices = []
    for n, k, s, entry, extra, d in zip(x.shape[1:], kernel.shape, *options):
        span = (k - 1) * d + 1
        if type(entry) is not str:
            length = (n - 1) * s + span - sum(entry) + (extra or 0)
        elif extra is None:
            length = n * s + max(span - s, 0) * (entry == "valid")
        else:
            length = (n - 1) * s + span - span // 2 * 2 * (entry == "same") + extra
            total = max((n - 1) * s + span - length, 0) * (entry == "same")
            entry = total // 2, total - total // 2
        matrices.append(conv(np.eye(length)[..., None], np.eye(k)[:, None], s, [entry], d))
    axes = ["pau", "qbv", "rcw"][: len(matrices)]
    new, old, window = map("".join, zip(*axes))
    equation = f"n{old}i,{window}oi,{','.join(axes)}->n{new}o"
    return np.einsum(equation, x, kernel, *matrices, optimize=True)


def pool(reduce, x, pool_size, strides=None, padding="valid"):
    rank = x.ndim - 2
    window, strides = each(pool_size, rank), each(strides or pool_size, rank)
    x = padded(x, window, strides, padding, np.nan)
    view = np.lib.stride_tricks.sliding_window_view(x, window, range(1, rank + 1))
    found = reduce(view, tuple(range(-rank, 0)))
    return found[(slice(None), *(slice(None, None, s) for s in strides))]


def resize(x, size, method="linear"):
    for axis, m in enumerate(each(size, x.ndim - 2), 1):
        if method == "nearest":
            x = x.take([int(Fraction(2 * i + 1, 2 * m) * x.shape[axis]) for i in range(m)], axis)
        else:
            factors = [m / n if i == axis else 1 for i, n in enumerate(x.shape)]
            x = ndimage.zoom(x, factors, order=1, mode="nearest", grid_mode=True)
    return x


REFERENCES = {
    "conv": conv,
    "conv_transpose": conv_transpose,
    "average_pool": functools.partial(pool, np.nanmean),
    "max_pool": functools.partial(pool, np.nanmax),
    "resize": resize,
}


def make(name, shapes, *options):
    rng = np.random.default_rng(0)
    # The entries lie far enough apart that no maximum changes its place along a test's line.
    xs = [rng.permutation(math.prod(shape)).reshape(shape) * 0.11 - 1 for shape in shapes]
    xs = xs if name == "max_pool" else [rng.uniform(-1, 1, shape) for shape in shapes]
    return Case(
        f"{name}-{shapes}-{options}".replace(" ", ""),
        lambda *xs: getattr(xp.nn, name)(*xs, *options),
        lambda *xs: REFERENCES[name](*xs, *options),
        tuple(xs),
    )


#: Each takes another path on some backend.
CASES = [
    make("conv", [(2, 5, 4, 2), (3, 2, 2, 3)], (2, 1), "same"),
    make("conv", [(1, 5, 6, 4), (2, 2, 2, 6)], 1, ["circular", (2, 1)], (2, 1), 2),
    make("conv", [(2, 3, 4, 2), (2, 3, 2, 1)], 1, "same", (2, 1)),
    make("conv", [(2, 7, 2), (3, 1, 4)], 2, "same", 1, 2),
    make("conv", [(1, 4, 5, 3, 2), (2, 2, 1, 2, 1)], (1, 2, 2), "same", (2, 1, 1)),
    make("conv", [(1, 2, 1), (7, 1, 2)], 1, "circular"),
    make("conv_transpose", [(2, 3, 2, 2), (3, 2, 1, 2)], (2, 3), "same"),
    make("conv_transpose", [(1, 3, 2), (3, 2, 2)], 2, "valid", 1, 2),
    make("conv_transpose", [(1, 2, 2, 3, 1), (4, 1, 2, 2, 1)], 2, ["circular", "valid", (1, 0)]),
    make("average_pool", [(2, 5, 4, 2)], 2),
    make("average_pool", [(1, 5, 3, 2)], (3, 2), (2, 1), "same"),
    make("max_pool", [(2, 5, 4, 2)], 2),
    make("max_pool", [(1, 7, 3, 2, 1)], (5, 2, 1), (2, 1, 1), ["same", "circular", "valid"]),
    make("resize", [(2, 3, 5, 2)], (6, 3)),
    make("resize", [(1, 2, 6, 2)], (4, 5), "nearest"),
]


def cases(one_in, first=0):
    """Where each must be compiled, the usual run takes a sample, and each backend another."""
    first += ("jax", *TENSORFLOWS).index(BACKEND) if IS_COMPILED else 0
    marks = [pytest.mark.exhaustive] * IS_COMPILED
    return pytest.mark.parametrize(
        "case",
        [
            pytest.param(case, id=case.name, marks=marks if (i - first) % one_in else [])
            for i, case in enumerate(CASES)
        ],
    )


def random_case(seed):
    rng = np.random.default_rng(seed)
    name, rank = list(REFERENCES)[seed % 5], int(rng.integers(1, 4))

    def ints(low, high):
        return tuple(rng.integers(low, high + 1, rank).tolist())

    window, strides = ints(1, 6 - rank), ints(1, 3) if rng.random() < 0.7 else (1,) * rank
    rates = ints(1, 2) if "conv" in name and rng.random() < 0.4 else (1,) * rank
    padding = ["valid", "same", "circular", None][rng.integers(4)]
    padding = padding or [tuple(rng.integers(0, k, 2).tolist()) for k in window]
    least = [1 if padding in ("same", "circular") else k * d for k, d in zip(window, rates)]
    space = tuple(np.add(least, ints(0, 4)).tolist())
    batch, taken, given, groups = rng.integers(1, 4, 4).tolist()
    if name == "conv":
        shapes = [(batch, *space, taken * groups), (*window, taken, given * groups)]
        return make(name, shapes, strides, padding, rates, groups)
    if name == "conv_transpose":
        extra = tuple(int(rng.integers(s)) for s in strides)
        extra = None if padding == "circular" or rng.random() < 0.5 else extra
        shapes = [(batch, *(n + 1 for n in space), taken), (*window, given, taken)]
        return make(name, shapes, strides, padding, extra, rates)
    if name == "resize":
        size = [n * int(rng.choice([1, 2, 3, 4])) for n in space] if seed % 3 else ints(1, 9)
        return make(name, [(batch, *space, taken)], size, ["linear", "nearest"][seed % 2])
    return make(name, [(batch, *space, taken)], window, strides if seed % 2 else None, padding)


def check_values(case):
    """The value in both precisions, and the gradient along a random direction."""
    rng, xs = np.random.default_rng(1), list(case.operands)
    wanted, vs = case.reference(*xs), [rng.uniform(-1, 1, x.shape) for x in xs]
    weights = rng.uniform(-1, 1, wanted.shape)
    up, down = (case.reference(*[x + t * v for x, v in zip(xs, vs)]) for t in (0.01, -0.01))

    def run(xs):
        y, pullback = sc.vjp(lambda xs: case.op(*xs), xs)
        return y, pullback(xp.astype(xp.asarray(weights), y.dtype))

    both = [xs, [x.astype("float32") for x in xs]]
    results = sc.jit(lambda both: list(map(run, both)))(both)
    for (y, grads), name, tolerance in zip(results, ("float64", "float32"), (1e-11, 2e-5)):
        assert {dtype(y), *map(dtype, grads)} == {name}
        same(y, wanted, tolerance)
        along = sum(np.sum(sc.to_numpy(g) * v) for g, v in zip(grads, vs))
        assert along == pytest.approx(np.sum((up - down) * weights) / 0.02, abs=100 * tolerance)


@cases(3)
def test_values(case):
    check_values(case)


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(seed, marks=[pytest.mark.exhaustive] * (IS_COMPILED or seed >= 25))
        for seed in range(100 if IS_COMPILED else 400)
    ],
)
def test_random_calls(seed):
    check_values(random_case(seed))


@cases(15, 5)
def test_third_order_in_both_modes(case):
    check_orders(case, ["rrr", "fff"] if BACKEND not in TENSORFLOWS else ["rfr"], IS_COMPILED)


@pytest.mark.exhaustive
@pytest.mark.backends("numpy", "pytorch", "paddle")
@pytest.mark.parametrize("seed", [seed for seed in range(150) if seed % 5 != 3])
def test_third_order_of_random_calls(seed):
    """Not of ``max_pool``, whose maxima would change their places along the line."""
    check_orders(random_case(seed), ["rrr", "ffr"])


@cases(15, 1)
def test_partials_take_one_pass(case, caplog):
    from sciconfig._transforms.onepass import method

    method._report.cache_clear()
    caplog.set_level(logging.INFO, "sciconfig")
    line, wanted = along_a_line(case)
    partials = sc.partials(lambda x: xp.reshape(line(x[0, 0]), (1, 1)), (), (0,), (0, 0))
    found = (partials if BACKEND == "tensorflow" else sc.jit(partials))(xp.zeros((1, 1)))
    np.testing.assert_allclose(np.ravel([sc.to_numpy(y) for y in found]), wanted[:3], 2e-6, 2e-8)
    assert "max_pool" in case.name or "nested derivatives" not in caplog.text


@cases(15, 9)
def test_under_vmap_and_scan(case):
    f, wanted = along_a_line(case)

    def scanned(ts):
        return sc.scan(lambda _, t: (None, f(t)), None, ts)[1]

    def gradients(ts):
        around = [sc.grad(lambda ts, g=g: xp.sum(g(ts)))(ts) for g in (sc.vmap(f), scanned)]
        return xp.stack([*around, sc.vmap(sc.grad(f))(ts)])[:, -1]

    same(sc.jit(gradients)(np.array([0.05, 0.02, 0.0])), [wanted[1]] * 3, 2e-6)


def test_a_network_of_points_keeps_its_rows_apart():
    rng = np.random.default_rng(0)
    points, kernel = rng.normal(size=(3, 4)), rng.normal(size=(3, 1, 2))

    def squares(x):
        h = xp.nn.conv(x[..., None], kernel, padding="circular")
        return xp.sum(xp.square(xp.nn.average_pool(h, 2)), axis=1)

    columns = pool(np.mean, conv(np.eye(4)[..., None], kernel, 1, "circular"), 2)
    same(sc.jit(sc.laplacian(squares))(points), [2 * np.sum(columns**2, (0, 1))] * 3)
    with pytest.raises(sc.InvalidValueError, match="rows"):
        sc.laplacian(lambda x: xp.nn.conv(x[None, :, :1], kernel, padding="same")[0])(points)


def test_an_empty_batch():
    def run(operands):
        def total(xs, case):
            y = case.op(*xs)
            return xp.sum(y), y

        return [sc.grad(total, has_aux=True)(xs, case) for xs, case in zip(operands, CASES)]

    operands = [[case.operands[0][:0], *case.operands[1:]] for case in CASES]
    for case, xs, (grads, y) in zip(CASES, operands, sc.jit(run)(operands)):
        same(y, case.reference(*case.operands)[:0])
        for g, x in zip(grads, xs):
            same(g, 0 * x)


@pytest.mark.backends("tensorflow.compat.v1")
def test_a_batch_of_unknown_length(bkd):
    feeds, ys = {}, []
    for case in CASES:
        x, *rest = case.operands
        given = bkd.tf.placeholder("float64", (None, *x.shape[1:]))
        feeds[given] = x
        ys.append(case.op(given, *rest))
    with bkd.tf.Session() as session:
        for case, y, found in zip(CASES, ys, session.run(ys, feeds)):
            assert y.shape[1:] == found.shape[1:]
            np.testing.assert_allclose(found, case.reference(*case.operands), atol=1e-12)


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_the_first_of_equal_maxima_gets_the_gradient_and_nan_spreads(real):
    x = np.array([[0, 1, 1, 1], [1, 1, 1, 0], [-np.inf, -np.inf, 2, 2]], real)[None, ..., None]
    holes = np.where(np.eye(4), np.nan, np.inf).astype(real).reshape(4, 2, 2, 1)

    def run(x, holes):
        ways = [(2, 2), (2, 1), ((1, 2), (2, 2))]
        grads = [sc.grad(lambda x, o=o: xp.sum(xp.nn.max_pool(x, *o)))(x) for o in ways]
        return [g[0, ..., 0] for g in grads], xp.nn.max_pool(holes, 2), xp.nn.max_pool(x, (1, 2))

    grads, spread, rows = sc.jit(run)(x, holes)
    same(grads[0], [[0, 1, 1, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
    same(grads[1], [[0, 2, 1, 0], [1, 0, 0, 0], [0, 0, 2, 0]])
    same(grads[2], [[0, 1, 1, 0], [0, 0, 0, 0], [1, 0, 1, 0]])
    same(spread, np.full((4, 1, 1, 1), np.nan))
    same(rows[0, ..., 0], [[1, 1], [1, 1], [-np.inf, 2]])


def test_resize_places_the_cells_of_a_long_signal_exactly():
    n, m = 70_001, 90_000
    with sc.override(default_float="float32"):
        labels, ramp = np.arange(n, dtype="int32"), (np.arange(n) % 2).astype("float32")
        found = xp.nn.resize(labels[None, :, None], m, "nearest")
        assert dtype(found) == "int32"
        same(found[0, :, 0], (2 * np.arange(m) + 1) * n // (2 * m))
        wanted = np.interp((np.arange(m) + 0.5) * n / m - 0.5, labels, ramp)
        same(xp.nn.resize(ramp[None, :, None], m)[0, :, 0], wanted, 1e-6)


def test_operands_are_promoted_and_options_have_short_forms():
    x, kernel = np.arange(4).reshape(1, 4, 1), [[[1]], [[-2]], [[1]]]
    for padding in (1, (1, 1), [(1, 1)], np.array([[1, 1]]), "SAME", ["same"]):
        y = xp.nn.conv(x, kernel, np.int64(1), padding)
        assert dtype(y) == "float64"
        same(y[0, :, 0], [1, 0, 0, -4])
    same(xp.nn.resize(x * 1j, 2)[0, :, 0], [0.5j, 2.5j])
    same(xp.nn.resize(x > 1, 2, "nearest")[0, :, 0], [False, True])


def test_bad_arguments_are_named():
    nn, x, kernel = xp.nn, xp.ones((2, 8, 8, 3)), xp.ones((3, 3, 3, 4))
    first = xp.ones((2, 3, 8, 8))
    for call, words in [
        (
            lambda: nn.conv(first, kernel),
            r"\[2, 3, 8, 8\] and \[3, 3, 3, 4\].*\*space, ch.*moveaxis",
        ),
        (lambda: nn.conv(x[0], kernel), r"\[8, 8, 3\] and \[3, 3, 3, 4\].*in / groups, out"),
        (lambda: nn.conv_transpose(x, kernel), r"takes 4 channels, but x has 3.*window, out, in"),
        (lambda: nn.conv(x, kernel[:, :, :1], groups=3), "groups = 3 must divide out"),
        (lambda: nn.conv(x, kernel, groups=0), "groups = 0"),
        (
            lambda: nn.conv(x, kernel, dilation_rate=4),
            r"spans \[9, 9\].*\[2, 8, 8, 3\].*\[3, 3, 3, 4",
        ),
        (lambda: nn.conv(x, kernel, (1, 2, 2, 1)), r"strides = \(1, 2, 2, 1\) does not fit 2-D"),
        (lambda: nn.conv(x, kernel, 0), "strides = 0"),
        (lambda: nn.conv(x, kernel, 1.5), "strides = 1.5 is not an int"),
        (lambda: nn.conv(x, kernel, padding="full"), "padding = 'full'.*'circular'"),
        (lambda: nn.conv(x, kernel, padding=(1, 2)), r"pair \(before, after\)"),
        (lambda: nn.conv(x, kernel, padding=[(0, -1), (0, 0)]), "padding = "),
        (lambda: nn.conv(x, np.ones((1, 1, 3, 1), complex)), "complex128. Pass real floats"),
        (lambda: nn.conv_transpose(x, kernel[..., :3], 2, "same", 2), "output_padding = 2"),
        (lambda: nn.conv_transpose(x, kernel[..., :3], 1, 5), "nothing is left of axis 1"),
        (lambda: nn.max_pool(first, 4), r"\[2, 3, 8, 8\].*moveaxis"),
        (lambda: nn.max_pool(x[0, 0], 2), r"shape \[8, 3\]. Pass \(batch"),
        (lambda: nn.average_pool(x, 2, padding=2), "no entry of x"),
        (lambda: nn.resize(x, (2, 4, 4, 3)), r"size = \(2, 4, 4, 3\)"),
        (lambda: nn.resize(x, 4, "cubic"), "Choices: linear, nearest"),
        (lambda: nn.resize(x[:, :0], 4), "nothing to interpolate"),
    ]:
        with pytest.raises(sc.InvalidValueError, match=words):
            call()


@pytest.mark.backends("numpy")
@pytest.mark.parametrize(("space", "window"), [((20_000,), (301,)), ((150, 150), (15, 15))])
def test_memory_is_linear_in_the_input(space, window):
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(size=(1, *space, 1)), rng.normal(size=(*window, 1, 1))
    tracemalloc.start()
    try:
        y, pullback = sc.vjp(lambda xs: xp.nn.conv(*xs), [x, kernel])
        grads, peak = pullback(y), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 * x.nbytes + 3e6  # All the windows at once would take 200 times x.
    same(y, signal.correlate(x, kernel[None, ..., 0], "valid"), 1e-9)
    same(grads[0], signal.convolve(y, kernel[None, ..., 0]), 1e-9)
    same(grads[1], signal.correlate(x, y, "valid")[0, ..., None], 1e-9)


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize("padding", ["valid", "same"])
def test_the_meaning_is_that_of_keras(padding):
    ops = pytest.importorskip("keras", "3").ops
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 7, 6, 2)).astype("float32")

    def check(name, *arguments, **options):
        wanted = getattr(ops, name)(x, *arguments, padding=padding, **options)
        same(getattr(xp.nn, name)(x, *arguments, padding=padding, **options), wanted, 1e-5)

    for k, stride in itertools.product((1, 2, 3, 4), (1, 2, 3)):
        kernel = rng.normal(size=(k, k, 2, 2)).astype("float32")
        check("conv", kernel, stride)
        for name in ("average_pool", "max_pool"):
            check(name, k, stride)
        for extra in (None, *range(stride)):
            # TensorFlow refuses some of the lengths that Keras asks it for.
            if padding == "valid" or extra is None or extra + k % 2:
                check("conv_transpose", kernel, stride, output_padding=extra)
    for name in ("conv", "conv_transpose"):
        check(name, kernel[:3, :2], dilation_rate=2)
    for method, size in itertools.product(("linear", "nearest"), ((14, 12), (5, 16))):
        wanted = ops.image.resize(x, size, method.replace("linear", "bilinear"))
        same(xp.nn.resize(x, size, method), wanted, 1e-5)


@pytest.mark.backends("pytorch")
def test_pytorch_may_add_a_bias_in_place_and_use_autocast(bkd):
    def loss(kernel, x):
        h = xp.nn.conv(x, kernel, padding="same")
        h += 1
        return xp.sum(xp.astype(xp.nn.conv_transpose(h, kernel, 2), "float32"))

    x, kernel = xp.ones((2, 4, 4, 3), dtype="float32"), xp.ones((2, 2, 3, 2), dtype="float32")
    wanted = sc.grad(loss)(kernel, x)
    with bkd.torch.autocast("cpu", bkd.torch.bfloat16):
        value = loss(kernel.requires_grad_(), x)
    value.backward()
    same(kernel.grad, wanted, 1e-2)


@pytest.mark.backends("tensorflow")
def test_mapping_over_kernels_logs_no_error(bkd, caplog):
    logger = bkd.tf.get_logger()
    logger.addHandler(caplog.handler)
    try:
        y = sc.vmap(lambda kernel: xp.nn.conv(xp.ones((1, 3, 1)), kernel))(xp.ones((2, 3, 1, 1)))
    finally:
        logger.removeHandler(caplog.handler)
    assert sc.to_numpy(y).ravel().tolist() == [3, 3] and "pfor" not in caplog.text
