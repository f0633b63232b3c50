"""``xp`` beyond the standard's valid calls: bad input, dtypes, graphs and the namespace."""

import numpy as np
import pytest
from support import BACKEND

import sciconfig as sc
from sciconfig import xp

pytestmark = pytest.mark.usefixtures("unoptimized")
la = xp.linalg


def matrix(*shape):
    return xp.asarray(np.random.default_rng(0).normal(size=shape), dtype="float32")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: xp.sum(x, axis=2), "axis = 2 is out of range for rank 2"),
        (lambda x: xp.mean(x, axis=-3), "axis = -3 is out of range"),
        (lambda x: xp.max(x, axis=(0, -2)), "names an axis twice"),
        (lambda x: xp.sort(x, axis=2), "out of range"),
        (lambda x: xp.squeeze(x, 0), "only axes of length one"),
        (lambda x: xp.broadcast_to(x, (3, 3)), "do not broadcast"),
        (lambda x: xp.matmul(x, x), r"shapes \[2, 3\] and \[2, 3\]"),
        (lambda x: xp.einsum("ij,jk", x, x), "'j' has lengths 3 and 2"),
        (lambda x: xp.einsum("ij->k", x), "must name axes of the operands"),
        (lambda x: xp.take(x, x, axis=0), "indices of float32"),
        (lambda x: xp.segment_sum(x, [0, 1, 1], 2), "one id for each row"),
        (lambda x: xp.top_k(x, 4), "at most 3"),
        (lambda x: xp.pad(x, -1), "ints from 0 up"),
        (lambda x: xp.bitwise_and(x, x), "cannot take a tensor of float32"),
        (lambda x: xp.less(xp.fft.fft(x), 0), "cannot take a tensor of complex64"),
        (lambda x: xp.astype(xp.fft.fft(x), "float32"), "drop the imaginary part"),
        (lambda x: xp.add(xp.astype(x, "int8"), 300), "300 does not fit int8"),
        (lambda x: xp.fft.rfft(xp.fft.fft(x)), "cannot take a tensor of complex64"),
        (lambda x: xp.fft.fft(x, n=0), "from 1 up"),
        (lambda x: xp.fft.fft(x, norm="unit"), "Choices: backward"),
        (lambda x: la.inv(x), r"Pass \(\.\.\., n, n\)"),
        (lambda x: la.eig(x), r"Pass \(\.\.\., n, n\)"),
        (lambda x: la.solve(x[:, :2], x[0]), r"shapes \[2, 2\] and \[3\]"),
    ],
)
def test_a_bad_argument_is_named_eagerly_and_inside_jit(call, words):
    for run in (call, sc.jit(call)):
        with pytest.raises(sc.InvalidValueError, match=words):
            run(matrix(2, 3))


def test_nan_spreads_and_sorts_last(bkd):
    def results(x):
        extremes = [f(x, axis=1) for f in (xp.max, xp.min, xp.argmax, xp.argmin)]
        pairs = [f(x, 1.0) for f in (xp.maximum, xp.minimum)]
        return [*extremes, *pairs, xp.sort(x), xp.argsort(x), xp.equal(x, 0.0)]

    x = np.array([[1e-20, np.nan, 3], [np.nan, 2, -np.inf], [2, -1, np.nan]], "float32")
    wanted = [np.max, np.min, np.argmax, np.argmin]
    wanted = [*(f(x, 1) for f in wanted), np.maximum(x, 1), np.minimum(x, 1)]
    for run in (results, sc.jit(results)):
        for found, y in zip(run(xp.asarray(x)), [*wanted, np.sort(x), np.argsort(x), x == 0]):
            np.testing.assert_array_equal(bkd.to_numpy(found), y)


def test_bad_input_spoils_the_gradient_too(bkd):
    singular, x = np.array([[1, 2], [2, 4]], "float32"), np.ones(2, "float32")
    for f, arguments in [
        (lambda a: xp.sum(la.solve(a, x)), [singular]),
        (lambda a: xp.sum(la.cholesky(a)), [-singular]),
        (lambda x, i: xp.sum(xp.take(x, i)), [x, np.array([0, 5])]),
        (lambda x, i: xp.sum(xp.segment_sum(x, i, 2)), [x, np.array([0, 5])]),
    ]:
        value, gradient = map(bkd.to_numpy, sc.jit(sc.value_and_grad(f))(*arguments))
        assert np.isnan(value) and np.isnan(gradient).any()
        with pytest.raises(sc.InvalidValueError):
            sc.grad(f)(*arguments)


