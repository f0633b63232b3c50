"""Records a function as a trace of autograd's, whose boxes no op can pass unseen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.core import VJPNode
from autograd.extend import defjvp_argnum, defvjp_argnums, primitive
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.tracer import Node as Step
from autograd.tracer import new_box, notrace_primitives

from sciconfig._backends.numpy import rules, transforms
from sciconfig._backends.recording import calls
from sciconfig._backends.recording.program import Node, Recording


def _concatenate(call: calls.Call) -> Node | None:
    axis, *parts = call.args
    return calls.joined(
        call._replace(function=lambda parts: call.function(axis, *parts), args=[parts])
    )


def _dot(call: calls.Call) -> Node | None:
    flat = all(np.ndim(x.value if isinstance(x, Node) else x) == 2 for x in call.args)
    return calls.matmul(call) if flat else calls.bilinear(call)


def _reduction(call: calls.Call) -> Node | None:
    # A sum can be given a value to start from.
    return calls.linear(call) if len(call.args) < 3 and "initial" not in call.kwargs else None


_BY_NAME = calls.table(
    {
        calls.arithmetic("add"): "add",
        calls.arithmetic("subtract"): "subtract",
        calls.arithmetic("negative"): "negative",
        calls.arithmetic("multiply"): "multiply",
        calls.arithmetic("divide"): "divide true_divide",
        calls.power: "power",
        calls.elementwise: """
            tanh sin cos sinh cosh exp sqrt square reciprocal log abs absolute fabs arccos arccosh
            arcsin arcsinh arctan arctan2 arctanh tan exp2 expm1 log1p log2 log10 logaddexp hypot
            sinc maximum minimum clip
        """,
        calls.matmul: "matmul",
        _dot: "dot",
        calls.bilinear: "tensordot einsum outer inner",
        calls.where: "where",
        calls.linear: """
            reshape ravel transpose swapaxes moveaxis expand_dims squeeze roll tile repeat cumsum
            atleast_1d atleast_2d broadcast_to _array_from_scalar_or_array _astype
        """,
        _reduction: "sum mean",
        _concatenate: "concatenate_args",
    }
)
_READERS: dict[Any, calls.Reader] = {
    **{getattr(anp.numpy_wrapper, name, None): reader for name, reader in _BY_NAME.items()},
    rules.ruled: calls.ruled,
    ArrayBox.__getitem__: calls.index,
}


def _is_data(x: Any) -> bool:
    return isinstance(x, (np.ndarray, np.generic, ArrayBox)) and x.dtype.kind == "f"


def _frozen(x: Any) -> Any:
    # The rules run later, and by then the function may have written to a work array.
    return x.copy() if isinstance(x, np.ndarray) else x


class _Seen(Step):  # type: ignore[misc]
    __slots__ = ("node",)

    def __init__(self, value: Any, fun: Any, args: Any, kwargs: Any, argnums: Any, parents: Any):
        nodes = {i: parent.node for i, parent in zip(argnums, parents)}
        args, kwargs = calls.substitute(
            _frozen, [nodes.get(i, x) for i, x in enumerate(args)], kwargs
        )
        name, reader = fun.__name__, _READERS.get(fun)
        name = args[0].name if fun is rules.ruled else name
        node = reader and reader(calls.Call(name, fun, args, kwargs, value, _is_data))
        self.node = node or Node("unknown", name, value)

    def initialize_root(self, node: Node) -> None:
        self.node = node


notrace_primitives[_Seen] = notrace_primitives[VJPNode]


def record(f: Callable[[Any], Any], x: Any) -> Recording:
    level = transforms.new_level()
    y, seen = transforms.unbox(
        f(new_box(x, level, _Seen.new_root(Node("input", "input", x)))), level
    )
    return Recording(seen.node if seen else y, f)


@primitive  # type: ignore[untyped-decorator]
def _sum_of_squares(*parts: Any) -> Any:
    total, work = np.square(parts[0]), np.empty_like(parts[0])
    for part in parts[1:]:
        total += np.square(part, work)
    return total


def _pull_squares(argnums: Any, result: Any, parts: Any, kwargs: Any) -> Any:
    def pull(g: Any) -> Any:
        twice = g + g
        return (twice * parts[i] for i in argnums)

    return pull


defvjp_argnums(_sum_of_squares, _pull_squares)
defjvp_argnum(_sum_of_squares, lambda i, g, result, parts, kwargs: (g + g) * parts[i])


def sum_of_squares(parts: Sequence[Any]) -> Any:
    """With half the passes over memory that ``square`` and ``+`` take, the gradient included."""
    return _sum_of_squares(*parts)
