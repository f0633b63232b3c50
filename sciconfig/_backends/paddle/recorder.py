"""Records a function from the calls that it makes to Paddle's ops."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import paddle

from sciconfig._backends.contract.recording import Node, Reader, Recording
from sciconfig._backends.paddle import transforms
from sciconfig._backends.paddle._compat import c_ops, grad_node
from sciconfig._backends.paddle.patches import op_hooks

NEEDS_TRACKED_POINTS = True
FORMS = {
    "add": "add __add__ __radd__",
    "subtract": "subtract __sub__",
    "reflected subtract": "__rsub__",
    "multiply": "multiply __mul__ __rmul__",
    "divide": "divide __truediv__",
    "reflected divide": "__rtruediv__",
    "power": "pow __pow__",
    "elementwise": """
        scale square reciprocal gelu acos acosh asin asinh atan atanh tan log1p log2 log10 rsqrt
        digamma polygamma logsigmoid mish softsign elu selu celu relu leaky_relu maximum minimum
        clip __rpow__
    """,
    "softplus": "softplus",
    "matmul": "matmul __matmul__",
    "bilinear": "bmm __rmatmul__",
    "layer": "linear",
    "index": "__getitem__",
    "where": "where",
    "softmax": "softmax",
    "same": "assign clone",
    "rearranged": """
        flatten expand tile slice strided_slice split split_with_num unbind unstack gather
        index_select sum mean cast real imag
    """,
    "joined": "concat stack",
}
_DATA = frozenset(
    getattr(paddle, name)
    for name in "float16 bfloat16 float32 float64 complex64 complex128".split()
)


class _Graph:
    def step(self, x: Any) -> Any:
        return grad_node(x) if isinstance(x, paddle.Tensor) and not x.stop_gradient else None

    def earlier(self, step: Any) -> Iterable[Any]:
        return [each for each in step.next_functions if each is not None]

    def identity(self, step: Any) -> Hashable:
        return int(step.node_ptr())

    def version(self, x: Any) -> Any:
        return x.inplace_version if isinstance(x, paddle.Tensor) else None

    def is_data(self, x: Any) -> bool:
        return isinstance(x, paddle.Tensor) and x.dtype in _DATA


def times_complement(y: Any, g: Any) -> Any:
    return c_ops().tanh_grad(y, g)


def unstack(x: Any) -> Any:
    return paddle.unbind(x)


def _pullback(x: Any, ends: Sequence[Node]) -> Any:
    ys = [end.value for end in ends]
    return (lambda given: transforms.tape.grad(ys, [x], given, True, False)[0]), ys


def record(f: Callable[[Any], Any], x: Any, reader: Reader) -> Recording:
    tracer, hooks = reader.eager_tracer(x, _Graph()), op_hooks.gradient_hooks()
    with op_hooks.traced_by(tracer, reader):
        y = f(x)
    pullback = functools.partial(_pullback, x)
    # A hook may change the gradient, and only a backward pass through the tensor calls it.
    is_hooked = op_hooks.gradient_hooks() > hooks
    output = Node("unknown", "register_hook", y) if is_hooked else tracer.finish(y)
    return Recording(output, pullback=pullback, history=lambda: tracer.history(y))