def test_errors_are_also_those_that_numpy_raises(bkd):
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        la.inv(xp.zeros((2, 2)))
    base, exponents = np.array([2, 2], "int32"), np.array([3, -1], "int32")
    with pytest.raises(ValueError, match="negative integer"):
        xp.pow(base, exponents)
    assert bkd.to_numpy(sc.jit(xp.pow)(base, exponents)).tolist() == [8, -(2**31)]


def test_the_gradient_of_a_length_at_zero_is_zero(bkd):
    def lengths(x):
        norms = la.vector_norm(x) + la.matrix_norm(x[None]) + xp.abs(xp.multiply(x[0], 1j))
        return norms + xp.hypot(x[0], x[1]) + xp.std(x)

    assert bkd.to_numpy(sc.jit(sc.grad(lengths))(np.zeros(2, "float32"))).tolist() == [0, 0]


def test_the_functions_run_in_loops_and_batches(bkd):
    def f(a, picks):
        solved = la.solve(la.cholesky(a @ xp.matrix_transpose(a)), xp.take(a[0], picks))
        return xp.sum(xp.square(xp.sort(xp.fft.irfft(xp.fft.rfft(solved)[:1], n=2) + solved)))

    def three_ways(stack, picks):
        derivative = sc.grad(f)
        looped = sc.scan(lambda total, xs: (total, derivative(*xs)), 0.0, (stack, picks))[1]
        return (
            xp.stack(list(map(derivative, xp.unstack(stack), xp.unstack(picks)))),
            looped,
            sc.vmap(derivative)(stack, picks),
        )

    stack, picks = np.float32([[[2, 1], [0, 3]], [[1, -1], [2, 1]]]), np.array([[1, 0], [1, 1]])
    wanted, *found = map(bkd.to_numpy, sc.jit(three_ways)(stack, picks))
    np.testing.assert_allclose(found, [wanted] * 2, 1e-4, 1e-5)


def test_one_result_of_several_has_a_gradient(bkd):
    """Paddle's own ``qr`` and ``unstack`` end the process there."""
    x = np.diag(np.array([3, 2, 1], "float32"))

    def gradients(x):
        firsts = [lambda x: la.qr(x).R, lambda x: la.svd(x).S, lambda x: la.eigh(x).eigenvalues]
        return [sc.grad(lambda x, f=f: xp.sum(f(x) ** 2))(x) for f in firsts]

    for found in sc.jit(gradients)(x):
        np.testing.assert_allclose(bkd.to_numpy(found), 2 * x, atol=1e-5)
    first_row = sc.grad(lambda x: xp.sum(xp.unstack(x)[0]))(x)
    assert bkd.to_numpy(first_row).tolist() == [[1] * 3, [0] * 3, [0] * 3]


def test_a_dtype_that_cannot_be_held_is_refused(bkd):
    lacking = {"paddle": ["uint16", "uint64"]}
    if bkd.jax and not hasattr(bkd.jax.config, "jax_explicit_x64_dtypes"):
        lacking["jax"] = ["float64", "int64", "complex128", "uint64"]
    with sc.override(default_float="float32"):
        for name in ("float64", "int64", "complex128", "uint16", "uint64"):
            makers = [xp.zeros, xp.arange, xp.asarray, lambda x, dtype: xp.astype(x, dtype)]
            for make in makers:
                if name in lacking.get(BACKEND, ()):
                    with pytest.raises(sc.UnsupportedError, match=f"cannot hold {name}"):
                        make(2, dtype=getattr(xp, name))
                else:
                    assert make(2, dtype=getattr(xp, name)).dtype == getattr(xp, name)


def test_numbers_yield_to_tensors(bkd):
    x, whole = matrix(2), xp.asarray([1, 2], dtype=xp.int16)
    with sc.override(default_float="float64"):
        assert xp.multiply(x, 0.1).dtype == xp.where(x > 0, 1, x).dtype == xp.float32
        assert xp.add(x, 1j).dtype == xp.complex64 and xp.add(whole, 1).dtype == xp.int16
        assert xp.add(whole, x).dtype == xp.float32
        assert xp.add(whole, 0.5).dtype == xp.sin(xp.arange(2)).dtype == xp.float64


