"""``xp`` beside array-api-strict, the standard's reference, on seeded random calls."""

import contextlib
import enum
import functools
import inspect
import itertools
import zlib

import numpy as np
import pytest
from ops.calls import CALLS, DTYPES, Draw
from support import BACKEND, TENSORFLOWS

import sciconfig as sc
from sciconfig import xp
from sciconfig._util.trees import flatten

strict = pytest.importorskip("array_api_strict")

NAMES = [name for names in DTYPES.values() for name in names]
SUMS = ("sum", "mean", "matmul", "dot")
SHAPED_BY_VALUES = ("unique", "nonzero")
#: The sign of a zero from these is the framework's own.
ANY_ZERO = ("max", "min", "clip", "sign", "remainder", "sqrt")


def find(namespace, path):
    return functools.reduce(getattr, path.split("."), namespace)


def call(namespace, path, arguments, convert):
    def given(x):
        if isinstance(x, str) and x in NAMES:
            return getattr(namespace, x)
        return convert(x) if isinstance(x, np.ndarray) else x

    *rest, last = sc.tree_map(given, list(arguments))
    function = find(namespace, path)
    found = function(*rest, **last) if type(last) is dict else function(*rest, last)
    return list(found) if isinstance(found, (tuple, list)) else [found]


def comparable(path, ys):
    """What is left when the freedom that the standard gives is taken out."""
    if path.startswith("unique"):
        order = np.argsort(ys[0])
        places = {"unique_all": 2, "unique_inverse": 1}.get(path)
        return [ys[0][y] if i == places else y[order] for i, y in enumerate(ys)]
    if path in ("linalg.qr", "linalg.eigh", "linalg.svd"):
        k = min(ys[0].shape[-2:][0], ys[-1].shape[-1])
        return [abs(y[..., :k, :] if i == 2 else y[..., :k]) for i, y in enumerate(ys)]
    if path in ("linalg.eig", "linalg.eigvals"):
        order = np.argsort(ys[0].real + 0.01 * ys[0].imag)
        vectors = [abs(np.take_along_axis(y, order[..., None, :], -1)) for y in ys[1:]]
        return [np.take_along_axis(ys[0], order, -1), *vectors]
    return ys


def assert_alike(path, found, wanted, is_single):
    held = xp.__array_namespace_info__().dtypes()
    # Where a backend has no uint64, a total of unsigned integers is signed.
    dtypes = [y.dtype.name if y.dtype.name in held else "int64" for y in wanted]
    assert [y.dtype.name for y in found] == dtypes
    assert [y.shape for y in found] == [y.shape for y in wanted]
    tolerance = 3e-5 if is_single else 1e-11
    for y, expected in zip(comparable(path, found), comparable(path, wanted)):
        if y.dtype.kind not in "fc":
            np.testing.assert_array_equal(y, expected.astype(y.dtype))
        elif y.dtype.kind == "c" or "." in path or path.endswith(SUMS):
            np.testing.assert_allclose(y, expected, tolerance, tolerance)
        else:
            # A processor may flush the numbers below the smallest normal one to zero.
            np.testing.assert_allclose(y, expected, tolerance, 1e-37)
            is_zero = (expected == 0) & (y == 0) & (not path.startswith(ANY_ZERO))
            np.testing.assert_array_equal(np.signbit(y[is_zero]), np.signbit(expected[is_zero]))


def draw(path, turn):
    held = list(xp.__array_namespace_info__().dtypes())
    return Draw(zlib.crc32(path.encode()), turn, held)


def every_turn(path):
    """Four rounds of the dtypes that the function takes."""
    first = draw(path, 0)
    CALLS[path](first)
    return range(4 * max(len(first.names(first.kinds)), 4))


