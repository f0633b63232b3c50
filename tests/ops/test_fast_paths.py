"""A fast path gives what the composed form gives: values, dtypes and errors."""

import numpy as np
import pytest

import sciconfig as sc
from sciconfig import xp
from sciconfig._ops.fast_paths import OPERANDS
from sciconfig._ops.op_table import EXPORTS
from sciconfig.testing.orders import results

NAN, INF = np.nan, np.inf
ARRAYS = {
    "x": np.float32([[1, -2, 3], [0.5, 4, -1], [2, 2, 7]]),
    "odd": np.float32([[NAN, -0.0, 2], [0, -INF, 2], [INF, NAN, 0]]),
    "far": np.float32([[1e30, 89, -1e-30], [1e-30, 1e30, 3e38], [1e8, 1e8 + 8, 1e8]]),
    "flat": np.float32([[1, 2, 3], [2, 4, 6], [0, 0, 0]]),
    "none": np.zeros((0, 3), "float32"),
    "one": np.float32(2),
    "row": np.float32([-1, 0, 2]),
    "gap": np.float32([-1, 2, NAN]),
    "whole": np.int64([[3, -5, 0], [64, 1, -1], [2, 2, 63]]),
    "picks": np.int64([2, 0, 2]),
    "back": np.int64([-1, 0, 2]),
    "past": np.int64([0, 3, 1]),
}
#: The calls of each op, with semicolons between them. ANY stands for each of several operands.
CALLS = {
    "arange": "4; 2, 9, 3; 3, 3; 3, 1; 1, 5, 0; True",
    "eye": "2; 2, 3; 0; -1; 2, k=1; 2, dtype=xp.int32",
    "full": "(2,), 1; (2,), 1.5; (2,), True; (-1,), 1.; (2,), 1e300; (1,), -2.5, dtype=xp.int32",
    "full_like": "odd, 2; x, -0.5; x, 2**24 + 1; whole, 2; x, None",
    "astype": "x, xp.int32; whole, xp.float32; odd, xp.bool; x, xp.float32",
    "clip": "odd, -1, 0.5; odd, None, 0.1; odd, 1, -1; odd, 0, 1; x; whole, 0, 2.5; x, NAN",
    "reciprocal sinh cosh sign positive": "ANY",
    "bitwise_left_shift bitwise_right_shift": "whole, whole; whole, back; x, x",
    "floor_divide pow": "odd, x; whole, whole; whole, past + 1",
    "broadcast_to": "row, (2, 3); row, (3, 2); row, (-1, 3); x, (3,); one, (); x, (2, 3, 3)",
    "broadcast_arrays meshgrid": "row, picks; one, row",
    "unstack": "x; x, axis=-1; none; one; x, axis=2",
    "moveaxis": "x, 0, -1; x, 0, 2; one, 0, 0",
    "roll": "x, 4; x, -1, axis=1; none, 1; one, 1; x, 1, axis=2",
    "repeat": "x, 2; x, 2, axis=-1; x, 0; x, -1; one, 2",
    "pad": "odd, 1; x, (0, 1); x, [(0, 1), [2, 0]]; x, -1; x, ((1, 1),); x, (1, 2, 3); none, 1",
    "tril triu": "odd; x, k=-1; row",
    "linalg.diagonal linalg.trace": "odd; x, offset=1; x, offset=-5; none; row",
    "any all argmax argmin count_nonzero": "ANY; odd, axis=-1; x, axis=0, keepdims=True; x, axis=2",
    "var std linalg.vector_norm prod": "ANY; far, axis=1; odd, axis=0, keepdims=True; one, axis=0",
    "linalg.matrix_norm": "ANY; x, keepdims=True",
    "cumulative_sum cumulative_prod": "row; x; odd, axis=1; x, axis=0, include_initial=True",
    "diff sort argsort": "ANY; odd, axis=0",
    "sort argsort": "odd, descending=True; whole, descending=True",
    "take": "row, picks; x, back, axis=1; x, past, axis=0; x, picks; x, row, axis=0",
    "take_along_axis": "x, picks[None]; x[:1], back[None]; x[:1], past[None]; x, whole % 3",
    "segment_sum": "x, picks, 4; x, back, 3; row, back, 3; x, past, 3; row, past, 3",
    "prod cumulative_prod": "x / 8, axis=0; x[0] / 8; x, axis=-1; far, axis=0; odd * 0, axis=0",
    "scatter_add": "x, picks, flat; x, back, x, 1; x, past, x; x, picks, x[:1]; x, picks, x[:, :1]",
    "top_k": "x, 1; x, 2; odd, 1; flat, 1; flat[:2], 2; x, 3; x, 4; x, 1, 0",
    "searchsorted": "row, odd; row, x, side='right'; gap, odd; x, x; row, one; row, x, side='up'",
    "isin": "odd, gap; odd, row, invert=True; whole, picks; none, row; x.T, flat.T",
    "vecdot linalg.cross": "x, flat; x, flat, axis=0; x, row; x, x[:, :2]",
    "fft.fft fft.irfft fft.hfft fft.rfft fft.ihfft": "x; x, axis=0, norm='ortho'; none; x[:, :1]",
    "fft.ifftn fft.rfftn fft.irfftn": "x; x, norm='forward'; one; x, norm='all'",
    "fft.fftshift fft.ifftshift": "x; x, axes=0; one",
    "linalg.inv linalg.cholesky linalg.eigvalsh": "x; flat; odd",
}
ANY = ["x", "odd", "far", "none", "one", "whole"]


