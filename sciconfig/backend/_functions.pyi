# Written by scripts/generate from the op table.
from collections.abc import Iterable
from typing import Any, SupportsIndex
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import Dtype, Operand
from sciconfig._ops.shapes import Axes, Lengths
import numpy as np

__all__ = [
    "Variable",
    "abs",
    "as_real",
    "as_tensor",
    "atan2",
    "broadcast_to",
    "cast",
    "clip",
    "concat",
    "cos",
    "cosh",
    "cumsum",
    "elu",
    "erf",
    "exp",
    "expand_dims",
    "eye",
    "from_numpy",
    "gelu",
    "is_gpu_available",
    "is_sparse",
    "is_tensor",
    "l1_l2_regularization",
    "l1_regularization",
    "l2_regularization",
    "lgamma",
    "log",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "ndim",
    "norm",
    "ones",
    "ones_like",
    "pow",
    "prod",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "relu",
    "reshape",
    "reverse",
    "roll",
    "selu",
    "shape",
    "sigmoid",
    "silu",
    "sin",
    "sinh",
    "size",
    "softplus",
    "solve",
    "sparse_dense_matmul",
    "sparse_tensor",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "stop_gradient",
    "sum",
    "tanh",
    "to_numpy",
    "transpose",
    "where",
    "zeros",
    "zeros_like",
]

def Variable(initial_value: Operand, dtype: Dtype=None) -> Tensor:
    """A trainable copy of the value. Integers take the default float.

    Args:
        initial_value: The value to start from.
        dtype: A float type. By default, that of the value.

    Returns:
        What the framework trains. It works as an operand.
    """

def abs(x: Operand) -> Tensor:
    """``xp.abs``. The magnitude. The derivative at zero is zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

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

def as_tensor(data: Operand, dtype: Dtype=None) -> Tensor:
    """``xp.asarray``. It copies an array, and a real dtype takes the real part of complex data.

    Args:
        data: A tensor, a variable, an array, a number or nested lists.
        dtype: A dtype of the framework or of NumPy, or the name of one.

    Returns:
        A tensor.
    """

def atan2(y: Operand, x: Operand) -> Tensor:
    """``xp.atan2``. The angle of the point ``(x, y)``.

    Args:
        y: A tensor, a variable, an array, a number or nested lists.
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def broadcast_to(tensor: Operand, shape: Lengths) -> Tensor:
    """``xp.broadcast_to``. Repeat the entries to fill ``shape``.

    Args:
        tensor: A tensor, a variable, an array, a number or nested lists.
        shape: The length of each axis.

    Returns:
        A tensor.
    """

def cast(x: Operand, dtype: Dtype) -> Tensor:
    """``xp.astype``. It makes no copy, and a real dtype takes the real part of complex data.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        dtype: A dtype of the framework or of NumPy, or the name of one.

    Returns:
        A tensor.
    """

def clip(x: Operand, min: Operand | None=None, max: Operand | None=None) -> Tensor:
    """``xp.clip``. ``x`` held between two bounds, in its own dtype. The derivative at a bound is one.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        min: The lower bound, or None.
        max: The upper bound, or None.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def concat(values: Iterable[Operand], axis: SupportsIndex=0) -> Tensor:
    """``xp.concat``. Join tensors along an axis that they have. With no axis, join them as flat rows.

    Args:
        values: Tensors, arrays or numbers.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def cos(x: Operand) -> Tensor:
    """``xp.cos``. The cosine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def cosh(x: Operand) -> Tensor:
    """``xp.cosh``. The hyperbolic cosine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def cumsum(input_tensor: Operand, dim: SupportsIndex | None=None, *, axis: SupportsIndex | None=None) -> Tensor:
    """``xp.cumulative_sum``. With no axis, it runs along all entries as one flat row.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.
        dim: The axis or axes to act on. A negative one counts from the end.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def elu(x: Operand) -> Tensor:
    """``xp.nn.elu``. ``x`` where it is positive, else ``exp(x) - 1``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def erf(x: Operand) -> Tensor:
    """The error function.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def exp(x: Operand) -> Tensor:
    """``xp.exp``. The exponential.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def expand_dims(tensor: Operand, axis: Axes) -> Tensor:
    """``xp.expand_dims``. Insert an axis of length one, or several.

    Args:
        tensor: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def eye(N: int, M: int | None=None, k: int=0, dtype: Dtype=None) -> Tensor:
    """``xp.eye``. A matrix with ones on diagonal ``k``.

    Args:
        N: The number of rows.
        M: The number of columns, by default ``N``.
        k: The diagonal, counted upward from the main one.
        dtype: A dtype of the framework or of NumPy, or the name of one.

    Returns:
        A tensor.
    """

def from_numpy(np_array: Operand) -> Tensor:
    """``xp.asarray``. The tensor has the array's dtype, and may share its memory.

    Args:
        np_array: A numeric NumPy array.

    Returns:
        A tensor.
    """

def gelu(x: Operand) -> Tensor:
    """``xp.nn.gelu``. ``x`` times the normal distribution function: the exact form.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def is_gpu_available() -> bool:
    """Whether the framework sees a GPU. Asking may start its devices.

    Returns:
        True or False.
    """

