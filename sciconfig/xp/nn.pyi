# Written by scripts/generate from the op table.
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import Operand
from sciconfig._ops.shapes import Axes

__all__ = [
    "elu",
    "gelu",
    "relu",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
]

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

def relu(x: Operand, /) -> Tensor:
    """``x`` where it is positive, else zero. The derivative at zero is zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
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
