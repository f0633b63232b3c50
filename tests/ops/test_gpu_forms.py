"""The forms that ops take for a GPU's sake, run on whatever device there is."""

import operator
import threading
import time

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp
from sciconfig._util import tracing

RNG = np.random.default_rng(0)
PICKS = np.array([3, 0, 3, 3, 1, 0])


@pytest.mark.backends("pytorch")
def test_lstsq_and_pinv_keep_their_digits_under_tf32(bkd):
    from torch.utils._python_dispatch import TorchDispatchMode

    torch = bkd.torch

    class Tf32(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function.overloadpacket.__name__ in ("mm", "bmm"):
                args = [(x.contiguous().view(torch.int32) & -8192).view(x.dtype) for x in args]
            return function(*args, **(kwargs or {}))

    a = np.vander(np.linspace(-1, 1, 40), 5).astype("float32")
    b = (a @ np.arange(1, 6)).astype("float32")
    gradient = sc.grad(lambda a: xp.sum(xp.linalg.pinv(a) ** 2))
    exact = sc.to_numpy(gradient(a))
    with sc.override(tf32=True), Tf32():
        found = xp.matmul(a.T, a), xp.linalg.lstsq(a, b), xp.linalg.pinv(a), gradient(a)
    wanted = a.T @ a, np.arange(1, 6), np.linalg.pinv(a.astype(float)), exact
    errors = [abs(sc.to_numpy(y) - z).max() / abs(z).max() for y, z in zip(found, wanted)]
    assert errors[0] > 1e-4 and max(errors[1:]) < 2e-5


@pytest.mark.backends("jax", "tensorflow", "paddle")
def test_the_split_product_is_the_product(bkd):
    a = (RNG.normal(size=(3, 3)) * [1e-3, 1, 1e3]).astype("float32")
    step = sc.jit(sc.value_and_grad(lambda a: xp.sum(xp.linalg.matrix_power(a, 2))))
    wanted = step(a)
    with sc.override(tf32=True):
        for y, z in zip(step(a), wanted):
            np.testing.assert_allclose(sc.to_numpy(y), sc.to_numpy(z), 1e-5)


@pytest.mark.backends("pytorch")
@pytest.mark.parametrize(
    "shapes", [((5,), (5,)), ((2, 1, 3, 5), (4, 5, 2)), ((3, 5), (5,)), ((2, 0), (0, 3))]
)
@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_integer_products_in_blocks(bkd, monkeypatch, shapes, dtype):
    from sciconfig._backends.torch import integers

    monkeypatch.setattr(integers, "_BLOCK", 7)
    x, y = (RNG.integers(-(2**40), 2**40, shape).astype(dtype) for shape in shapes)
    found = sc.to_numpy(integers.matmul(xp.asarray(x), xp.asarray(y)))
    assert found.dtype == dtype and np.array_equal(found, x @ y)


@pytest.mark.backends("pytorch")
def test_a_rule_finds_the_callers_state_in_the_backward_thread(bkd, monkeypatch):
    """PyTorch has such a thread for each GPU."""
    grad, depths = bkd.torch.autograd.grad, []

    def in_another_thread(*args, **kwargs):
        def run():
            try:
                found.append(grad(*args, **kwargs))
            except FloatingPointError as error:
                found.append(error)
            depths.append(tracing.state.depth)

        found, thread = [], threading.Thread(target=run)
        thread.start()
        thread.join()
        if isinstance(found[0], Exception):
            raise found[0]
        return found[0]

    def backward(args, y, g):
        depths.append(tracing.state.depth)
        return (g * xp.take(args[0], xp.asarray([0, 9])),)  # Inside jit, NaN and no error.

    monkeypatch.setattr(bkd.torch.autograd, "grad", in_another_thread)
    f = sc.custom_vjp(lambda x: x * x / 2, backward)
    found = sc.jit(sc.grad(lambda x: xp.sum(f(x))))(np.array([3.0, 4.0]))
    np.testing.assert_array_equal(sc.to_numpy(found), [3, np.nan])
    assert depths == [1, 0]
    with sc.override(check_nans=True), pytest.raises(FloatingPointError, match="of sqrt"):
        sc.grad(xp.sqrt)(0.0)


SCATTERS = {
    "rows": lambda x, jnp: x[PICKS],
    "a middle axis": lambda x, jnp: xp.take(x, PICKS, axis=1),
    "entries": lambda x, jnp: x[PICKS, PICKS[::-1], 1:],
    "along an axis": lambda x, jnp: xp.take_along_axis(x, np.resize(PICKS, (4, 7, 3)), axis=1),
    "out of range": lambda x, jnp: x.at[PICKS * 2].get(mode="fill", fill_value=0),
    "clipped": lambda x, jnp: jnp.take(x, PICKS * 2, 2, mode="clip"),
}


@pytest.mark.backends("jax")
@pytest.mark.parametrize("name", SCATTERS)
def test_a_seeded_gradient_of_a_gather_has_no_scatter_on_a_gpu(bkd, name, monkeypatch):
    from sciconfig._backends.jax.scatters import sorted_scatter_add

    jax, x = bkd.jax, xp.asarray(RNG.normal(size=(4, 5, 3)), dtype="float32")
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")  # On a GPU, the seed is too late.

    def traced():
        return jax.jit(jax.grad(lambda x: xp.sum(SCATTERS[name](x, jax.numpy) ** 2))).trace(x)

    def compiled():
        return traced().lower(lowering_platforms=("cuda",)).as_text()

    def scatters(jaxpr):
        for step in jaxpr.eqns:
            yield from [step] if step.primitive.name == "scatter-add" else ()
            yield from scatters(step.params["jaxpr"].jaxpr) if "jaxpr" in step.params else ()

    with sc.override(random_seed=0):
        assert "stablehlo.scatter" not in compiled() and "stablehlo.while" not in compiled()
    if name == "rows":
        jax.clear_caches()  # On a GPU the mode cannot change once anything is compiled.
        assert "stablehlo.scatter" in compiled()
    (step,) = scatters(traced().jaxpr.jaxpr)
    start, indices, updates = (
        RNG.integers(-1, 6, each.aval.shape).astype(each.aval.dtype) for each in step.invars
    )
    how = {key: step.params[key] for key in ("dimension_numbers", "mode")}
    if how["mode"] == jax.lax.GatherScatterMode.PROMISE_IN_BOUNDS:
        indices = indices.clip(0, 1)
    found = jax.jit(lambda *xs: sorted_scatter_add(*xs, **how))(start, indices, updates)
    np.testing.assert_array_equal(found, jax.lax.scatter_add(start, indices, updates, **how))


@pytest.mark.backends("tensorflow")
def test_searchsorted_and_scatter_are_not_quadratic_under_xla(bkd):
    """At this size a table of all pairs has 4e10 entries."""
    n = 200_003
    row, values = np.sort(RNG.integers(0, n, n)), RNG.integers(-1, n + 1, n)

    def both(row, values):
        sides = [xp.searchsorted(row, values, side=side) for side in ("left", "right")]
        return *sides, xp.scatter(values, row, row)

    wanted = values.copy()
    wanted[row] = row
    compiled = bkd.tf.function(both, jit_compile=True, autograph=False)
    xs = xp.asarray(row), xp.asarray(values)
    graph = compiled.get_concrete_function(*xs).graph
    assert not {"LowerBound", "UpperBound"} & {op.type for op in graph.get_operations()}
    for y, z in zip(
        compiled(*xs), (*(row.searchsorted(values, s) for s in ("left", "right")), wanted)
    ):
        assert np.array_equal(y, z)


@pytest.mark.backends("tensorflow")
def test_no_op_needs_a_kernel_that_a_gpu_lacks(bkd):
    def ops(x):
        floats = xp.astype(x, "float32")
        found = (
            xp.argmax(x, axis=1),
            xp.argmin(floats, axis=0),
            xp.min(x, axis=0),
            xp.flip(x, axis=-1),
        )
        return *found, xp.argsort(floats, descending=True)

    x = np.array([[3, -(2**63), 3], [2**63 - 1, 5, 0]])
    function = bkd.tf.function(ops, autograph=False).get_concrete_function(xp.asarray(x))
    used = {
        op.type
        for op in function.graph.get_operations()
        if op.inputs and op.inputs[0].dtype == "int64"
    }
    assert not used & {"ArgMax", "ArgMin", "Min", "ReverseV2"}
    wanted = x.argmax(1), x.argmin(0), x.min(0), x[:, ::-1], [[0, 2, 1], [0, 1, 2]]
    assert all(map(np.array_equal, function(xp.asarray(x)), wanted))


@pytest.mark.backends("pytorch", "jax", "tensorflow", "paddle")
def test_from_dlpack_takes_an_array_on_a_gpu_without_numpy(bkd, monkeypatch):
    """The CPU's code counts as a GPU's here."""
    monkeypatch.setattr("sciconfig._ops.creation._HOST_MEMORY", ())
    for x in (np.float32([[1, 2], [3, 4]]), np.int64([2**40 + 1]), np.float64([1 + 1e-12])):
        aligned = np.zeros(x.nbytes + 64, np.uint8)
        aligned = aligned[-aligned.ctypes.data % 64 :][: x.nbytes].view(x.dtype).reshape(x.shape)
        aligned[...] = x
        with monkeypatch.context() as patch:
            patch.setattr(np, "from_dlpack", None)
            found = xp.from_dlpack(aligned)
        assert sc.to_numpy(found).dtype == x.dtype and np.array_equal(sc.to_numpy(found), x)


@pytest.mark.backends("jax")
def test_from_dlpack_takes_what_numpy_would_lose(bkd):
    torch = pytest.importorskip("torch")
    x = torch.tensor([1.0, 2.5])
    half = xp.from_dlpack(x.bfloat16())
    assert half.dtype.name == "bfloat16" and sc.to_numpy(half).tolist() == [1, 2.5]
    assert sc.to_numpy(xp.from_dlpack((x * 1j).conj().imag)).tolist() == [-1, -2.5]


def test_ranges_identities_and_padding_made_on_the_device(bkd):
    for ends in [(5,), (3, -8, -4), (2, 2), (2**30 - 2, 2**30 + 1), (0.5, 2, 0.25)]:
        assert np.array_equal(sc.to_numpy(xp.arange(*ends)), np.arange(*ends))
    for k in (-(2**40), -2, 0, 1, 4):
        assert np.array_equal(sc.to_numpy(xp.eye(3, 4, k=k)), np.eye(3, 4, k))
    x = np.arange(12.0, dtype="float32").reshape(3, 4)
    for mode in ("constant", "edge", "reflect", "wrap"):
        for widths in (2, (0, 1), ((2, 0), (1, 3)), [[3, 7], [0, 0]]):
            assert np.array_equal(sc.to_numpy(xp.pad(x, widths, mode)), np.pad(x, widths, mode))


RANGES = [
    ("linspace", -1, 1, 201),
    ("linspace", 0, 1, 100_001),
    ("linspace", 1e-30, -7.3, 77),
    ("linspace", 1e8, 1e8 + 3, 99),
    ("linspace", -3e30, 2e30, 70),
    ("linspace", 2.5, 2.5, 70),
    ("arange", -0.7, 31.3, 0.1),
    ("arange", 5, -1e-3, -1e-3),
    ("fft.fftfreq", 101),
    ("fft.rfftfreq", 200),
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_ranges_of_floats_have_numpys_values(bkd, monkeypatch, dtype):
    """On a CPU, the eager backends would take them from the host."""
    from sciconfig._ops.native import native

    def ranges(lib, stop, **options):
        found = [operator.attrgetter(name)(lib)(*args, **options) for name, *args in RANGES]
        found += [lib.fft.fftfreq(66, d=-0.3, **options), lib.linspace(0, stop, 81, **options)]
        return [*found, lib.linspace(2, 3, 80, endpoint=False, **options)]

    monkeypatch.setattr(native, "takes_host_data", lambda: False)
    with sc.override(default_float=dtype):
        found = sc.jit(lambda stop: ranges(xp, stop, dtype=dtype))(1.0)
    for y, exact in zip(map(sc.to_numpy, found), ranges(np, 1.0)):
        wanted, noise = exact.astype(dtype), abs(exact).max() * 5e-16
        assert y.dtype == dtype and y[0] == wanted[0] and not y[wanted == 0].any()
        assert y[-1] == wanted[-1]
        np.testing.assert_allclose(y, wanted, 0, noise)


@pytest.mark.slow
@pytest.mark.backends("tensorflow")
def test_a_seeded_step_under_xla_has_no_scatter_on_a_gpu(bkd, monkeypatch):
    x = xp.asarray(RNG.normal(size=(6, 4)), dtype="float32")

    def loss(x):
        def step(total, i):
            return total * xp.sum(xp.take(x, i + xp.zeros(2, dtype=i.dtype), axis=1)), None

        rows = sc.partials(lambda x: xp.sort(xp.take(xp.sin(x), PICKS, axis=1)), (0, 0))(x)
        sums = xp.segment_sum(x, PICKS, 5)
        return xp.sum(rows[0] ** 2) + xp.sum(sums**3) + sc.scan(step, x[0, 0], PICKS[:2])[0]

    def step(x):
        return sc.value_and_grad(lambda x: xp.sum(sc.grad(loss)(x) ** 2))(x)

    wanted = step(x)
    monkeypatch.setattr("sciconfig._backends.tensorflow.gathers._has_gpu", lambda: True)
    with sc.override(random_seed=0):
        compiled = bkd.tf.function(step, jit_compile=True, autograph=False)
        assert " scatter(" not in compiled.experimental_get_compiler_ir(x)("hlo")
        for y, z in zip(compiled(x), wanted):
            np.testing.assert_allclose(y, z, 1e-4, 1e-4)


@pytest.mark.exhaustive
@pytest.mark.backends("tensorflow")
def test_a_long_seeded_sum_compiles_in_seconds(bkd, monkeypatch):
    """A form whose compilation grows with the length takes minutes here."""
    ids, x = RNG.integers(0, 999, 10**5), RNG.integers(0, 9, 10**5).astype("float32")
    monkeypatch.setattr("sciconfig._backends.tensorflow.gathers._has_gpu", lambda: True)
    start = time.process_time()
    with sc.override(random_seed=0):
        compiled = bkd.tf.function(xp.segment_sum, jit_compile=True, autograph=False)
        assert np.array_equal(compiled(xp.asarray(x), xp.asarray(ids), 999), np.bincount(ids, x))
    assert time.process_time() - start < 30