def _outcome(function, arguments, names):
    try:
        found = eval(f"f({arguments})", {**names, "f": function})
    except (sc.ConfigError, ValueError, TypeError) as error:
        return type(error), str(error).partition("\n")[0]
    return type(found) if isinstance(found, tuple) else None, [*map(sc.to_numpy, results(found))]


def _compare(ops, calls):
    names = {name: xp.asarray(x) for name, x in ARRAYS.items()} | {"xp": xp, "NAN": NAN}
    for name in ops.split():
        function = EXPORTS[f"xp.{name}"].function
        for call in calls:
            for arguments in {call.replace("ANY", each) for each in ANY}:
                found, wanted = (
                    _outcome(f, arguments, names) for f in (function, function.__wrapped__)
                )
                where = f"{name}({arguments.strip()})"
                assert found[0] == wanted[0] and len(found[1]) == len(wanted[1]), where
                if isinstance(wanted[1], str):
                    assert found == wanted, where
                    continue
                for y, z in zip(found[1], wanted[1]):
                    assert (y.dtype, y.shape) == (z.dtype, z.shape), where
                    slack = 1e-5 if name.startswith("fft") else 0
                    np.testing.assert_allclose(y + 0.0, z + 0.0, 2e-6, slack, err_msg=where)


@pytest.mark.backends("pytorch")
@pytest.mark.parametrize("ops", CALLS)
def test_pytorchs_kernels(bkd, ops):
    _compare(ops, CALLS[ops].split(";"))


@pytest.mark.backends("jax")
@pytest.mark.parametrize(
    "ops",
    [
        ops if ops in ("take", "clip") else pytest.param(ops, marks=pytest.mark.exhaustive)
        for ops in CALLS
    ],
)
def test_jaxs_programs(bkd, ops):
    _compare(ops, CALLS[ops].split(";"))


def test_many_updates_of_one_entry_keep_their_digits(bkd):
    places, updates = xp.zeros(10**5, dtype=xp.int64), xp.full(10**5, 0.1, dtype=xp.float32)
    total = xp.scatter_add(updates[:1] * 0, places, updates)
    np.testing.assert_allclose(sc.to_numpy(total), [1e4], 1e-5)


def test_searchsorted_in_a_row_that_is_differentiated(bkd):
    def loss(row):
        return xp.sum(xp.take(row, xp.searchsorted(row, row[1:] - 0.5)))

    assert sc.to_numpy(sc.grad(loss)(ARRAYS["row"])).tolist() == [0, 1, 1]


@pytest.mark.backends("pytorch")
def test_the_inverse_transform_of_real_input_is_a_plain_tensor(bkd):
    found = xp.fft.ifft(xp.asarray(ARRAYS["row"])).numpy()
    np.testing.assert_allclose(found, np.fft.ifft(ARRAYS["row"]), 1e-6)


def test_each_name_is_an_op():
    assert [name for name in OPERANDS if f"xp.{name}" not in EXPORTS] == []