def test_indices_and_matrices_need_no_64_bits(bkd):
    def results(x):
        picked = xp.take_along_axis(x, xp.argsort(x, descending=True))
        mixed = xp.scatter(picked, xp.top_k(x[0], 2).indices, 1.0, axis=1)
        return xp.fft.irfft(xp.fft.rfft(mixed), n=3), la.eigvals(x @ xp.matrix_transpose(x))

    x = np.array([[0, 2, 1], [3, 0, 0]], "float32")
    with sc.override(default_float="float32"):
        mixed, values = map(bkd.to_numpy, sc.jit(results)(x))
    assert (mixed.dtype, values.dtype) == ("float32", "complex64")
    np.testing.assert_allclose(mixed, [[2, 1, 1], [3, 1, 1]], atol=1e-6)
    np.testing.assert_allclose(values, [5, 9], atol=1e-5)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ii,i->", [(3, 3), (3,)]),
        ("...ij,...jk", [(4, 1, 2, 3), (5, 3, 2)]),
        ("ab,cd->db", [(2, 3), (4, 2)]),
        ("bi,bi->b", [(1, 3), (4, 3)]),
        (",i", [(), (2,)]),
        ("ij,jk->ki", [(2, 0), (0, 3)]),
        ("ai,ij,jb,b->a", [(2, 3), (3, 4), (4, 5), (5,)]),
    ],
)
def test_einsum_is_numpys(bkd, equation, shapes):
    rng = np.random.default_rng(0)
    xs = [np.array(rng.normal(size=shape), "float32") for shape in shapes]
    found = sc.jit(lambda *xs: xp.einsum(equation, *xs))(*xs)
    np.testing.assert_allclose(bkd.to_numpy(found), np.einsum(equation, *xs), 1e-4, 1e-5)


def test_a_transform_of_more_than_three_axes(bkd):
    x = np.random.default_rng(0).normal(size=(2, 3, 2, 2, 3)).astype("float32")

    def both(x):
        return xp.fft.rfftn(x), xp.fft.irfftn(xp.fft.ifftn(x), s=(3, 2, 2, 7))

    wanted = np.fft.rfftn(x), np.fft.irfftn(np.fft.ifftn(x), (3, 2, 2, 7), (1, 2, 3, 4))
    for found, y in zip(sc.jit(both)(x), wanted):
        np.testing.assert_allclose(bkd.to_numpy(found), y, 1e-4, 1e-5)


@pytest.mark.backends("tensorflow.compat.v1")
def test_a_placeholder_may_leave_the_batch_open(bkd):
    def model(x):
        x = xp.hypot(xp.nn.silu(x), x[:, :1]) + xp.nn.softplus(x)  # These run under rules.
        spectrum = xp.einsum("bk,k->bk", xp.fft.rfft(x)[:, :2], xp.asarray([1j, 2]))
        y = xp.pad(xp.fft.irfft(spectrum, n=4), ((0, 0), (1, 0))) + xp.std(x, axis=0)[0]
        return xp.take(xp.sort(y), [0, -1], axis=1) + la.solve(xp.eye(4) * 2, x[..., None])[:, 0]

    x, points = np.float32([[1, 5, 2, 0], [0, 1, 4, 9]]), bkd.tf.placeholder("float32", (None, 4))
    derivative = sc.grad(lambda x: xp.sum(model(x) ** 2))
    with bkd.tf.Session() as session:
        found = session.run([model(points), derivative(points)], {points: x})
    for y, f in zip(found, (model, derivative)):
        np.testing.assert_allclose(y, sc.jit(f)(x), 1e-5)
    with pytest.raises(sc.UnsupportedError, match="needs the length of axis 0"):
        xp.fft.fft(points, axis=0)


@pytest.mark.not_quick
@pytest.mark.backends("numpy")
def test_looking_at_the_namespace_loads_no_framework(sandbox):
    script = """
        import json, sys
        from sciconfig import xp

        assert "Returns:" in xp.linalg.eig.__doc__ and "einsum" in dir(xp) and xp.pi > 3
        print(json.dumps([name for name in ("jax", "autograd") if name in sys.modules]))
    """
    assert sandbox.json(script, DDE_BACKEND="jax") == []
    with pytest.raises(AttributeError, match="Did you mean 'concat'"):
        xp.concatenate  # noqa: B018


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_subclasses_of_arrays_become_plain_tensors_or_are_refused(bkd):
    matrix, masked = np.matrix([[2.0, 1], [1, 3]]), np.ma.array([1, 1e20], mask=[0, 1])
    for product in (xp.multiply, sc.jit(lambda a, b: a * b)):
        np.testing.assert_array_equal(sc.to_numpy(product(matrix, matrix)), [[4, 1], [1, 9]])
    for use in (xp.mean, sc.as_real, sc.jit(xp.sum), sc.grad(xp.sum), lambda x: xp.asarray([x])):
        with pytest.raises(sc.InvalidValueError, match="masked array"):
            use(masked)
    assert sc.to_numpy(xp.sum(masked[:1])) == 1
