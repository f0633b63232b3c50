# Written by scripts/generate from the op table.
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import Operand
from sciconfig._ops.shapes import Axes

__all__ = [
    "betaln",
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "expit",
    "gamma",
    "gammaln",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "j0",
    "j1",
    "log_expit",
    "log_ndtr",
    "log_softmax",
    "logit",
    "logsumexp",
    "ndtr",
    "ndtri",
    "sinc",
    "softmax",
    "xlogy",
    "y0",
    "y1",
]

def betaln(x1: Operand, x2: Operand, /) -> Tensor:
    """The logarithm of the beta function's magnitude, exact for large operands too.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def digamma(x: Operand, /) -> Tensor:
    """The derivative of ``gammaln``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def erf(x: Operand, /) -> Tensor:
    """The error function.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def erfc(x: Operand, /) -> Tensor:
    """``1 - erf(x)``, exact in the right tail.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def erfinv(x: Operand, /) -> Tensor:
    """The inverse of ``erf``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def expit(x: Operand, /) -> Tensor:
    """``1 / (1 + exp(-x))``. Unlike that of ``nn.sigmoid``, its derivative is exact in both tails.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def gamma(x: Operand, /) -> Tensor:
    """The gamma function.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def gammaln(x: Operand, /) -> Tensor:
    """The logarithm of the gamma function's magnitude.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def i0(x: Operand, /) -> Tensor:
    """The modified Bessel function of the first kind, of order 0.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def i0e(x: Operand, /) -> Tensor:
    """``i0(x) * exp(-abs(x))``, which does not overflow.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def i1(x: Operand, /) -> Tensor:
    """The modified Bessel function of the first kind, of order 1.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def i1e(x: Operand, /) -> Tensor:
    """``i1(x) * exp(-abs(x))``, which does not overflow.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def j0(x: Operand, /) -> Tensor:
    """The Bessel function of the first kind, of order 0.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def j1(x: Operand, /) -> Tensor:
    """The Bessel function of the first kind, of order 1.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def log_expit(x: Operand, /) -> Tensor:
    """``log(expit(x))``, exact in both tails.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def log_ndtr(x: Operand, /) -> Tensor:
    """``log(ndtr(x))``, exact in both tails.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def log_softmax(x: Operand, axis: Axes | None=None) -> Tensor:
    """``log(softmax(x))``, exact for the smallest and the largest shares.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor of the same shape.
    """

def logit(x: Operand, /) -> Tensor:
    """``log(x / (1 - x))``, the inverse of ``expit``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def logsumexp(a: Operand, axis: Axes | None=None, b: Operand=None, keepdims: bool=False, return_sign: bool=False) -> Tensor:
    """``log(sum(b * exp(a)))`` along one axis, several, or all. It does not overflow.

    Args:
        a: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.
        b: A weight for each exponential, which broadcasts with ``a``.
        keepdims: Whether each reduced axis stays, with length one.
        return_sign: Whether to give the sum's sign too. Otherwise a negative sum gives NaN.

    Returns:
        A tensor, or with ``return_sign`` the logarithm of the magnitude and the sign.
    """

def ndtr(x: Operand, /) -> Tensor:
    """The distribution function of the standard normal distribution.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def ndtri(x: Operand, /) -> Tensor:
    """The inverse of ``ndtr``: the quantiles of the standard normal distribution.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def sinc(x: Operand, /) -> Tensor:
    """``sin(pi * x) / (pi * x)``, and one at zero.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def softmax(x: Operand, axis: Axes | None=None) -> Tensor:
    """As ``nn.softmax``, but by default over all axes.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axis: The axis or axes to act on. A negative one counts from the end.

    Returns:
        A tensor of the same shape.
    """

def xlogy(x1: Operand, x2: Operand, /) -> Tensor:
    """``x1 * log(x2)``, and zero where ``x1`` is zero.

    Args:
        x1: A tensor, a variable, an array, a number or nested lists.
        x2: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the operands' broadcast shape.
    """

def y0(x: Operand, /) -> Tensor:
    """The Bessel function of the second kind, of order 0.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """

def y1(x: Operand, /) -> Tensor:
    """The Bessel function of the second kind, of order 1.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.

    Returns:
        A tensor of the same shape.
    """
