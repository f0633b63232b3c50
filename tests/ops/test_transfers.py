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
from sciconfig import optim, random, solvers, xp
from sciconfig._runtime.state import runtime
from sciconfig.testing import placement
from sciconfig.testing.cases import cases_of
from sciconfig.testing.orders import results

CASES = [*cases_of("backend", "biufc"), *cases_of("xp", "biufc")]
NARROWER = {"float64": "float32", "complex128": "complex64"}
#: Calls that have no tensor among their operands, or no test case of this kind.
CALLS = {
    "arange": lambda x: [xp.arange(3, 50, 2), xp.arange(0, 1, 0.1), xp.arange(0, 1, 0.01)],
    "linspace": lambda x: [xp.linspace(0, end, n) for end in (1, x[0, 0]) for n in (7, 99)],
    "eye": lambda x: xp.eye(3, 4, k=1),
    "full": lambda x: [xp.full((2, 3), 1.5), xp.asarray(2), xp.zeros(3), xp.ones(3)],
    "fftfreq": lambda x: [xp.fft.fftfreq(n, d=d) for d in (1, x[0, 0]) for n in (8, 99)],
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
}
OPTIMIZERS = {
    "sgd": lambda: optim.sgd(optim.exponential_decay(0.1, 10, 0.5), 0.9, nesterov=True),
    "adam": lambda: optim.adam(1e-3),
    "adamw": lambda: optim.chain(
        optim.clip_by_global_norm(1.0),
        optim.adamw(optim.warmup_cosine_decay_schedule(0, 1e-2, 5, 20)),
    ),
}


def _update(make):
    def step(x):
        optimizer, params = make(), {"w": x, "z": xp.astype(x[0], "complex64")}
        return optim.apply_updates(
            params, optimizer.update(params, optimizer.init(params), params)[0]
        )

    return step


CALLS |= {name: _update(make) for name, make in OPTIMIZERS.items()}
DRAWS = {
    "split": random.split,
    "fold_in": lambda key: random.fold_in(key, 3),
    "randint": lambda key: random.randint(key, (5,), 0, 9),
    "bernoulli": lambda key: random.bernoulli(key, 0.3, (5,)),
    "truncated_normal": lambda key: random.truncated_normal(key, -1, 2, (5,)),
    "permutation": lambda key: random.permutation(key, 5),
    "choice": lambda key: random.choice(key, 5, (2,)),
    "weighted choice": lambda key: [
        random.choice(key, xp.ones((4, 2)), (2,), replace, xp.ones(4) / 4)
        for replace in (True, False)
    ],
    "categorical": lambda key: random.categorical(key, xp.ones((2, 3))),
    "shuffle": lambda key: random.permutation(key, xp.ones((2, 3)), 1, independent=True),
    "tail": lambda key: random.truncated_normal(key, 6, 9, (5,)),
    "tensors as bounds": lambda key: [
        random.uniform(key, (5,), minval=xp.zeros(5), maxval=xp.ones(())),
        random.truncated_normal(key, xp.zeros(5), xp.ones(())),
        random.randint(key, (5,), 0, xp.asarray(9)),
        random.bernoulli(key, xp.ones(5) / 2),
        random.fold_in(key, xp.asarray(3)),
    ],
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
    "a factor of the points": sc.partials(
        lambda x, w: _network(x, w) * xp.sin(x), (0, 0), {(0,): 1, (1,): 2}, mode="forward"
    ),
    "many columns": lambda x, w: [
        sc.laplacian(lambda x: xp.sum(x * x, axis=1, keepdims=True), mode=mode)(xp.tile(x, (1, 33)))
        for mode in placement.MODES
    ],
    **{
        f"{transform.__name__} {mode}": transform(_network, *wanted, mode=mode)
        for transform, *wanted in [
            [sc.jacobian], [sc.hessian], [sc.laplacian],
            [sc.partials, (), (0, 0, 1), {(0, 0): 1, (1, 1): 2}]
        ]
        for mode in placement.MODES
    },
}  # fmt: skip


def _matrix(w):
    return w @ w.mT + xp.eye(2)


#: These branch on values, which ``meta`` has not.
BRANCHING = {
    "cond": lambda x, w: sc.cond(xp.sum(x) > 0, lambda x: x @ w, lambda x: x * 2, x),
    "while_loop": lambda x, w: sc.while_loop(
        lambda c: c[0] < 2, lambda c: (c[0] + 1, xp.sin(c[1] @ w)), (0, x)
    )[1],
    "cg": lambda x, w: solvers.cg(_matrix(w), x[0]),
    "root": lambda x, w: solvers.root(lambda y, w: y @ _matrix(w) + xp.sin(y) - 1, x[0], w),
    "odeint": lambda x, w: solvers.odeint(
        lambda y, t, w: -y @ w, x[0], xp.linspace(0, 0.1, 3), w, rtol=1e-2
    ),
}


FORWARD_ONLY = ["while_loop", "odeint"]


def _callers():
    frames = [frame for frame in traceback.extract_stack() if "sciconfig" in frame.filename]
    return [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames[-5:]]


def _is_predicate():
    """Whether it is ``cond`` or ``while_loop`` itself that reads."""
    paths = (Path(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(None))
    names = (path.name for path in paths if Path(sc.__file__).parent in path.parents)
    return next(name for name in names if name != "read_guard.py") == "loops.py"


@contextmanager
def counting(torch, monkeypatch):
    """Gives a list of the transfers, the waits, the float64 tensors and the missing kernels."""
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_flatten

    faults = []
    waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}

    class Counter(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            name, kwargs = function.overloadpacket.__name__, kwargs or {}
            xs = [x for x in tree_flatten((args, kwargs))[0] if torch.is_tensor(x)]
            places = {x.is_cpu for x in xs if x.ndim or not x.is_cpu or "copy" in name}
            if xs and kwargs.get("device"):
                places |= {kwargs["device"].type == "cpu"} if "copy" in name else set()
            by_mask = name != "index" or any(x.dtype == torch.bool for x in xs[1:])
            is_waiting = (waits & set(function.tags) and by_mask) or name == "_linalg_check_errors"
            has_no_kernel = re.fullmatch("b?mm|mv|dot", name) and "int" in str(xs[0].dtype)
            if False in places and (True in places or is_waiting or has_no_kernel):
                faults.append(f"{name} at {_callers()}")
            found = function(*args, **kwargs)
            ys = [y for y in tree_flatten(found)[0] if torch.is_tensor(y) and not y.is_cpu]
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
        step = _step(f, arrays, differentiates)
        with counting(bkd.torch, monkeypatch) as faults:
            step()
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

    @pytest.mark.parametrize("name", BRANCHING)
    def test_in_a_branch_or_a_solver_but_for_the_predicate(self, name, faults_of, bkd, monkeypatch):
        places = set()

        def in_turn(flag):
            """At each place in the program, true and then false, so each body runs once."""
            assert _is_predicate(), _callers()
            place = tuple((frame.f_code, line) for frame, line in traceback.walk_stack(None))
            places.symmetric_difference_update([place])
            return place in places

        own = bkd.torch.Tensor.__bool__
        monkeypatch.setattr(
            bkd.torch.Tensor, "__bool__", lambda x: own(x) if x.is_cpu else in_turn(x)
        )
        arrays = np.ones((4, 2)), np.eye(2)
        assert faults_of(BRANCHING[name], *arrays, differentiates=name not in FORWARD_ONLY) == []


def _step(f, arrays, differentiates=True):
    """A function of no arguments that has run once."""
    arrays = [x.astype(NARROWER.get(x.dtype.name, x.dtype)) for x in map(np.asarray, arrays)]
    xs, smooth = (
        [*map(xp.asarray, arrays)],
        [i for i, x in enumerate(arrays) if x.dtype.kind in "fc"],
    )

    def total(*xs):
        return placement._total(results(f(*xs))) + xp.zeros(())

    step = sc.jit(sc.grad(total, tuple(smooth)) if smooth and differentiates else f)
    step(*xs)
    return lambda: step(*xs)


@pytest.fixture
def copies_of(bkd, monkeypatch):
    """On a CPU that sciconfig takes for a GPU, the calls that would copy from or to one."""
    from sciconfig._ops.native import native

    lib, ops, copies = bkd.lib, runtime.load().module("ops"), []
    monkeypatch.setattr(ops, "takes_host_data", lambda: False)
    monkeypatch.setattr(native, "takes_host_data", lambda: False)
    monkeypatch.setattr(type(lib.empty([]).place), "is_cpu_place", lambda place: False)

    def noting(name, function, branches=False):
        def noted(x, *args, **kwargs):
            if not (lib.is_tensor(x) if name == "to_tensor" else branches and _is_predicate()):
                copies.append(f"{name} at {_callers()}")
            return function(x, *args, **kwargs)

        return noted

    def copies_of(f, *arrays, differentiates=True, branches=False):
        step = _step(f, arrays, differentiates)
        with monkeypatch.context() as patch:
            patch.setattr(lib, "to_tensor", noting("to_tensor", lib.to_tensor))
            for name in "numpy item tolist __bool__ __int__ __float__ __index__".split():
                patch.setattr(lib.Tensor, name, noting(name, getattr(lib.Tensor, name), branches))
            step()
        return copies

    with sc.override(kernels="off"):
        yield copies_of


@pytest.mark.backends("paddle")
class TestNothingCrossesOnPaddle:
    def test_the_counter_sees_each_kind(self, copies_of):
        found = copies_of(lambda x: x + xp.asarray([1.0, 2]) * bool(x[0] > 0), np.ones(2))
        assert {each.split()[0] for each in found} >= {"to_tensor", "__bool__"}

    def test_a_filled_number_is_exact(self, copies_of):
        for number in [np.int64(2**62 + 1), np.float64(0.1), np.float32(-0.0), np.float32(np.nan),
                       np.float64(-np.inf), np.complex128(0.1 + 0.3j), np.float16(0.1), np.True_,
                       np.float64(1e300), np.uint8(255), np.float32(1e-40)]:  # fmt: skip
            assert sc.to_numpy(xp.asarray(number)).tobytes() == number.tobytes(), number

    @pytest.mark.exhaustive
    @pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
    def test_in_an_op_and_its_gradient(self, case, copies_of):
        if re.search(r"pow-with_zeros,\[", case.name):
            pytest.skip("it passes a NumPy array")
        found = copies_of(case.op, *case.operands)
        if re.search(r"_shift-|linalg.*(complex|rotation|hermitian)", case.name):
            found = [each for each in found if "on_host" not in each]  # Paddle has no kernel.
        assert found == []

    @pytest.mark.parametrize("name", [name for name in CALLS if name != "integer products"])
    def test_in_other_calls(self, name, copies_of):
        assert copies_of(CALLS[name], np.ones((3, 4)), differentiates=False) == []

    @pytest.mark.parametrize("name", DRAWS)
    def test_in_a_draw(self, name, copies_of):
        assert copies_of(DRAWS[name], np.int32([0, 7])) == []

    @pytest.mark.parametrize("name", [*TRANSFORMS, *BRANCHING])
    def test_in_a_transform_and_its_gradient(self, name, copies_of):
        f = {**TRANSFORMS, **BRANCHING}[name]
        options = {"differentiates": name not in FORWARD_ONLY, "branches": name in BRANCHING}
        assert copies_of(f, np.ones((4, 2)), np.eye(2), **options) == []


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
    "floats": lambda x: (
        xp.reshape(x, (-1,))
        * (xp.arange(0.5, x.size) + xp.linspace(0, 1, x.size) + xp.linspace(0, x[0, 0], x.size))
    ),
    "fftfreq": lambda x: xp.reshape(x, (-1,)) * xp.fft.fftfreq(x.size, d=x[0, 0]),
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