def is_sparse(obj: object) -> bool:
    """Whether ``obj`` is a sparse tensor of this backend.

    Args:
        obj: Anything.

    Returns:
        True or False.
    """

def is_tensor(obj: object) -> bool:
    """Whether ``obj`` is a tensor or a variable of this backend.

    Args:
        obj: Anything.

    Returns:
        True or False.
    """

def l1_l2_regularization(l1: float, l2: float) -> Any:
    """The sum of the two penalties.

    Args:
        l1: The factor of the magnitudes, from 0 up.
        l2: The factor of the squares, from 0 up.

    Returns:
        A function from weights to a tensor with no axes.
    """

def l1_regularization(l1: float) -> Any:
    """A function of a tensor, or a tree of them, that gives ``l1 * sum(abs(w))``.

    Args:
        l1: The factor of the magnitudes, from 0 up.

    Returns:
        A function from weights to a tensor with no axes.
    """

def l2_regularization(l2: float) -> Any:
    """A function of a tensor, or a tree of them, that gives ``l2 * sum(w ** 2)``.

    Args:
        l2: The factor of the squares, from 0 up.

    Returns:
        A function from weights to a tensor with no axes.
    """

def lgamma(x: Operand) -> Tensor:
    """The logarithm of the gamma function's magnitude.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def log(x: Operand) -> Tensor:
    """``xp.log``. The natural logarithm.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def matmul(x: Operand, y: Operand) -> Tensor:
    """``xp.matmul``. The matrix product, of vectors and of stacks of matrices too.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        y: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def max(input_tensor: Operand, dim: Axes | None=None, keepdims: bool=False, *, axis: Axes | None=None) -> Tensor:
    """``xp.max``. ``dim`` is the same as ``axis``.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.
        dim: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor without those axes.
    """

def maximum(x: Operand, y: Operand) -> Tensor:
    """``xp.maximum``. The larger of each pair. Equal operands share the gradient evenly, and NaN spreads.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        y: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def mean(input_tensor: Operand, dim: Axes | None=None, keepdims: bool=False, *, axis: Axes | None=None) -> Tensor:
    """``xp.mean``. ``dim`` is the same as ``axis``.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.
        dim: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor without those axes.
    """

def min(input_tensor: Operand, dim: Axes | None=None, keepdims: bool=False, *, axis: Axes | None=None) -> Tensor:
    """``xp.min``. ``dim`` is the same as ``axis``.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.
        dim: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor without those axes.
    """

def minimum(x: Operand, y: Operand) -> Tensor:
    """``xp.minimum``. The smaller of each pair. Equal operands share the gradient evenly, and NaN spreads.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        y: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def ndim(input_tensor: Operand) -> int:
    """The number of axes.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.

    Returns:
        An int.
    """

def norm(tensor: Operand, ord: float | str | None=None, axis: Axes | None=None, keepdims: bool=False) -> Tensor:
    """``xp.linalg.vector_norm``. With two axes it is ``matrix_norm``, as in ``numpy.linalg.norm``.

    Args:
        tensor: A tensor, a variable, an array, a number or nested lists.
        ord: A number or an infinity; for matrices also "fro" or "nuc".
        axis: One axis for a vector norm, two for a matrix norm.
        keepdims: Whether each reduced axis stays, with length one.

    Returns:
        A tensor.
    """

def ones(shape: Lengths, dtype: Dtype=None) -> Tensor:
    """``xp.ones``. Ones, in the default float unless told otherwise.

    Args:
        shape: The length of each axis.
        dtype: A dtype of the framework or of NumPy, or the name of one.

    Returns:
        A tensor.
    """

def ones_like(input_tensor: Operand) -> Tensor:
    """``xp.ones_like``. Ones with this shape and dtype.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def pow(x: Operand, y: Operand) -> Tensor:
    """``xp.pow``. ``x1 ** x2``. For whole exponents, every derivative at zero is exact.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        y: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def prod(input_tensor: Operand, dim: Axes | None=None, keepdims: bool=False, *, axis: Axes | None=None) -> Tensor:
    """``xp.prod``. ``dim`` is the same as ``axis``.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.
        dim: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor without those axes.
    """

def reduce_max(input_tensor: Operand) -> Tensor:
    """``xp.max``. It reduces all axes.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor without those axes.
    """

def reduce_mean(input_tensor: Operand) -> Tensor:
    """``xp.mean``. It reduces all axes.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor without those axes.
    """

def reduce_min(input_tensor: Operand) -> Tensor:
    """``xp.min``. It reduces all axes.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor without those axes.
    """

def reduce_prod(input_tensor: Operand) -> Tensor:
    """``xp.prod``. It reduces all axes.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor without those axes.
    """

def reduce_sum(input_tensor: Operand) -> Tensor:
    """``xp.sum``. It reduces all axes.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor without those axes.
    """

def relu(x: Operand) -> Tensor:
    """``xp.nn.relu``. ``x`` where it is positive, else zero. The derivative at zero is zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def reshape(tensor: Operand, shape: Lengths) -> Tensor:
    """``xp.reshape``. The same entries in another shape. One length may be -1.

    Args:
        tensor: A tensor, a variable, an array, a number or nested lists.
        shape: The length of each axis.

    Returns:
        A tensor.
    """

