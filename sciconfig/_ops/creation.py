"""Ops that make, convert and inspect tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops import operands
from sciconfig._ops.operands import dtype_name, native, tensor, tensor_types
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError


def is_gpu_available() -> bool:
    """Whether the framework sees a GPU. Asking may start its devices."""
    return native.is_gpu_available()


def is_tensor(obj: object) -> bool:
    """Whether ``obj`` is a tensor or a variable of this backend."""
    return type(obj) in tensor_types or native.is_tensor(obj)


def shape(input_tensor: Any) -> list[Any]:
    """The length of each axis. One that a graph does not know yet is None."""
    if type(input_tensor) in tensor_types or native.is_sparse(input_tensor):
        return list(native.shape(input_tensor))
    if isinstance(input_tensor, (np.ndarray, np.generic, int, float)):
        return list(np.shape(input_tensor))
    return list(native.shape(tensor(input_tensor)))


def size(tensor: Any) -> Any:
    """The number of entries, or None where a graph does not know it yet."""
    lengths = shape(tensor)
    return None if None in lengths else math.prod(lengths)


def ndim(input_tensor: Any) -> int:
    """The number of axes."""
    return len(shape(input_tensor))


def to_numpy(input_tensor: Any) -> np.ndarray[Any, Any]:
    """The values as an array, which may share the tensor's memory. bfloat16 gives float32."""
    x = input_tensor
    if native.is_sparse(x):
        x = native.to_dense(x)
    if not isinstance(x, (np.ndarray, np.generic, int, float)):
        x = native.to_numpy(tensor(x))
    array = np.asarray(x)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def as_tensor(data: Any, dtype: Any = None) -> Tensor:
    """Any data as a tensor. Python floats take the default float, and arrays keep their dtype."""
    return tensor(data, None if dtype is None else dtype_name(dtype))


def as_real(data: Any) -> Tensor:
    """Any data as a tensor in the default float."""
    return tensor(data, native.default_float())


def from_numpy(np_array: Any) -> Tensor:
    """A tensor with the array's dtype, which may share its memory."""
    return tensor(np_array)


def cast(x: Any, dtype: Any) -> Tensor:
    """``x`` in another dtype. Gradients pass between float types."""
    return tensor(x, dtype_name(dtype))


def Variable(initial_value: Any, dtype: Any = None) -> Tensor:
    """A trainable copy of the value. Integers take the default float."""
    name = None if dtype is None else dtype_name(dtype)
    if name is not None and not operands.is_inexact(name):
        raise InvalidValueError(
            f"dtype = {name!r} cannot be trained. Give a Variable a float type."
        )
    value = operands.inexact(initial_value) if name is None else tensor(initial_value, name)
    return native.variable(value)


def stop_gradient(x: Any) -> Tensor:
    """``x`` as a constant for every derivative."""
    return native.stop_gradient(x if type(x) in tensor_types else tensor(x))


def _or_default(dtype: Any) -> str:
    return native.default_float() if dtype is None else dtype_name(dtype)


def zeros(shape: Any, dtype: Any = None) -> Tensor:
    """Zeros, in the default float unless told otherwise."""
    return native.zeros(operands.lengths(shape), _or_default(dtype))


def ones(shape: Any, dtype: Any = None) -> Tensor:
    """Ones, in the default float unless told otherwise."""
    return native.ones(operands.lengths(shape), _or_default(dtype))


def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Tensor:
    """An ``N`` by ``M`` matrix with ones on diagonal ``k``."""
    return native.constant(np.eye(N, M, k, dtype=np.float32), _or_default(dtype))


def zeros_like(input_tensor: Any) -> Tensor:
    """Zeros with this shape and dtype."""
    return native.zeros_like(
        input_tensor if type(input_tensor) in tensor_types else tensor(input_tensor)
    )


def ones_like(input_tensor: Any) -> Tensor:
    """Ones with this shape and dtype."""
    return native.ones_like(
        input_tensor if type(input_tensor) in tensor_types else tensor(input_tensor)
    )


def sparse_tensor(indices: Any, values: Any, shape: Any) -> Any:
    """A sparse tensor with ``values[i]`` at ``indices[i]``. Repeated indices add up."""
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
