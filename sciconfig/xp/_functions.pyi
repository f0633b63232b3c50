# Written by scripts/generate from the op table.
from collections.abc import Iterable, Sequence
from typing import Any, Literal, SupportsIndex
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import Dtype, Operand
from sciconfig._ops.shapes import Axes, Lengths
from sciconfig._ops.dtypes import FloatInfo, IntegerInfo, Kinds, NamespaceInfo
from sciconfig._ops.creation import DeviceLike
from sciconfig._ops.sorting import TopK, UniqueAll, UniqueCounts, UniqueInverse

__all__ = [
    "__array_namespace_info__",
    "abs",
    "acos",
    "acosh",
    "add",
    "all",
    "any",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "asarray",
    "asin",
    "asinh",
    "astype",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "can_cast",
    "ceil",
    "clip",
    "concat",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "divide",
    "einsum",
    "empty",
    "empty_like",
    "equal",
    "exp",
    "expand_dims",
    "expm1",
    "eye",
    "finfo",
    "flip",
    "floor",
    "floor_divide",
    "from_dlpack",
    "full",
    "full_like",
    "greater",
    "greater_equal",
    "hypot",
    "iinfo",
    "imag",
    "interp",
    "isdtype",
    "isfinite",
    "isin",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "linspace",
    "log",
    "log10",
    "log1p",
    "log2",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "matrix_transpose",
    "max",
    "maximum",
    "mean",
    "meshgrid",
    "min",
    "minimum",
    "moveaxis",
    "multiply",
    "negative",
    "nextafter",
    "nonzero",
    "not_equal",
    "ones",
    "ones_like",
    "pad",
    "permute_dims",
    "positive",
    "pow",
    "prod",
    "real",
    "reciprocal",
    "remainder",
    "repeat",
    "reshape",
    "result_type",
    "roll",
    "round",
    "scatter",
    "scatter_add",
    "searchsorted",
    "segment_sum",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sort",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "subtract",
    "sum",
    "take",
    "take_along_axis",
    "tan",
    "tanh",
    "tensordot",
    "tile",
    "top_k",
    "tril",
    "triu",
    "trunc",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unstack",
    "var",
    "vecdot",
    "where",
    "zeros",
    "zeros_like",
]

def __array_namespace_info__() -> NamespaceInfo:
    """The dtypes, devices and capabilities of the backend in use.

    Returns:
        An object with the standard's five methods.
    """

def abs(x: Operand, /) -> Tensor:
    """The magnitude. The derivative at zero is zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def acos(x: Operand, /) -> Tensor:
    """The inverse cosine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def acosh(x: Operand, /) -> Tensor:
    """The inverse hyperbolic cosine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def add(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 + x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def all(x: Operand, /, *, axis: Axes | None=None, keepdims: bool=False) -> Tensor:
    """Whether every entry along the axes is true, or other than zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        Booleans, without those axes.
    """

def any(x: Operand, /, *, axis: Axes | None=None, keepdims: bool=False) -> Tensor:
    """Whether any entry along the axes is true, or other than zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        Booleans, without those axes.
    """

def arange(start: float, /, stop: float | None=None, step: float=1, *, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """Evenly spaced values, up to but without ``stop``.

    Args:
        start: The first value, or ``stop`` if that is not given.
        stop: The end, which is left out.
        step: The distance between values.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def argmax(x: Operand, /, *, axis: SupportsIndex | None=None, keepdims: bool=False) -> Tensor:
    """The index of the first largest entry. With no axis, in one flat row.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        Integers.
    """

def argmin(x: Operand, /, *, axis: SupportsIndex | None=None, keepdims: bool=False) -> Tensor:
    """The index of the first smallest entry. With no axis, in one flat row.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        Integers.
    """

def argsort(x: Operand, /, *, axis: SupportsIndex=-1, descending: bool=False, stable: bool=True) -> Tensor:
    """The indices that sort the entries along an axis.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        descending: Whether the largest comes first.
        stable: It has no effect: equal entries always keep their order.

    Returns:
        Integers, in the same shape.
    """

def asarray(obj: Operand, /, *, dtype: Dtype=None, device: DeviceLike=None, copy: bool | None=None) -> Tensor:
    """Any data as a tensor. Python's floats take the default float, and arrays keep their dtype.

    Args:
        obj: A tensor, an array, a number or nested lists.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.
        copy: True for a new tensor, False to raise where one is needed, None for either.

    Returns:
        A tensor.
    """

def asin(x: Operand, /) -> Tensor:
    """The inverse sine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def asinh(x: Operand, /) -> Tensor:
    """The inverse hyperbolic sine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def astype(x: Operand, dtype: Dtype, /, *, copy: bool=True, device: DeviceLike=None) -> Tensor:
    """``x`` in another dtype. Complex to real is refused.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        copy: Whether to give a new tensor even if ``x`` has the dtype.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def atan(x: Operand, /) -> Tensor:
    """The inverse tangent.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def atan2(x1: Operand, x2: Operand, /) -> Tensor:
    """The angle of the point ``(x2, x1)``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def atanh(x: Operand, /) -> Tensor:
    """The inverse hyperbolic tangent.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def bitwise_and(x1: Operand, x2: Operand, /) -> Tensor:
    """The bits that are set in both of two integers.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def bitwise_invert(x: Operand, /) -> Tensor:
    """Each bit flipped.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """The bits of ``x1``, moved ``x2`` places to the left.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def bitwise_or(x1: Operand, x2: Operand, /) -> Tensor:
    """The bits that are set in either of two integers.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """The bits of ``x1``, moved ``x2`` places to the right.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def bitwise_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """The bits that are set in exactly one of two integers.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def broadcast_arrays(*arrays: Operand) -> tuple[Tensor, ...]:
    """Each operand, broadcast to the shape of them all.

    Args:
        *arrays: Tensors, arrays or numbers.

    Returns:
        A tuple of tensors of one shape.
    """

def broadcast_shapes(*shapes: Sequence[Any]) -> tuple[Any, ...]:
    """The shape to which these broadcast.

    Args:
        *shapes: Tuples of lengths.

    Returns:
        A tuple of ints.
    """

def broadcast_to(x: Operand, /, shape: Lengths) -> Tensor:
    """Repeat the entries to fill ``shape``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        shape: The length of each axis.

    Returns:
        A tensor.
    """

def can_cast(from_: Dtype, to: Dtype, /) -> bool:
    """Whether the standard's promotion leads from one dtype to the other.

    Args:
        from_: A dtype, or a tensor that has it.
        to: A dtype.

    Returns:
        True or False.
    """

