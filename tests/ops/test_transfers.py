"""Inside jit, after the first call, nothing crosses between the host and a GPU.

PyTorch's ``meta`` device takes the GPU's place where there is none. It has no values, so every
read shows. Every op with a test case is swept, with no list to keep.
"""

import re
import traceback
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import optim, random, xp
from sciconfig.testing import placement
from sciconfig.testing.cases import cases_of
from sciconfig.testing.orders import results

CASES = [*cases_of("backend", "biufc"), *cases_of("xp", "biufc")]
NARROWER = {"float64": "float32", "complex128": "complex64"}
#: Calls that have no tensor among their operands, or no test case of this kind.
CALLS = {
    "arange": lambda x: [xp.arange(3, 50, 2), xp.arange(0, 1, 0.1)],
    "linspace": lambda x: xp.linspace(0, 1, 7),
    "eye": lambda x: xp.eye(3, 4, k=1),
    "full": lambda x: [xp.full((2, 3), 1.5), xp.asarray(2), xp.zeros(3), xp.ones(3)],
    "fftfreq": lambda x: [xp.fft.fftfreq(8), xp.fft.rfftfreq(8, d=x[0, 0])],
    "numbers": lambda x: xp.where(x > 0, xp.clip(x, -1, 2.5), xp.maximum(x, 0)),
    "pad": lambda x: [xp.pad(x, 1, mode) for mode in ("constant", "edge", "reflect", "wrap")],
    "integer products": lambda x: [
        f(xp.astype(x, "int64"), xp.astype(x.mT, "int64"))
        for f in (
            xp.matmul,
            lambda a, b: xp.einsum("ij,jk", a, b),
            lambda a, b: xp.tensordot(a, b, axes=1),
        )
    ],
    "adam": lambda x: optim.adam(1e-3).update(x, optim.adam(1e-3).init(x), x),
    "clipping": lambda x: optim.clip_by_global_norm(1.0).update(
        x, optim.clip_by_global_norm(1.0).init(x)
    ),
}
DRAWS = {
    "split": random.split,
    "fold_in": lambda key: random.fold_in(key, 3),
    "randint": lambda key: random.randint(key, (5,), 0, 9),
    "bernoulli": lambda key: random.bernoulli(key, 0.3, (5,)),
    "truncated_normal": lambda key: random.truncated_normal(key, -1, 2, (5,)),
    "permutation": lambda key: random.permutation(key, 5),
    "choice": lambda key: random.choice(key, 5, (2,)),
    **{
        name: lambda key, name=name: getattr(random, name)(key, (5,))
        for name in ("uniform", "normal", "exponential", "rademacher")
    },
}


def _network(x, w):
    return xp.nn.softplus(xp.tanh(x @ w + 0.1)) * x[:, :1]


def _scan(x, w, **options):
    return sc.scan(lambda c, row: (xp.sin(row @ w * c), c), x[0], x, **options)


TRANSFORMS = {
    "jvp": lambda x, w: sc.jvp(lambda p: _network(*p), (x, w), (x, w)),
    "vjp": lambda x, w: sc.vjp(lambda p: _network(*p), (x, w))[1](x),
    "jacrev": sc.jacrev(_network, 1),
    "jacfwd": sc.jacfwd(_network, 1),
    "vmap": lambda x, w: sc.vmap(lambda row: xp.matmul(row, w))(x),
    "scan": _scan,
    "scan with checkpoints": lambda x, w: _scan(x, w, checkpoint=True),
    "custom_vjp": sc.custom_vjp(lambda x, w: x @ w, lambda args, y, g: (g @ args[1].mT, None)),
    "ravel": lambda x, w: sc.ravel([x, w])[0],
    **{
        f"{transform.__name__} {mode}": transform(_network, *wanted, mode=mode)
        for transform, *wanted in [
            [sc.jacobian], [sc.hessian], [sc.laplacian],
            [sc.partials, (), (0, 0, 1), {(0, 0): 1, (1, 1): 2}]
        ]
        for mode in placement.MODES
    },
}  # fmt: skip


def _callers():
    frames = [frame for frame in traceback.extract_stack() if "sciconfig" in frame.filename]
    return [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-5:]]


