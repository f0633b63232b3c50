"""Every float op on hard input, against mpmath. ``accuracy.py`` has the table and the rule."""

import json
import zlib

import pytest
from ops import accuracy
from support import BACKEND

import sciconfig as sc
from sciconfig import xp
from sciconfig._ops.op_table import EXPORTS

PEER_ERRORS = json.loads(accuracy.PEER_ERRORS.read_text())
#: The usual run takes one row and dtype in so many. Where each must be compiled, it takes few.
ONE_IN = {"numpy": 6, "pytorch": 12, "paddle": 12}.get(BACKEND, 40)


def _cases():
    for row in accuracy.ROWS:
        for dtype in accuracy.DTYPES:
            name = f"{row.name}-{dtype}"
            is_usual = zlib.crc32(f"{BACKEND} {name}".encode()) % ONE_IN == 0
            yield pytest.param(
                row, dtype, id=name, marks=() if is_usual else pytest.mark.exhaustive
            )


def limit(row, name, dtype):
    best = PEER_ERRORS.get(accuracy.key(row, name, dtype), accuracy.FLOOR)
    return row.limit[dtype] if type(row.limit) is dict else row.limit or 10 * best


@pytest.mark.usefixtures("unoptimized")
@pytest.mark.parametrize(("row", "dtype"), list(_cases()))
def test_no_op_is_far_less_accurate_than_the_best_peer(row, dtype):
    op = (EXPORTS.get(f"xp.{row.op}") or EXPORTS[f"backend.{row.op}"]).function

    def call(*xs):
        return row.call(op, *xs) if row.call else op(*xs)

    # Inside jit no branch can depend on the values. On JAX it is also what a compiler makes of it.
    ways = {"eager": call, "jit": sc.jit(call)}
    if BACKEND in ("jax", "tensorflow.compat.v1"):
        del ways["eager"]
    elif BACKEND == "tensorflow" or not row.name.startswith(accuracy.BRANCHING):
        del ways["jit"]
    misses = {}
    with sc.override(default_float=dtype):
        for name in row.inputs:
            arrays = accuracy.operands(row, name, dtype)
            exact, most = accuracy.exact_value(row, arrays), limit(row, name, dtype)
            for way, function in ways.items():
                xs = arrays if way == "jit" else map(xp.asarray, arrays)
                found = accuracy.run(row._replace(call=None), function, xs, sc.to_numpy)
                if (error := accuracy.error(row, found, exact, dtype, arrays)) > most:
                    misses[name, way] = f"{error:.2g} eps, above {most:.2g}"
    if misses:
        pytest.fail(str(misses))
