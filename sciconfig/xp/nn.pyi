# Written by scripts/generate from the op table.
from typing import Literal
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import Operand
from sciconfig._ops.shapes import Axes
from sciconfig._ops.windows import Padding

__all__ = [
    "average_pool",
    "conv",
    "conv_transpose",
    "elu",
    "gelu",
    "max_pool",
    "relu",
    "resize",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
]

def average_pool(x: Operand, pool_size: Axes, strides: Axes | None=None, padding: Padding='valid') -> Tensor:
    """The mean in each window. Padding does not count, unless it is circular.

    Args:
        x: The signals, as ``(batch, *space, channels)``.
        pool_size: The length of the window: an int, or one for each axis of space.
        strides: The step of the window, given like ``pool_size``. By default it is that.
        padding: "valid", "same", "circular" or an int, or for each axis a name or a pair.

    Returns:
        A tensor of shape ``(batch, *space, channels)``.
    """

def conv(x: Operand, kernel: Operand, strides: Axes=1, padding: Padding='valid', dilation_rate: Axes=1, groups: int=1) -> Tensor:
    """The convolution of neural networks, a cross-correlation, in one to three dimensions.

    Args:
        x: The signals, as ``(batch, *space, channels)``.
        kernel: The weights, as ``(*window, in / groups, out)``. They are not mirrored.
        strides: The step of the window: an int, or one for each axis of space.
        padding: "valid", "same", "circular" or an int, or for each axis a name or a pair.
        dilation_rate: The distance between the kernel's entries, given like ``strides``.
        groups: Into how many equal runs the channels fall. Each is convolved on its own.

    Returns:
        A tensor of shape ``(batch, *space, out)``.
    """

def conv_transpose(x: Operand, kernel: Operand, strides: Axes=1, padding: Padding='valid', output_padding: Axes | None=None, dilation_rate: Axes=1) -> Tensor:
    """The adjoint of ``conv`` with the same kernel and options. Its strides enlarge space.

    Args:
        x: The signals, as ``(batch, *space, channels)``.
        kernel: The weights, as ``(*window, out, in)``.
        strides: The factor by which space grows: an int, or one for each axis.
        padding: "valid", "same", "circular" or an int, or for each axis a name or a pair.
        output_padding: Entries to add at the end of each axis, fewer than its stride.
        dilation_rate: The distance between the kernel's entries, given like ``strides``.

    Returns:
        A tensor of shape ``(batch, *space, out)``.
    """

def elu(x: Operand, /) -> Tensor:
    """``x`` where it is positive, else ``exp(x) - 1``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def gelu(x: Operand, /) -> Tensor:
    """``x`` times the normal distribution function: the exact form.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def max_pool(x: Operand, pool_size: Axes, strides: Axes | None=None, padding: Padding='valid') -> Tensor:
    """The largest entry in each window. Of equal ones, the first gets the gradient.

    Args:
        x: The signals, as ``(batch, *space, channels)``.
        pool_size: The length of the window: an int, or one for each axis of space.
        strides: The step of the window, given like ``pool_size``. By default it is that.
        padding: "valid", "same", "circular" or an int, or for each axis a name or a pair.

    Returns:
        A tensor of shape ``(batch, *space, channels)``.
    """

def relu(x: Operand, /) -> Tensor:
    """``x`` where it is positive, else zero. The derivative at zero is zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def resize(x: Operand, size: Axes, method: Literal['linear', 'nearest']='linear') -> Tensor:
    """Interpolate to another grid, with half-pixel centres and no antialiasing.

    Args:
        x: The signals, as ``(batch, *space, channels)``.
        size: The new lengths: an int, or one for each axis of space.
        method: "linear", or "nearest", which keeps any dtype.

    Returns:
        A tensor of shape ``(batch, *size, channels)``.
    """

def selu(x: Operand, /) -> Tensor:
    """The scaled exponential linear unit.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def sigmoid(x: Operand, /) -> Tensor:
    """``1 / (1 + exp(-x))``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def silu(x: Operand, /) -> Tensor:
    """``x * sigmoid(x)``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def softmax(x: Operand, /, axis: Axes | None=-1) -> Tensor:
    """``exp(x)`` over its sum along one axis, several, or all. It does not overflow.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor of the same shape.
    """

def softplus(x: Operand, /) -> Tensor:
    """``log(1 + exp(x))``, without overflow.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """
