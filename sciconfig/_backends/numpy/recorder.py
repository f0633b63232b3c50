"""Records a function as a trace of autograd's, whose boxes no op can pass unseen."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.builtins import container_take
from autograd.core import VJPNode
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.tracer import Node as Step
from autograd.tracer import getval, new_box, notrace_primitives

from sciconfig._backends.contract.recording import Node, Reader, Recording, value_of
from sciconfig._backends.numpy import _compat, rules, transforms

FORMS = {
    **{name: name for name in ("add", "subtract", "negative", "multiply", "power", "where")},
    "divide": "divide true_divide",
    "elementwise": """
        reciprocal arccos arccosh arcsin arcsinh arctan arctan2 arctanh tan exp2 log1p log2 log10
        logaddexp hypot sinc clip
    """,
    "matmul": "matmul",
    "bilinear": "dot tensordot einsum outer inner",
    "rearranged": f"""
        reshape ravel transpose swapaxes moveaxis expand_dims squeeze roll tile repeat cumsum sum
        mean atleast_1d atleast_2d broadcast_to real imag conj conjugate {_compat.CONVERSIONS}
    """,
    "selection": "max min amax amin",
    "joined": "concatenate_args",
    "index": "__getitem__",
}


@functools.lru_cache(maxsize=1)
def _names(reader: Reader) -> dict[Any, str]:
    """By the function itself: a user's primitive may have any name."""
    spaces = (anp.fft, anp.linalg, anp.numpy_wrapper)
    found = {getattr(space, name, None): name for name in reader.ops for space in spaces}
    return {**found, ArrayBox.__getitem__: "__getitem__"}


def _is_data(x: Any) -> bool:
    return isinstance(x, (np.ndarray, np.generic, ArrayBox)) and x.dtype.kind in "fc"


def _frozen(x: Any) -> Any:
    """The rules run later, and by then the function may have written to a work array."""
    if type(x) in (list, tuple):
        return type(x)(map(_frozen, x))
    return x.copy() if isinstance(x, np.ndarray) else x


def _node(reader: Reader, fun: Any, args: Any, kwargs: Any, value: Any) -> Any:
    if fun is rules.ruled:
        # Several results come as one tuple, from which each is then taken.
        several = isinstance(value, tuple) or hasattr(value, "index")
        node = functools.partial(reader.ruled, args[0], args[1:])
        return node if several else node(0, value)
    if fun is container_take and callable(args[0]):
        return args[0](args[1], value)
    name = _names(reader).get(fun)
    if name == "dot" and all(np.ndim(value_of(x)) == 2 for x in args):
        name = "matmul"
    elif name == "concatenate_args":
        fun, args = functools.partial(_joining, fun, args[0]), [args[1:]]
    # A sum can be given a value to start from.
    if name is None or "initial" in kwargs or (name == "sum" and len(args) > 2):
        return Node("unknown", fun.__name__, value)
    return reader.call(name, fun, args, kwargs, value, _is_data)


def _joining(concatenate: Any, axis: int, parts: Any) -> Any:
    return concatenate(axis, *parts)


def _result(position: int, *args: Any) -> Any:
    return rules.ruled(*args)[position]


def _pullback(x: Any, ends: Sequence[Node]) -> Any:
    """The record has no reverse pass, so its calls are made again in one."""

    def again(xs: list[Any]) -> Any:
        held: dict[Node, Any] = {}
        pending = list(ends)
        while pending:
            node = pending[-1]
            function, args, kwargs = node.call or (lambda: xs[0], (), {})
            unmet = [each for each in args if type(each) is Node and each not in held]
            pending += unmet
            if not unmet and pending.pop() not in held:
                given = [held[each] if type(each) is Node else getval(each) for each in args]
                held[node] = function(*given, **kwargs)
        return [held[end] for end in ends], []

    ys, _, vjp_fn = transforms.vjp(again, [getval(x)])
    return (lambda cotangents: vjp_fn(cotangents)[0]), ys


class _Seen(Step):  # type: ignore[misc]
    __slots__ = ("node", "reader")

    def __init__(self, value: Any, fun: Any, args: Any, kwargs: Any, argnums: Any, parents: Any):
        nodes = {i: parent.node for i, parent in zip(argnums, parents)}
        args = [nodes[i] if i in nodes else _frozen(x) for i, x in enumerate(args)]
        self.reader: Reader = parents[0].reader
        kwargs = {key: _frozen(x) for key, x in kwargs.items()}
        self.node = _node(self.reader, fun, args, kwargs, value)
        if fun is container_take and callable(args[0]):
            rule, xs = args[0].args
            self.node.call = functools.partial(_result, args[1]), [rule, *xs], {}
        elif type(self.node) is Node:
            self.node.call = fun, args, kwargs

    def initialize_root(self, node: Node, reader: Reader) -> None:
        self.node, self.reader = node, reader


notrace_primitives[_Seen] = notrace_primitives[VJPNode]


def record(f: Callable[[Any], Any], x: Any, reader: Reader) -> Recording:
    level, root = transforms.new_level(), _Seen.new_root(Node("input", "input", x), reader)
    y, seen = _compat.unbox(f(new_box(x, level, root)), level)
    return Recording(seen.node if seen else y, pullback=functools.partial(_pullback, x))
