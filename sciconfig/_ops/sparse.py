"""Sparse tensors, and their product with a dense one."""

from __future__ import annotations

from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.conversion import to_numpy
from sciconfig._ops.native import native
from sciconfig._ops.opdef import define
from sciconfig._ops.operands import Operand, dtype_of, inexact
from sciconfig._ops.shapes import Lengths, as_ints, lengths_differ, shape_error
from sciconfig._runtime.state import runtime
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


@define(
    namespace="backend",
    returns="The framework's sparse tensor, for ``sparse_dense_matmul`` and ``to_numpy``.",
    args={"indices": "A row of ints for each value.", "values": "The entries that are not zero."},
)
def sparse_tensor(indices: Operand, values: Operand, shape: Lengths) -> Any:
    """A sparse tensor with ``values[i]`` at ``indices[i]``. Repeated indices add up."""
    runtime.load_for(values, indices)
    lengths = as_ints(shape, "shape")
    where = to_numpy(indices) if native.is_tensor(indices) else np.asarray(indices)
    values = operands.inexact(values)
    if where.size == 0:
        where = np.zeros((0, len(lengths)), np.int64)
    if where.dtype.kind not in "iu" or where.shape != (*native.shape(values), len(lengths)):
        raise InvalidValueError(
            f"indices = {show(indices)} do not fit values of shape {list(values.shape)}. "
            f"Give {len(lengths)} ints for each value."
        )
    outside = ((where < 0) | (where >= lengths)).any(axis=1)
    if outside.any():
        raise InvalidValueError(
            f"The index {where[outside][0].tolist()} lies outside the shape {list(lengths)}. "
            "Indices count from zero."
        )
    return native.sparse_tensor(where.astype(np.int64), values, lengths)


@define(namespace="backend", returns="True or False.", args={"obj": "Anything."})
def is_sparse(obj: object) -> bool:
    """Whether ``obj`` is a sparse tensor of this backend."""
    runtime.load_for(obj)
    return bool(native.is_sparse(obj))


@define(
    namespace="backend",
    kind="bilinear",
    args={"x": "A matrix from ``sparse_tensor``.", "y": "A dense matrix or vector."},
)
def sparse_dense_matmul(x: Operand, y: Operand) -> Tensor:
    """A sparse matrix times a matrix or a vector. The result is dense."""
    runtime.load_for(x, y)
    if not native.is_sparse(x):
        raise InvalidValueError(
            f"sparse_dense_matmul got {show(x)} first. Pass a sparse_tensor, or use matmul."
        )
    if native.is_sparse(y):
        y = native.to_dense(y)
    y = inexact(y) if native.is_tensor(y) else operands.tensor(y, dtype_of(x), x)
    left, right = native.shape(x), native.shape(y)
    if len(left) != 2 or len(right) not in (1, 2) or lengths_differ(left[1], right[0]):
        raise shape_error("sparse_dense_matmul", x, y, "Pass (n, k) with (k, m) or (k,).")
    if len(right) == 1:
        return native.sparse_matmul(x, native.expand_dims(y, 1))[:, 0]
    return native.sparse_matmul(x, y)
