"""Ops that make, convert and inspect tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.operands import (
    Dtype,
    Lengths,
    Operand,
    dtype_name,
    native,
    tensor,
    tensor_types,
)
from sciconfig._ops.row import backend_op
from sciconfig._util.messages import show, warn
from sciconfig._util.tracing import state
from sciconfig.errors import InvalidValueError


@backend_op("True or False.")
def is_gpu_available() -> bool:
    """Whether the framework sees a GPU. Asking may start its devices."""
    return native.is_gpu_available()


@backend_op("True or False.")
def is_tensor(obj: object) -> bool:
    """Whether ``obj`` is a tensor or a variable of this backend.

    Args:
        obj: Anything.
    """
    return type(obj) in tensor_types or native.is_tensor(obj)


@backend_op("A list of ints.")
def shape(input_tensor: Operand) -> list[Any]:
    """The length of each axis. One that a graph does not know yet is None."""
    if type(input_tensor) in tensor_types or native.is_sparse(input_tensor):
        return list(native.shape(input_tensor))
    if isinstance(input_tensor, (np.ndarray, np.generic, int, float)):
        return list(np.shape(input_tensor))
    return list(native.shape(tensor(input_tensor)))


@backend_op("An int, or None.")
def size(tensor: Operand) -> Any:
    """The number of entries, or None where a graph does not know it yet."""
    lengths = shape(tensor)
    return None if None in lengths else math.prod(lengths)


@backend_op("An int.")
def ndim(input_tensor: Operand) -> int:
    """The number of axes."""
    return len(shape(input_tensor))


@backend_op("A NumPy array.")
def to_numpy(input_tensor: Operand) -> np.ndarray[Any, Any]:
    """The values as an array, which outside a transform may share the tensor's memory.

    bfloat16 gives float32.
    """
    x = input_tensor
    if native.is_sparse(x):
        x = native.to_dense(x)
    if not isinstance(x, (np.ndarray, np.generic, int, float)):
        x = native.to_numpy(tensor(x))
    array = np.array(x) if state.derivatives or state.depth else np.asarray(x)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


@backend_op()
def as_tensor(data: Operand, dtype: Dtype = None) -> Tensor:
    """Any data as a tensor. Python floats take the default float, and arrays keep their dtype."""
    return operands.owned(data, None if dtype is None else dtype_name(dtype))


@backend_op()
def as_real(data: Operand) -> Tensor:
    """Any data as a tensor in the default float. A NumPy array is copied."""
    x = operands.owned(data, native.default_float())
    if x is not data and operands.holds_complex(data):
        warn("as_real drops the imaginary part of complex data. Use as_tensor to keep it.")
    return x


@backend_op()
def from_numpy(np_array: Operand) -> Tensor:
    """A tensor with the array's dtype, which may share its memory.

    Args:
        np_array: A numeric NumPy array.
    """
    return operands.shared(np_array)


@backend_op(kind="linear")
def cast(x: Operand, dtype: Dtype) -> Tensor:
    """``x`` in another dtype. Gradients pass between float and complex types."""
    return tensor(x, dtype_name(dtype))


@backend_op("What the framework trains. It works as an operand.")
def Variable(initial_value: Operand, dtype: Dtype = None) -> Tensor:
    """A trainable copy of the value. Integers take the default float.

    Args:
        initial_value: The value to start from.
        dtype: A float type. By default, that of the value.
    """
    name = None if dtype is None else dtype_name(dtype)
    if name is not None and not operands.is_inexact(name):
        raise InvalidValueError(
            f"dtype = {name!r} cannot be trained. Give a Variable a float type."
        )
    value = operands.inexact(initial_value) if name is None else tensor(initial_value, name)
    return native.variable(value)


@backend_op()
def stop_gradient(x: Operand) -> Tensor:
    """``x`` as a constant for every derivative."""
    return native.stop_gradient(x if type(x) in tensor_types else tensor(x))


def _or_default(dtype: Any) -> str:
    return native.default_float() if dtype is None else dtype_name(dtype)


@backend_op()
def zeros(shape: Lengths, dtype: Dtype = None) -> Tensor:
    """Zeros, in the default float unless told otherwise."""
    return native.zeros(operands.lengths(shape), _or_default(dtype))


@backend_op()
def ones(shape: Lengths, dtype: Dtype = None) -> Tensor:
    """Ones, in the default float unless told otherwise."""
    return native.ones(operands.lengths(shape), _or_default(dtype))


@backend_op()
def eye(N: int, M: int | None = None, k: int = 0, dtype: Dtype = None) -> Tensor:
    """An ``N`` by ``M`` matrix with ones on diagonal ``k``.

    Args:
        N: The number of rows.
        M: The number of columns, by default ``N``.
        k: The diagonal, counted upward from the main one.
        dtype: By default, the default float.
    """
    return native.constant(np.eye(N, M, k, dtype=np.float32), _or_default(dtype))


@backend_op()
def zeros_like(input_tensor: Operand) -> Tensor:
    """Zeros with this shape and dtype."""
    return native.zeros_like(
        input_tensor if type(input_tensor) in tensor_types else tensor(input_tensor)
    )


@backend_op()
def ones_like(input_tensor: Operand) -> Tensor:
    """Ones with this shape and dtype."""
    return native.ones_like(
        input_tensor if type(input_tensor) in tensor_types else tensor(input_tensor)
    )


@backend_op("The framework's sparse tensor, for ``sparse_dense_matmul`` and ``to_numpy``.")
def sparse_tensor(indices: Operand, values: Operand, shape: Lengths) -> Any:
    """A sparse tensor with ``values[i]`` at ``indices[i]``. Repeated indices add up.

    Args:
        indices: A row of ints for each value.
        values: The entries that are not zero.
        shape: The length of each axis.
    """
    lengths = operands.integers(shape, "shape")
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