@contextmanager
def counting(torch, monkeypatch):
    """Gives a list of the transfers, the waits, the float64 tensors and the missing kernels."""
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    faults = []
    waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}

    class Counter(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            name, kwargs = function.overloadpacket.__name__, kwargs or {}
            xs = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x)]
            places = {x.is_cpu for x in xs if x.ndim or not x.is_cpu or "copy" in name}
            if xs and kwargs.get("device"):
                places |= {kwargs["device"].type == "cpu"} if "copy" in name else set()
            by_mask = name != "index" or any(x.dtype == torch.bool for x in xs[1:])
            is_waiting = (waits & set(function.tags) and by_mask) or name == "_linalg_check_errors"
            has_no_kernel = re.fullmatch("b?mm|mv|dot", name) and "int" in str(xs[0].dtype)
            if False in places and (True in places or is_waiting or has_no_kernel):
                faults.append(f"{name} at {_callers()}")
            found = function(*args, **kwargs)
            ys = [y for y in tree_leaves(found) if torch.is_tensor(y) and not y.is_cpu]
            faults.extend(f"{name} in {y.dtype}" for y in ys if str(y.dtype)[6:] in NARROWER)
            return found

    def noting(upload):
        def noted(data, *args, **kwargs):
            y = upload(data, *args, **kwargs)
            faults.extend([] if y.is_cpu or torch.is_tensor(data) else [f"upload of {data!r}"])
            return y

        return noted

    with monkeypatch.context() as patch, Counter():
        for name in ("tensor", "as_tensor", "asarray"):  # No dispatch mode sees their copy.
            patch.setattr(torch, name, noting(getattr(torch, name)))
        yield faults


@pytest.fixture
def faults_of(bkd, monkeypatch):
    device = "cuda:0" if bkd.torch.cuda.is_available() else "meta"
    monkeypatch.setattr("sciconfig._backends.torch.default_device.device", device)

    def faults_of(f, *arrays, differentiates=True):
        xs = [
            xp.asarray(x.astype(NARROWER.get(x.dtype.name, x.dtype)))
            for x in map(np.asarray, arrays)
        ]
        smooth = tuple(i for i, x in enumerate(xs) if x.is_floating_point() or x.is_complex())

        def total(*xs):
            return placement._total(results(f(*xs))) + xp.zeros(())

        step = sc.jit(sc.grad(total, smooth) if smooth and differentiates else f)
        step(*xs)
        with counting(bkd.torch, monkeypatch) as faults:
            step(*xs)
        return faults

    return faults_of


@pytest.mark.backends("pytorch")
class TestNothingCrosses:
    def test_the_counter_sees_each_kind(self, faults_of, bkd):
        torch, x = bkd.torch, np.eye(2)
        for f in (
            lambda x: x + xp.asarray(np.ones(2, "float32")),
            lambda x: x + torch.ones(2).to(x.device),
            lambda x: x.double().float(),
            lambda x: torch.linalg.inv(x),
        ):
            assert faults_of(f, x)

    @pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
    def test_in_an_op_and_its_gradient(self, case, faults_of):
        if re.search(r"complex128|pow-with_zeros,\[", case.name):
            pytest.skip("it asks for 64 bits, or passes a NumPy array")
        assert faults_of(case.op, *case.operands) == []

    @pytest.mark.parametrize("name", CALLS)
    def test_in_other_calls(self, name, faults_of):
        assert faults_of(CALLS[name], np.ones((3, 4)), differentiates=False) == []

    @pytest.mark.parametrize("name", DRAWS)
    def test_in_a_draw(self, name, faults_of):
        assert faults_of(DRAWS[name], np.int32([0, 7])) == []

    @pytest.mark.parametrize("name", TRANSFORMS)
    def test_in_a_transform_and_its_gradient(self, name, faults_of):
        assert faults_of(TRANSFORMS[name], np.ones((4, 2)), np.eye(2)) == []


MATRIX_OPS = {
    **{
        name: getattr(xp.linalg, name)
        for name in "slogdet det inv pinv cholesky qr svd eigh trace diagonal matrix_rank".split()
    },
    "solve": lambda x: xp.linalg.solve(x, x),
    "lstsq": lambda x: xp.linalg.lstsq(x, x),
    "power": lambda x: xp.linalg.matrix_power(x, 0),
    "tril": xp.tril,
    "eye": lambda x: x + xp.eye(x.shape[0]),
    "arange": lambda x: xp.reshape(x, (-1,)) * xp.arange(x.size, dtype=x.dtype),
    "pad": lambda x: xp.pad(xp.reshape(x, (-1,)), 2, "reflect"),
    "sort": xp.sort,
    "irfft": lambda x: xp.fft.irfft(xp.fft.rfft(xp.reshape(x, (-1,)))),
}


@pytest.mark.backends("jax")
@pytest.mark.parametrize("name", MATRIX_OPS)
def test_jaxs_program_holds_no_large_constant(bkd, name):
    """A mask of 600 by 600 would take at least 90,000 characters."""
    jax, f = bkd.jax, MATRIX_OPS[name]
    step = sc.jit(sc.grad(lambda x: placement._total(results(f(x))) + xp.zeros(())))
    text = jax.jit(step).lower(jax.ShapeDtypeStruct((600, 600), "float32")).as_text()
    assert max(map(len, text.splitlines())) < 2000 and len(text) < 150_000
