"""Records a function by standing in for Paddle's ops while it runs: Paddle has no hook for it."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import paddle

from sciconfig._backends.contract.recording import Follower, Node, Reader, Recording
from sciconfig._backends.paddle import rules, transforms
from sciconfig._backends.paddle.graph import grad_node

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
        digamma softplus logsigmoid mish softsign elu selu celu relu leaky_relu maximum minimum clip
        __rpow__
    """,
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
#: They have no rule, but their arguments decide whether they mix rows.
_WITH_AXES = """
    batch_norm layer_norm log_softmax cumprod logcumsumexp cummax cummin argsort topk median prod
    amax amin logsumexp p_norm take_along_axis
""".split()
_DATA = frozenset(
    getattr(paddle, name)
    for name in "float16 bfloat16 float32 float64 complex64 complex128".split()
)


def _simplified(name: str, args: Sequence[Any], kwargs: Any) -> tuple[str | None, Any, Any]:
    """A call without the options that change no derivative."""
    if name == "scale" and len(args) == 4 and type(args[1]) in (int, float) and not kwargs:
        return "multiply", args[:2], {}
    if name == "matmul" and all(flag is False for flag in (*args[2:], *kwargs.values())):
        return name, args[:2], {}
    if name == "gelu" and args[1:] == (False,):
        return name, args[:1], kwargs
    if name == "dropout":
        is_at_rest = len(args) == 7 and args[3:5] == (True, "upscale_in_train") and not kwargs
        return "assign" if is_at_rest else None, args[:1], {}
    return name, args, kwargs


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


class _Thread(threading.local):
    followers: tuple[Follower, ...] = ()


_thread = _Thread()


@functools.lru_cache(maxsize=1024)
def _watched(name: str, function: Any) -> Callable[..., Any]:
    @functools.wraps(function)
    def op(*args: Any, **kwargs: Any) -> Any:
        followers = _thread.followers
        _thread.followers = ()  # What an op is made of is not recorded.
        try:
            result = function(*args, **kwargs)
        finally:
            _thread.followers = followers
        for follower in followers:
            options = {key: x for key, x in kwargs.items() if x is not None and key != "name"}
            read_as, given, options = _simplified(name, args, options)
            follower.saw(read_as, op, given, options, result)
        return result

    return op


@functools.lru_cache(maxsize=1)
def _places(reader: Reader) -> list[tuple[Any, str]]:
    owners = {
        name: paddle.Tensor if name.startswith("__") else paddle._C_ops for name in reader.ops
    }
    owners.update(dict.fromkeys(_WITH_AXES, paddle._C_ops))
    owners.update(clone=paddle.Tensor, dropout=paddle._C_ops, under_rule=rules)
    return [(owner, name) for name, owner in owners.items() if hasattr(owner, name)]


class _StandIns:
    """In place while any thread records. They pass the calls of other threads straight on."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._replaced: list[tuple[Any, str, Any]] = []

    @contextmanager
    def installed(self, reader: Reader) -> Iterator[None]:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._install(reader)
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                while self._replaced and not self._users:
                    setattr(*self._replaced.pop())

    def _install(self, reader: Reader) -> None:
        for owner, name in _places(reader):
            function = getattr(owner, name)
            self._replaced.append((owner, name, function))
            setattr(owner, name, _watched(name, function))


_stand_ins = _StandIns()


def times_complement(y: Any, g: Any) -> Any:
    return paddle._C_ops.tanh_grad(y, g)


def unstack(x: Any) -> Any:
    return paddle.unbind(x)


def _pullback(x: Any, ends: Sequence[Node]) -> Any:
    ys = [end.value for end in ends]
    return (lambda given: transforms.tape.grad(ys, [x], given, True, False)[0]), ys


def record(f: Callable[[Any], Any], x: Any, reader: Reader) -> Recording:
    follower, outer = reader.follow(x, _Graph()), _thread.followers
    with _stand_ins.installed(reader):
        _thread.followers = (*outer, follower)
        try:
            y = f(x)
        finally:
            _thread.followers = outer
    pullback = functools.partial(_pullback, x)
    return Recording(follower.finish(y), pullback=pullback, history=lambda: follower.history(y))
