"""Ops that act on each entry."""

from __future__ import annotations

from typing import Any, Protocol

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import guarded, inexact, native, promote, tensor, tensor_types

#: Whole exponents up to this are multiplied out.
_LONGEST_PRODUCT = 32


class UnaryOp(Protocol):
    def __call__(self, x: Any) -> Tensor: ...


def _unary(name: str, doc: str) -> UnaryOp:
    careful = guarded(name, inexact)
    quick = careful if name in native.integer_traps else getattr(native, name)

    def op(x: Any) -> Tensor:
        if type(x) in tensor_types:
            try:
                return quick(x)
            except Exception:
                pass  # It may be an integer tensor. Any other error comes again below.
        return careful(x)

    op.__name__ = op.__qualname__ = name
    op.__doc__ = doc
    return op


sin = _unary("sin", "The sine.")
cos = _unary("cos", "The cosine.")
sinh = _unary("sinh", "The hyperbolic sine.")
cosh = _unary("cosh", "The hyperbolic cosine.")
tanh = _unary("tanh", "The hyperbolic tangent.")
exp = _unary("exp", "The exponential.")
log = _unary("log", "The natural logarithm.")
sqrt = _unary("sqrt", "The square root.")
erf = _unary("erf", "The error function.")
lgamma = _unary("lgamma", "The logarithm of the gamma function's magnitude.")
sigmoid = _unary("sigmoid", "``1 / (1 + exp(-x))``.")
softplus = _unary("softplus", "``log(1 + exp(x))``, without overflow.")
silu = _unary("silu", "``x * sigmoid(x)``.")
gelu = _unary("gelu", "``x`` times the normal distribution function: the exact form.")
elu = _unary("elu", "``x`` where it is positive, else ``exp(x) - 1``.")
selu = _unary("selu", "The scaled exponential linear unit.")


def relu(x: Any) -> Tensor:
    """``x`` where it is positive, else zero. The slope at zero is zero."""
    return native.relu(x if type(x) in tensor_types else tensor(x))


def abs(x: Any) -> Tensor:
    """The magnitude. The slope at zero is zero."""
    return native.abs(x if type(x) in tensor_types else tensor(x))


def square(x: Any) -> Tensor:
    """``x * x``."""
    return native.square(x if type(x) in tensor_types else tensor(x))


def pow(x: Any, y: Any) -> Tensor:
    """``x`` to the power ``y``."""
    if type(y) in (int, float) and 0 <= y <= _LONGEST_PRODUCT and y == int(y):
        return native.integer_power(tensor(x) if type(y) is int else inexact(x), int(y))
    if type(y) is int and y < 0:
        x = inexact(x)
    return native.pow(*promote((x, y)))


def atan2(y: Any, x: Any) -> Tensor:
    """The angle of the point ``(x, y)``."""
    return native.atan2(*map(inexact, promote((y, x))))


def maximum(x: Any, y: Any) -> Tensor:
    """The larger of each pair. Equal operands share the gradient evenly."""
    if type(x) not in tensor_types or type(y) not in tensor_types or x.dtype != y.dtype:
        x, y = promote((x, y))
    return native.maximum(x, y)


def minimum(x: Any, y: Any) -> Tensor:
    """The smaller of each pair. Equal operands share the gradient evenly."""
    if type(x) not in tensor_types or type(y) not in tensor_types or x.dtype != y.dtype:
        x, y = promote((x, y))
    return native.minimum(x, y)


def where(condition: Any, x: Any, y: Any) -> Tensor:
    """``x`` where the condition holds, else ``y``."""
    return native.where(tensor(condition, "bool"), *promote((x, y)))


def clip(x: Any, min: Any = None, max: Any = None) -> Tensor:
    """``x`` held between two bounds, of which either may be None. The slope at a bound is one."""
    x, *bounds = promote([x, *(bound for bound in (min, max) if bound is not None)])
    if min is not None:
        x = native.where(x < bounds[0], bounds[0], x)
    if max is not None:
        x = native.where(x > bounds[-1], bounds[-1], x)
    return x
