"""Functions that convert and inspect tensors, beyond the standard's."""

from __future__ import annotations

from typing import Any

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.shared.foreign import foreign_to_numpy
from sciconfig._ops import operands
from sciconfig._ops.native import native
from sciconfig._ops.opdef import define
from sciconfig._ops.operands import Dtype, Operand, resolve_dtype, tensor, tensor_types
from sciconfig._ops.shapes import size_of
from sciconfig._runtime.state import runtime
from sciconfig._util import tracing
from sciconfig._util.messages import warn
from sciconfig.errors import InvalidValueError


@define(namespace="backend")
def to_numpy(input_tensor: Operand) -> np.ndarray[Any, Any]:
    """The values as an array, which outside a transform may share the tensor's memory.

    Args:
        input_tensor: A tensor of any framework, a variable, an array, a number or nested lists.

    Returns:
        A NumPy array, which may be read-only. bfloat16 gives float32.

    Raises:
        InvalidValueError: If the data is not numeric.

    Example:
        >>> import sciconfig as sc
        >>> sc.to_numpy(sc.xp.arange(3)).tolist()
        [0, 1, 2]
    """
    x = input_tensor
    runtime.load_for(x)
    if native.is_sparse(x):
        x = native.to_dense(x)
    if type(x) in tensor_types:
        x = native.to_numpy(x)
    elif not isinstance(x, (np.ndarray, np.generic, int, float)):
        x = foreign_to_numpy(x) if operands.is_foreign(x) else native.to_numpy(tensor(x))
    array = np.array(x) if tracing.state.derivatives or tracing.state.depth else np.asarray(x)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


@define(namespace="backend")
def as_real(data: Operand) -> Tensor:
    """Any data as a tensor in the default float. A NumPy array is copied.

    Args:
        data: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor. Of complex data it holds the real part, and a warning says so.

    Raises:
        InvalidValueError: If the data is not numeric, or is a tensor of another framework.

    Example:
        >>> import sciconfig as sc
        >>> sc.to_numpy(sc.as_real([1, 2])).tolist()
        [1.0, 2.0]
    """
    runtime.load_for(data)
    x = operands.owned(data, native.default_float())
    if x is not data and operands.holds_complex(data):
        warn("as_real drops the imaginary part of complex data. Use xp.asarray to keep it.")
    return x


@define(namespace="backend")
def stop_gradient(x: Operand) -> Tensor:
    """``x`` as a constant for every derivative.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor with the same values.

    Raises:
        InvalidValueError: If the data is not numeric, or is a tensor of another framework.

    Example:
        >>> import sciconfig as sc
        >>> float(sc.to_numpy(sc.grad(lambda x: x * sc.stop_gradient(x))(3.0)))
        3.0
    """
    x = x if type(x) in tensor_types else tensor(x)
    return native.stop_gradient(x)


@define(
    namespace="backend",
    returns="What the framework trains. It works as an operand.",
    args={
        "initial_value": "The value to start from.",
        "dtype": "A float type. By default, that of the value.",
    },
)
def Variable(initial_value: Operand, dtype: Dtype = None) -> Tensor:
    """A trainable copy of the value. Integers take the default float."""
    runtime.load_for(initial_value)
    name = None if dtype is None else resolve_dtype(dtype, "f")
    if name is not None and not operands.is_inexact(name):
        raise InvalidValueError(
            f"dtype = {name!r} cannot be trained. Give a Variable a float type."
        )
    value = operands.inexact(initial_value) if name is None else tensor(initial_value, name)
    return native.variable(value)


@define(namespace="backend", returns="True or False.", args={"obj": "Anything."})
def is_tensor(obj: object) -> bool:
    """Whether ``obj`` is a tensor or a variable of this backend."""
    if type(obj) in tensor_types:
        return True
    runtime.load_for(obj)
    return native.is_tensor(obj)


@define(namespace="backend", returns="A list of ints.")
def shape(input_tensor: Operand) -> list[Any]:
    """The length of each axis. One that a graph does not know yet is None."""
    x = input_tensor
    if type(x) not in tensor_types:
        if isinstance(x, (np.ndarray, np.generic, int, float)):
            return list(np.shape(x))
        runtime.load_for(x)
        x = x if native.is_sparse(x) else tensor(x)
    return list(native.shape(x))


@define(namespace="backend", returns="An int, or None.")
def size(tensor: Operand) -> Any:
    """The number of entries, or None where a graph does not know it yet."""
    return size_of(shape(tensor))


@define(namespace="backend", returns="An int.")
def ndim(input_tensor: Operand) -> int:
    """The number of axes."""
    return len(shape(input_tensor))


@define(namespace="backend", returns="True or False.")
def is_gpu_available() -> bool:
    """Whether the framework sees a GPU. Asking may start its devices."""
    return native.is_gpu_available()
