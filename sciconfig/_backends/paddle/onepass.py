"""Records a function by standing in for Paddle's ops while it runs: Paddle has no hook for it."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import paddle

from sciconfig._backends.paddle import rules
from sciconfig._backends.paddle.graph import grad_node
from sciconfig._backends.recording import calls
from sciconfig._backends.recording.eager import Follower
from sciconfig._backends.recording.program import Node, Recording


def _scale(call: calls.Call) -> Node:
    if call.plain(4) and type(call.args[1]) in (int, float):
        return Node("multiply", call.name, call.result, call.args[:2])
    return calls.elementwise(call)


def _swish(call: calls.Call) -> Node:
    # Paddle has no second derivative of it under this name.
    return calls.elementwise(call._replace(name="silu"))


def _matmul(call: calls.Call) -> Node | None:
    transposed = any(flag is not False for flag in (*call.args[2:], *call.kwargs.values()))
    return (
        calls.bilinear(call)
        if transposed
        else calls.matmul(call._replace(args=call.args[:2], kwargs={}))
    )


def _dropout(call: calls.Call) -> Node | None:
    at_rest = call.plain(7) and call.args[3:5] == [True, "upscale_in_train"]
    return Node("same", call.name, call.result, call.args[:1]) if at_rest else None


def _same(call: calls.Call) -> Node | None:
    return Node("same", call.name, call.result, call.args) if call.plain(1) else None


_OPS = calls.table(
    {
        calls.arithmetic("add"): "add",
        calls.arithmetic("subtract"): "subtract",
        calls.arithmetic("multiply"): "multiply",
        calls.arithmetic("divide"): "divide",
        _scale: "scale",
        calls.power: "pow",
        calls.elementwise: """
            tanh sigmoid sin cos sinh cosh exp sqrt square reciprocal log erf silu gelu abs
            acos acosh asin asinh atan atan2 atanh tan expm1 log1p log2 log10 rsqrt lgamma digamma
            softplus logsigmoid mish softsign elu selu celu relu leaky_relu maximum minimum clip
            elementwise_pow
        """,
        _swish: "swish",
        _matmul: "matmul",
        calls.affine(transposed=False): "linear",
        calls.where: "where",
        _same: "assign",
        _dropout: "dropout",
        calls.linear: """
            reshape flatten squeeze unsqueeze transpose expand tile flip roll slice strided_slice
            split split_with_num unbind unstack gather index_select sum mean cumsum cast
        """,
        calls.joined: "concat stack",
    }
)
_METHODS = calls.table(
    {
        calls.arithmetic("add"): "__add__ __radd__",
        calls.arithmetic("subtract"): "__sub__",
        calls.arithmetic("subtract", reflected=True): "__rsub__",
        calls.arithmetic("multiply"): "__mul__ __rmul__",
        calls.arithmetic("divide"): "__truediv__",
        calls.arithmetic("divide", reflected=True): "__rtruediv__",
        calls.power: "__pow__",
        calls.elementwise: "__rpow__",
        calls.matmul: "__matmul__",
        calls.bilinear: "__rmatmul__",
        calls.index: "__getitem__",
        _same: "clone",
    }
)
_FLOATS = frozenset([paddle.float16, paddle.bfloat16, paddle.float32, paddle.float64])
_WATCHED = (
    (paddle._C_ops, _OPS),
    (paddle.Tensor, _METHODS),
    (rules, {"under_rule": calls.ruled}),
)


class _Follower(Follower):
    def step(self, x: Any) -> Any:
        return grad_node(x) if isinstance(x, paddle.Tensor) and not x.stop_gradient else None

    def earlier(self, step: Any) -> Iterable[Any]:
        return [each for each in step.next_functions if each is not None]

    def identity(self, step: Any) -> Hashable:
        return int(step.node_ptr())

    def version(self, x: Any) -> Any:
        return x.inplace_version if isinstance(x, paddle.Tensor) else None

    @staticmethod
    def is_data(x: Any) -> bool:
        return isinstance(x, paddle.Tensor) and x.dtype in _FLOATS


class _Thread(threading.local):
    followers: tuple[Follower, ...] = ()


_thread = _Thread()


@functools.lru_cache(maxsize=512)
def _watched(name: str, reader: calls.Reader, function: Any) -> Callable[..., Any]:
    def op(*args: Any, **kwargs: Any) -> Any:
        followers = _thread.followers
        _thread.followers = ()  # What an op is made of is not recorded.
        try:
            result = function(*args, **kwargs)
        finally:
            _thread.followers = followers
        for follower in followers:
            options = {key: x for key, x in kwargs.items() if x is not None and key != "name"}
            follower.saw(name, reader, op, args, options, result)
        return result

    return op


class _StandIns:
    """In place while any thread records. They pass the calls of other threads straight on."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._replaced: list[tuple[Any, str, Any]] = []

    @contextmanager
    def installed(self) -> Iterator[None]:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._install()
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                while self._replaced and not self._users:
                    setattr(*self._replaced.pop())

    def _install(self) -> None:
        for owner, readers in _WATCHED:
            for name, reader in readers.items():
                if hasattr(owner, name):
                    function = getattr(owner, name)
                    self._replaced.append((owner, name, function))
                    setattr(owner, name, _watched(name, reader, function))


_stand_ins = _StandIns()


def through_tanh(y: Any, laplacian: Any, squares: Any) -> Any:
    """``tanh_grad(y, g)`` is ``g * (1 - y * y)`` in one kernel, and so is its gradient."""
    times_slope, bent = paddle._C_ops.tanh_grad, y * (squares * -2)
    inner = bent if laplacian is None else laplacian + bent
    return times_slope(y, paddle.ones_like(y)), times_slope(y, inner)


def unstack(x: Any) -> Any:
    return paddle.unbind(x)


def record(f: Callable[[Any], Any], x: Any) -> Recording:
    follower, outer = _Follower(x), _thread.followers
    with _stand_ins.installed():
        _thread.followers = (*outer, follower)
        try:
            y = f(x)
        finally:
            _thread.followers = outer
    return Recording(follower.finish(y), f)