def reverse(tensor: Operand, axis: Axes | None=None) -> Tensor:
    """``xp.flip``. Reverse the entries along one axis, several, or all.

    Args:
        tensor: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def roll(tensor: Operand, shift: Axes, axis: Axes | None=None) -> Tensor:
    """``xp.roll``. Shift the entries cyclically. With no axis, shift them as one flat row.

    Args:
        tensor: A tensor, a variable, an array, a number or nested lists.
        shift: By how many places, in all or for each axis.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def selu(x: Operand) -> Tensor:
    """``xp.nn.selu``. The scaled exponential linear unit.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def shape(input_tensor: Operand) -> list[Any]:
    """The length of each axis. One that a graph does not know yet is None.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A list of ints.
    """

def sigmoid(x: Operand) -> Tensor:
    """``xp.nn.sigmoid``. ``1 / (1 + exp(-x))``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def silu(x: Operand) -> Tensor:
    """``xp.nn.silu``. ``x * sigmoid(x)``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def sin(x: Operand) -> Tensor:
    """``xp.sin``. The sine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def sinh(x: Operand) -> Tensor:
    """``xp.sinh``. The hyperbolic sine.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def size(tensor: Operand) -> Any:
    """The number of entries, or None where a graph does not know it yet.

    Args:
        tensor: A tensor, a variable, an array, a number or nested lists.

    Returns:
        An int, or None.
    """

def softplus(x: Operand) -> Tensor:
    """``xp.nn.softplus``. ``log(1 + exp(x))``, without overflow.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def solve(a: Operand, b: Operand) -> Tensor:
    """``xp.linalg.solve``. ``x`` such that ``a @ x == b``. ``b`` is a vector only if it has one axis.

    Args:
        a: A tensor, a variable, an array, a number or nested lists.
        b: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """

def sparse_dense_matmul(x: Operand, y: Operand) -> Tensor:
    """A sparse matrix times a matrix or a vector. The result is dense.

    Args:
        x: A matrix from ``sparse_tensor``.
        y: A dense matrix or vector.

    Returns:
        A tensor.
    """

def sparse_tensor(indices: Operand, values: Operand, shape: Lengths) -> Any:
    """A sparse tensor with ``values[i]`` at ``indices[i]``. Repeated indices add up.

    Args:
        indices: A row of ints for each value.
        values: The entries that are not zero.
        shape: The length of each axis.

    Returns:
        The framework's sparse tensor, for ``sparse_dense_matmul`` and ``to_numpy``.
    """

def sqrt(x: Operand) -> Tensor:
    """``xp.sqrt``. The square root.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def square(x: Operand) -> Tensor:
    """``xp.square``. ``x * x``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def squeeze(tensor: Operand, axis: Axes | None=None) -> Tensor:
    """``xp.squeeze``. Remove axes of length one: the given ones, or with None all.

    Args:
        tensor: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

def stack(values: Iterable[Operand], axis: SupportsIndex=0) -> Tensor:
    """``xp.stack``. Join tensors of one shape along a new axis.

    Args:
        values: Tensors, arrays or numbers.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor.
    """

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

def sum(input_tensor: Operand, dim: Axes | None=None, keepdims: bool=False, *, axis: Axes | None=None) -> Tensor:
    """``xp.sum``. ``dim`` is the same as ``axis``.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.
        dim: The axis or axes to act on. A negative one counts from the end.
        keepdims: Whether each reduced axis stays, with length one.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor without those axes.
    """

def tanh(x: Operand) -> Tensor:
    """``xp.tanh``. The hyperbolic tangent.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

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

def transpose(tensor: Operand, axes: Axes | None=None) -> Tensor:
    """``xp.permute_dims``. By default, it reverses the order of the axes.

    Args:
        tensor: A tensor, a variable, an array, a number or nested lists.
        axes: For each axis of the result, the axis that it comes from.

    Returns:
        A tensor.
    """

def where(condition: Operand, x: Operand, y: Operand) -> Tensor:
    """``xp.where``. ``x`` where the condition holds, else ``y``.

    Args:
        condition: Booleans, or numbers that count as true unless they are zero.
        x: A tensor, a variable, an array, a number or nested lists.
        y: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def zeros(shape: Lengths, dtype: Dtype=None) -> Tensor:
    """``xp.zeros``. Zeros, in the default float unless told otherwise.

    Args:
        shape: The length of each axis.
        dtype: A dtype of the framework or of NumPy, or the name of one.

    Returns:
        A tensor.
    """

def zeros_like(input_tensor: Operand) -> Tensor:
    """``xp.zeros_like``. Zeros with this shape and dtype.

    Args:
        input_tensor: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor.
    """