def check(bkd, path, turns):
    calls = [list(CALLS[path](draw(path, turn))) for turn in turns]
    arrays = [[x for x in flatten(each)[0] if isinstance(x, np.ndarray)] for each in calls]

    def ours(arrays):
        supply = itertools.chain(*arrays)
        return [call(xp, path, each, lambda _: xp.asarray(next(supply))) for each in calls]

    # One program for all the calls costs the least. TensorFlow 2 checks the eager kernels.
    is_compiled = BACKEND != "tensorflow" and not path.startswith(SHAPED_BY_VALUES)
    for arguments, xs, ys in zip(calls, arrays, (sc.jit(ours) if is_compiled else ours)(arrays)):
        wanted = [np.from_dlpack(y) for y in call(strict, path, arguments, strict.asarray)]
        is_single = any(x.dtype in (np.float32, np.complex64) for x in (*xs, *wanted))
        try:
            assert_alike(path, list(map(bkd.to_numpy, ys)), wanted, is_single)
        except AssertionError as error:
            raise AssertionError(f"{error}\nfor the arguments {arguments}") from None


@pytest.fixture
def float64(unoptimized):
    with sc.override(default_float="float64"), np.errstate(all="ignore"):
        yield


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("path", CALLS)
def test_a_few_calls(bkd, float64, path):
    """On the backends that run each op at once, all of them."""
    turns = every_turn(path)
    is_slow = BACKEND in ("jax", *TENSORFLOWS)
    check(bkd, path, draw(path, 0).rng.choice(turns, 3).tolist() if is_slow else turns)


@pytest.mark.exhaustive
@pytest.mark.backends("jax", *TENSORFLOWS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("path", CALLS)
def test_every_call(bkd, float64, path):
    check(bkd, path, every_turn(path))


def standard_functions():
    for prefix, module in (("", strict), ("linalg.", strict.linalg), ("fft.", strict.fft)):
        for name in {*module.__all__, "eig", "eigvals"} & set(dir(module)):
            if "strict" not in name.lower() and name not in ("Device", "__version__"):
                yield prefix + name


def test_every_name_of_the_standard_is_there_with_its_signature():
    def parameters(function):
        # The reference tells a missing argument from None by a value of its own.
        return [
            (p.name, p.kind, None if isinstance(p.default, enum.Enum) else p.default)
            for p in inspect.signature(function).parameters.values()
        ]

    assert xp.__array_api_version__ == strict.__array_api_version__
    for path in standard_functions():
        theirs, ours = find(strict, path), find(xp, path)
        if inspect.isfunction(theirs):
            assert parameters(ours) == parameters(theirs), path
        elif isinstance(theirs, float):
            np.testing.assert_equal(ours, theirs)


def test_dtypes_promote_and_are_described_as_in_the_standard(bkd, float64):
    held = xp.__array_namespace_info__().dtypes()
    lacking = ("uint16", "uint32", "uint64") if BACKEND == "paddle" else ()
    assert sorted(held) == sorted(set(NAMES) - set(lacking))
    kinds = ("bool", "signed integer", "unsigned integer", "integral", "real floating", "numeric")
    for name, dtype in held.items():
        theirs = getattr(strict, name)
        assert xp.zeros(1, dtype=dtype).dtype == dtype == getattr(xp, name)
        assert [xp.isdtype(dtype, k) for k in kinds] == [strict.isdtype(theirs, k) for k in kinds]
        if name != "bool":
            info = "iinfo" if "int" in name else "finfo"
            limits = [find(xp, info)(dtype), find(strict, info)(theirs)]
            assert len({(each.bits, each.min, each.max) for each in limits}) == 1
    for first, second in itertools.product(held, held):
        pair = getattr(strict, first), getattr(strict, second)
        assert xp.can_cast(held[first], held[second]) == strict.can_cast(*pair), pair
        with contextlib.suppress(TypeError):  # The standard leaves some pairs open.
            wanted = repr(strict.result_type(*pair)).rpartition(".")[2]
            assert xp.result_type(held[first], held[second]) == held[wanted], pair