def ceil(x: Operand, /) -> Tensor:
    """Rounded up.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def clip(x: Operand, /, min: Operand=None, max: Operand=None) -> Tensor:
    """``x`` held between two bounds, in its own dtype. The derivative at a bound is one.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        min: The lower bound, or None.
        max: The upper bound, or None.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def concat(arrays: Iterable[Operand], /, *, axis: SupportsIndex | None=0) -> Tensor:
    """Join tensors along an axis that they have. With no axis, join them as flat rows.

    Args:
        arrays: Tensors, arrays or numbers.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def conj(x: Operand, /) -> Tensor:
    """The complex conjugate.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def copysign(x1: Operand, x2: Operand, /) -> Tensor:
    """The magnitude of ``x1`` with the sign of ``x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def cos(x: Operand, /) -> Tensor:
    """The cosine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def cosh(x: Operand, /) -> Tensor:
    """The hyperbolic cosine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def count_nonzero(x: Operand, /, *, axis: Axes | None=None, keepdims: bool=False) -> Tensor:
    """How many entries along the axes are other than zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        Integers, without those axes.
    """

def cumulative_prod(x: Operand, /, *, axis: SupportsIndex | None=None, dtype: Dtype=None, include_initial: bool=False) -> Tensor:
    """The running product along an axis.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        dtype: The dtype to compute in. By default, integers widen to the default integer.
        include_initial: Whether the result starts with the value for no entries.

    Returns:
        A tensor.
    """

def cumulative_sum(x: Operand, /, *, axis: SupportsIndex | None=None, dtype: Dtype=None, include_initial: bool=False) -> Tensor:
    """The running sum along an axis.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        dtype: The dtype to compute in. By default, integers widen to the default integer.
        include_initial: Whether the result starts with the value for no entries.

    Returns:
        A tensor.
    """

def diff(x: Operand, /, *, axis: SupportsIndex=-1, n: int=1, prepend: Operand=None, append: Operand=None) -> Tensor:
    """The differences between neighbours along an axis.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        n: How many times to take the difference.
        prepend: Entries to put in front along the axis first, or None.
        append: Entries to put behind first, or None.

    Returns:
        A tensor.
    """

def divide(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 / x2``. Integers take the default float.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def einsum(subscripts: str, /, *arrays: Operand) -> Tensor:
    """The Einstein sum, as ``numpy.einsum``. Several operands are multiplied in a cheap order.

    Args:
        subscripts: The labels of the axes, as in "bi,io->bo".
        *arrays: The operands.

    Returns:
        A tensor.
    """

def empty(shape: Lengths, *, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """The same as ``zeros``, so that a run repeats.

    Args:
        shape: The length of each axis.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def empty_like(x: Operand, /, *, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """The same as ``zeros_like``, so that a run repeats.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def equal(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 == x2``, entry by entry on every backend.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def exp(x: Operand, /) -> Tensor:
    """The exponential.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def expand_dims(x: Operand, /, axis: Axes) -> Tensor:
    """Insert an axis of length one, or several.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def expm1(x: Operand, /) -> Tensor:
    """``exp(x) - 1``, exact near zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def eye(n_rows: int, n_cols: int | None=None, /, *, k: int=0, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """A matrix with ones on diagonal ``k``.

    Args:
        n_rows: The number of rows.
        n_cols: The number of columns, if it differs.
        k: The diagonal, counted upward from the main one.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def finfo(type: Dtype, /) -> FloatInfo:
    """The limits of a float type, or of a complex one's parts.

    Args:
        type: A dtype, or a tensor that has it.

    Returns:
        A named tuple of Python numbers, and the dtype.
    """

def flip(x: Operand, /, *, axis: Axes | None=None) -> Tensor:
    """Reverse the entries along one axis, several, or all.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def floor(x: Operand, /) -> Tensor:
    """Rounded down.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def floor_divide(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 / x2``, rounded down.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def from_dlpack(x: Any, /, *, device: DeviceLike=None, copy: bool | None=None) -> Tensor:
    """Another library's array as a tensor. One that is on a GPU stays there.

    Args:
        x: Any library's array that has ``__dlpack__``.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.
        copy: True for a new tensor, False to raise where one is needed, None for either.

    Returns:
        A tensor.
    """

def full(shape: Lengths, fill_value: Operand, *, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """One value everywhere, in that value's dtype unless told otherwise.

    Args:
        shape: The length of each axis.
        fill_value: A number, or a tensor with no axes.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def full_like(x: Operand, /, fill_value: Operand, *, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """One value everywhere, with this shape, and this dtype unless told otherwise.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        fill_value: A number, or a tensor with no axes.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def greater(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 > x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def greater_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 >= x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def hypot(x1: Operand, x2: Operand, /) -> Tensor:
    """``sqrt(x1 ** 2 + x2 ** 2)``, without overflow. The derivative at the origin is zero.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def iinfo(type: Dtype, /) -> IntegerInfo:
    """The limits of an integer type.

    Args:
        type: A dtype, or a tensor that has it.

    Returns:
        A named tuple of Python ints, and the dtype.
    """

def imag(x: Operand, /) -> Tensor:
    """The imaginary part.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def interp(x: Operand, xp: Operand, fp: Operand, left: Operand=None, right: Operand=None, period: Operand=None) -> Tensor:
    """Piecewise linear interpolation, as ``numpy.interp``.

    Args:
        x: Where to evaluate.
        xp: The known points, as one increasing row.
        fp: The value at each of them.
        left: The value below the first point. By default, the first value.
        right: The value above the last point. By default, the last value.
        period: Makes the function periodic, and ``left`` and ``right`` unused.

    Returns:
        A tensor shaped like ``x``.
    """

def isdtype(dtype: Dtype, kind: Kinds) -> bool:
    """Whether a dtype is of a kind.

    Args:
        dtype: A dtype of the framework or of NumPy, or the name of one.
        kind: A dtype, one of 'bool', 'signed integer', 'unsigned integer', 'integral', 'real floating', 'complex floating', 'numeric', or a tuple.

    Returns:
        True or False.
    """

def isfinite(x: Operand, /) -> Tensor:
    """Whether each entry is finite.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def isin(x1: Operand, x2: Operand, /, *, invert: bool=False) -> Tensor:
    """Whether each entry of ``x1`` is among those of ``x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: The values to look among.
        invert: Whether to give the opposite.

    Returns:
        Booleans, shaped like ``x1``.
    """

def isinf(x: Operand, /) -> Tensor:
    """Whether each entry is infinite.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def isnan(x: Operand, /) -> Tensor:
    """Whether each entry is NaN.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def less(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 < x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def less_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 <= x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def linspace(start: Operand, stop: Operand, /, num: int, *, dtype: Dtype=None, device: DeviceLike=None, endpoint: bool=True) -> Tensor:
    """``num`` evenly spaced values. The ends may be tensors with no axes.

    Args:
        start: The first value.
        stop: The last value.
        num: How many values.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.
        endpoint: Whether ``stop`` is among them.

    Returns:
        A tensor.
    """

def log(x: Operand, /) -> Tensor:
    """The natural logarithm.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def log10(x: Operand, /) -> Tensor:
    """The logarithm to base 10.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def log1p(x: Operand, /) -> Tensor:
    """``log(1 + x)``, exact near zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def log2(x: Operand, /) -> Tensor:
    """The logarithm to base 2.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def logaddexp(x1: Operand, x2: Operand, /) -> Tensor:
    """``log(exp(x1) + exp(x2))``, without overflow.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def logical_and(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether both of two booleans holds.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def logical_not(x: Operand, /) -> Tensor:
    """The opposite of each boolean.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def logical_or(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether either of two booleans holds.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def logical_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether exactly one of two booleans holds.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def matmul(x1: Operand, x2: Operand, /) -> Tensor:
    """The matrix product, of vectors and of stacks of matrices too.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def matrix_transpose(x: Operand, /) -> Tensor:
    """Each matrix, transposed.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def max(x: Operand, /, *, axis: Axes | None=None, keepdims: bool=False) -> Tensor:
    """The largest entry along one axis, several, or all.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        A tensor without those axes.
    """

def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    """The larger of each pair. Equal operands share the gradient evenly, and NaN spreads.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def mean(x: Operand, /, *, axis: Axes | None=None, keepdims: bool=False) -> Tensor:
    """The mean along one axis, several, or all.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        A tensor without those axes.
    """

def meshgrid(*arrays: Operand, indexing: Literal['xy', 'ij']='xy') -> tuple[Tensor, ...]:
    """The coordinates of each point of a grid.

    Args:
        *arrays: The coordinates along each axis.
        indexing: "xy" swaps the first two axes.

    Returns:
        A tuple of tensors of one shape.
    """

def min(x: Operand, /, *, axis: Axes | None=None, keepdims: bool=False) -> Tensor:
    """The smallest entry along one axis, several, or all.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        A tensor without those axes.
    """

def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    """The smaller of each pair. Equal operands share the gradient evenly, and NaN spreads.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def moveaxis(x: Operand, source: Axes, destination: Axes, /) -> Tensor:
    """Move axes, and keep the others in their order.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        source: The axis or axes to move.
        destination: Where each is to be.

    Returns:
        A tensor.
    """

def multiply(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 * x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def negative(x: Operand, /) -> Tensor:
    """``-x``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def nextafter(x1: Operand, x2: Operand, /) -> Tensor:
    """The float next to ``x1`` in the direction of ``x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def nonzero(x: Operand, /) -> tuple[Tensor, ...]:
    """The indices of the entries that are other than zero. It is refused inside ``jit``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tuple with a row of indices for each axis.
    """

def not_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 != x2``, entry by entry on every backend.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def ones(shape: Lengths, *, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """Ones, in the default float unless told otherwise.

    Args:
        shape: The length of each axis.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def ones_like(x: Operand, /, *, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """Ones with this shape, and this dtype unless told otherwise.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def pad(x: Operand, pad_width: Any, mode: Literal['constant', 'edge', 'reflect', 'wrap']='constant', *, constant_values: Any=0) -> Tensor:
    """Extend the axes at both ends, as ``numpy.pad``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        pad_width: How many to add: one int, ``(before, after)``, or that for each axis.
        mode: One of "constant", "edge", "reflect" and "wrap".
        constant_values: What "constant" adds, like ``pad_width``, or a tensor with no axes.

    Returns:
        A tensor.
    """

def permute_dims(x: Operand, /, axes: Axes | None) -> Tensor:
    """Put the axes in another order. None reverses them.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axes: For each axis of the result, the axis that it comes from.

    Returns:
        A tensor.
    """

def positive(x: Operand, /) -> Tensor:
    """``+x``: a copy.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 ** x2``. For whole exponents, every derivative at zero is exact.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def prod(x: Operand, /, *, axis: Axes | None=None, dtype: Dtype=None, keepdims: bool=False) -> Tensor:
    """The product along one axis, several, or all.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        dtype: The dtype to compute in. By default, integers widen to the default integer.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        A tensor without those axes.
    """

def real(x: Operand, /) -> Tensor:
    """The real part.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def reciprocal(x: Operand, /) -> Tensor:
    """``1 / x``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def remainder(x1: Operand, x2: Operand, /) -> Tensor:
    """What ``floor_divide`` leaves. It has the sign of ``x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def repeat(x: Operand, repeats: Operand, /, *, axis: SupportsIndex | None=None) -> Tensor:
    """Repeat each entry. With no axis, as one flat row.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        repeats: How often: one count, or one for each entry. Inside ``jit``, ints only.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def reshape(x: Operand, /, shape: Lengths, *, copy: bool | None=None) -> Tensor:
    """The same entries in another shape. One length may be -1.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        shape: The length of each axis.
        copy: True for a new tensor.

    Returns:
        A tensor.
    """

def result_type(*arrays_and_dtypes: Operand) -> Dtype:
    """The dtype that an operation on these would give.

    Args:
        *arrays_and_dtypes: Operands and dtypes.

    Returns:
        A dtype of the framework.
    """

def roll(x: Operand, /, shift: Axes, *, axis: Axes | None=None) -> Tensor:
    """Shift the entries cyclically. With no axis, shift them as one flat row.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        shift: By how many places, in all or for each axis.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def round(x: Operand, /) -> Tensor:
    """Rounded to the nearest whole number, and a half to the even one.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def scatter(x: Operand, indices: Operand, updates: Operand, axis: SupportsIndex=0) -> Tensor:
    """A copy of ``x`` with ``updates`` at the indices. Of a repeated index, the last one counts.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        indices: Integers. A negative one counts from the end.
        updates: The new entries. They broadcast to the shape that ``take`` would give.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def scatter_add(x: Operand, indices: Operand, updates: Operand, axis: SupportsIndex=0) -> Tensor:
    """A copy of ``x`` with ``updates`` added at the indices. Repeated indices add up.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        indices: Integers. A negative one counts from the end.
        updates: The new entries. They broadcast to the shape that ``take`` would give.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def searchsorted(x1: Operand, x2: Operand, /, *, side: Literal['left', 'right']='left', sorter: Operand=None) -> Tensor:
    """Where each value would go in a sorted row.

    Args:
        x1: One row in ascending order.
        x2: The values to place.
        side: On which side of equal entries a value goes.
        sorter: The indices that sort ``x1``, if it is not in order.

    Returns:
        Integers, shaped like ``x2``.
    """

def segment_sum(x: Operand, ids: Operand, count: int) -> Tensor:
    """For each segment, the sum of the rows that belong to it.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        ids: For each row of ``x``, its segment, from 0 below ``count``. In any order.
        count: The number of segments.

    Returns:
        A tensor with ``count`` rows.
    """

def sign(x: Operand, /) -> Tensor:
    """-1, 0 or 1. For a complex number, ``x / abs(x)``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def signbit(x: Operand, /) -> Tensor:
    """Whether the sign bit is set, as it is for ``-0.0``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def sin(x: Operand, /) -> Tensor:
    """The sine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def sinh(x: Operand, /) -> Tensor:
    """The hyperbolic sine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def sort(x: Operand, /, *, axis: SupportsIndex=-1, descending: bool=False, stable: bool=True) -> Tensor:
    """The entries along an axis, in order.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        descending: Whether the largest comes first.
        stable: It has no effect: equal entries always keep their order.

    Returns:
        A tensor.
    """

def sqrt(x: Operand, /) -> Tensor:
    """The square root.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def square(x: Operand, /) -> Tensor:
    """``x * x``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def squeeze(x: Operand, /, axis: Axes | None) -> Tensor:
    """Remove axes of length one: the given ones, or with None all.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def stack(arrays: Iterable[Operand], /, *, axis: SupportsIndex=0) -> Tensor:
    """Join tensors of one shape along a new axis.

    Args:
        arrays: Tensors, arrays or numbers.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def std(x: Operand, /, *, axis: Axes | None=None, correction: float=0.0, keepdims: bool=False) -> Tensor:
    """The standard deviation. Where all entries are equal, its gradient is zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        correction: What to take from the count in the divisor: 1 for a sample.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        A tensor without those axes.
    """

def subtract(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 - x2``.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def sum(x: Operand, /, *, axis: Axes | None=None, dtype: Dtype=None, keepdims: bool=False) -> Tensor:
    """The sum along one axis, several, or all.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        dtype: The dtype to compute in. By default, integers widen to the default integer.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        A tensor without those axes.
    """

def take(x: Operand, indices: Operand, /, *, axis: SupportsIndex | None=None) -> Tensor:
    """The entries at the indices along an axis. With no axis, of all entries as one flat row.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        indices: Integers. A negative one counts from the end.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor with the axes of ``indices`` in place of that axis.
    """

def take_along_axis(x: Operand, indices: Operand, /, *, axis: SupportsIndex=-1) -> Tensor:
    """For each line along an axis, the entries at that line's own indices.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        indices: Integers, with as many axes as ``x``. The other axes broadcast.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def tan(x: Operand, /) -> Tensor:
    """The tangent.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def tanh(x: Operand, /) -> Tensor:
    """The hyperbolic tangent.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def tensordot(x1: Operand, x2: Operand, /, *, axes: Any=2) -> Tensor:
    """The sum of products over pairs of axes.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.
        axes: How many of the last axes of ``x1`` meet the first of ``x2``, or two lists.

    Returns:
        A tensor.
    """

def tile(x: Operand, repetitions: Sequence[int], /) -> Tensor:
    """Repeat the whole tensor along each axis.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        repetitions: How often, for each axis.

    Returns:
        A tensor.
    """

def top_k(x: Operand, k: int, axis: SupportsIndex=-1) -> TopK:
    """The ``k`` largest entries along an axis, largest first. Equal ones keep their order.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        k: How many entries.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        The named tuple ``(values, indices)``.
    """

def tril(x: Operand, /, *, k: int=0) -> Tensor:
    """Each matrix, with zeros above diagonal ``k``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        k: The diagonal, counted upward from the main one.

    Returns:
        A tensor.
    """

def triu(x: Operand, /, *, k: int=0) -> Tensor:
    """Each matrix, with zeros below diagonal ``k``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        k: The diagonal, counted upward from the main one.

    Returns:
        A tensor.
    """

def trunc(x: Operand, /) -> Tensor:
    """Rounded toward zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def unique_all(x: Operand, /) -> UniqueAll:
    """The distinct entries in order, with all about them. It is refused inside ``jit``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        The named tuple ``(values, indices, inverse_indices, counts)``.
    """

def unique_counts(x: Operand, /) -> UniqueCounts:
    """The distinct entries in order, and how often each occurs. It is refused inside ``jit``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        The named tuple ``(values, counts)``.
    """

def unique_inverse(x: Operand, /) -> UniqueInverse:
    """The distinct entries in order, and which each entry is. It is refused inside ``jit``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        The named tuple ``(values, inverse_indices)``.
    """

def unique_values(x: Operand, /) -> Tensor:
    """The distinct entries in order. It is refused inside ``jit``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def unstack(x: Operand, /, *, axis: SupportsIndex=0) -> tuple[Tensor, ...]:
    """The slices along an axis.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tuple of tensors without that axis.
    """

def var(x: Operand, /, *, axis: Axes | None=None, correction: float=0.0, keepdims: bool=False) -> Tensor:
    """The variance along one axis, several, or all.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        correction: What to take from the count in the divisor: 1 for a sample.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        A tensor without those axes.
    """

def vecdot(x1: Operand, x2: Operand, /, *, axis: SupportsIndex=-1) -> Tensor:
    """The dot product along an axis. The first operand is conjugated.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor:
    """``x1`` where the condition holds, else ``x2``.

    Args:
        condition: Booleans, or numbers that count as true unless they are zero.
        x1: The entries to take where it holds.
        x2: The entries to take elsewhere.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def zeros(shape: Lengths, *, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """Zeros, in the default float unless told otherwise.

    Args:
        shape: The length of each axis.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def zeros_like(x: Operand, /, *, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """Zeros with this shape, and this dtype unless told otherwise.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """
