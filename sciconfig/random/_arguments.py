"""Checks and converts what the functions of ``random`` are given."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, Union

import numpy as np

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.jax._compat import key_data
from sciconfig._ops import operands
from sciconfig._ops.manipulation import broadcast_shapes
from sciconfig._ops.native import native
from sciconfig._ops.operands import dtype_of, kind_of, tensor, tensor_types
from sciconfig._ops.shapes import as_ints, shape_of
from sciconfig._runtime.state import runtime
from sciconfig._util.messages import show
from sciconfig.errors import InvalidValueError
from sciconfig.random._generate import Shape
from sciconfig.random._threefry import support

ShapeLike = Union[int, Sequence[int]]
#: The counters are int32.
_MOST_ENTRIES = 2**31 - 1
#: The framework's int32, once a key has been met.
_key_dtypes: set[Any] = set()


def as_key(op: str, value: Any) -> Tensor:
    """One key, as an int32 tensor."""
    if type(value) in tensor_types and value.dtype in _key_dtypes and tuple(value.shape) == (2,):
        return value
    runtime.load_for(value)
    data = key_data(value)
    if data is None:
        operands.refuse_foreign(value)
    x = value if data is None else data if native.is_tensor(data) else np.asarray(data)
    if isinstance(x, np.ndarray) and x.dtype.kind in "iu" and x.itemsize == 4:
        x = tensor(x.astype(np.int32))
    if not native.is_tensor(x) and not isinstance(x, np.ndarray):
        raise InvalidValueError(
            f"random.{op} takes a key first, and got {show(value)}. Make one with "
            "random.key(seed), and more with random.split(key)."
        )
    name, shape = (native.dtype_name(x.dtype) or str(x.dtype)), tuple(x.shape)
    if name not in ("int32", "uint32") or shape != (2,):
        is_batch = name in ("int32", "uint32") and shape[-1:] == (2,)
        hint = "Pick one, or map over them with vmap" if is_batch else "Use random.key(seed)"
        raise InvalidValueError(
            f"random.{op} takes one Threefry key, which is int32 of shape [2], and got {name} of "
            f"shape {list(shape)}. {hint}."
        )
    x = tensor(x, "int32")
    _key_dtypes.add(x.dtype)
    return x


def key_for_draw(op: str, value: Any) -> Tensor:
    x = as_key(op, value)
    support().note_draw(x)
    return x


def draw_shape(op: str, shape: Any, *parameters: Any) -> Shape:
    """The shape of a draw, to which its parameters must broadcast. None takes theirs."""
    shapes = [tuple(x.shape) for x in parameters] if parameters else ()
    if shape is None and parameters:
        shape = broadcast_shapes(*shapes)
    if type(shape) is not tuple or not all([type(n) is int for n in shape]):  # noqa: C419
        shape = as_ints(shape, f"random.{op}'s shape")
    if min(shape, default=0) < 0 or math.prod(shape) > _MOST_ENTRIES:
        raise InvalidValueError(
            f"random.{op} cannot draw shape {list(shape)}. Pass lengths from 0 up, with fewer than "
            "2**31 entries in all."
        )
    for own in shapes:
        if len(own) > len(shape) or any(a not in (1, b) for a, b in zip(own[::-1], shape[::-1])):
            raise InvalidValueError(
                f"random.{op} got a parameter of shape {list(own)}, which does not broadcast to "
                f"shape = {list(shape)}. Pass the shape of the whole result."
            )
    return shape  # type: ignore[no-any-return]


def draw_dtype(op: str, dtype: Any, takes: str = "f") -> str:
    """The name of a dtype of one of these kinds, in NumPy's letters."""
    if dtype is None:
        return native.default_float() if "f" in takes else default_integer()
    name = operands.resolve_dtype(dtype, "f")
    if kind_of(name) not in takes:
        wanted = {"f": "float", "fc": "float or complex", "iu": "integer", "if": "signed"}[takes]
        raise InvalidValueError(f"random.{op} cannot draw {name}. Pass a {wanted} dtype.")
    return name


def default_integer() -> str:
    """JAX's. The values of a draw depend on its width, so every backend must take the same."""
    return "int64" if native.default_float() == "float64" else "int32"


def default_real() -> str:
    """The float of a draw that gives no floats."""
    return "float64" if native.default_float() == "float64" else "float32"


def probability_dtype(value: Any) -> str:
    """That of the draw for probabilities or logits: their own, but no wider than the default."""
    own = native.dtype_name(value.dtype) if native.is_tensor(value) else None
    own = value.dtype.name if isinstance(value, (np.ndarray, np.generic)) else own
    return own if own in ("float16", "bfloat16", "float32") else default_real()


def is_on_host(*values: Any) -> bool:
    """Whether these are numbers that Python knows, also inside ``jit``."""
    return not (any(map(native.is_tensor, values)) or operands.holds_tensors(values))


def real_parameter(op: str, name: str, value: Any, dtype: str) -> Any:
    """A tensor of the dtype, or for data on the host an array that is rounded to it."""
    operands.refuse_foreign(value)
    if is_on_host(value):
        try:
            array = np.asarray(float(value) if type(value) is int else value)
        except (ValueError, OverflowError):
            array = np.asarray(None)
        if array.dtype.kind in "biuf":
            with np.errstate(over="ignore"):
                return array.astype(dtype)
    elif not operands.holds_complex(value):
        return tensor(value, dtype)
    raise InvalidValueError(f"random.{op} got {name} = {show(value)}. Pass real numbers.")


def count_or_tensor(op: str, value: Any, like: Tensor) -> int | Tensor:
    """An int that stands for the range up to it, or else a tensor with at least one axis."""
    if isinstance(value, (int, np.integer)) and not isinstance(value, bool):
        if 0 <= value <= _MOST_ENTRIES:
            return operator.index(value)
    elif not isinstance(value, (str, float, type(None))):
        x = tensor(value, None, like)
        if shape_of(x) and None not in shape_of(x):
            return x
    given = f"{dtype_of(value)} of shape {list(value.shape)}" if type(value) in tensor_types else ""
    raise InvalidValueError(
        f"random.{op} got {given or show(value)}. Pass a Python int from 0 below 2**31, or a "
        "tensor with at least one axis, whose lengths are known."
    )
