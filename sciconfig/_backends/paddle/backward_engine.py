"""``paddle.grad``, which keeps its state in a global: it crashes if it is entered twice at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import paddle

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig.errors import UnsupportedError

lock = threading.RLock()
#: How many rules have been made that may have to wait.
_rules = 0


class _Thread(threading.local):
    passes = 0
    #: During a pass, the rules that wait for its end, by their age and their wanted operands.
    waiting: dict[Any, tuple[Any, ...]] | None = None
    #: What our own code has raised during a pass.
    error: Exception | None = None


_thread = _Thread()


class _Reentered(UnsupportedError):
    pass


def passes() -> int:
    """How many backward passes this thread has started."""
    return _thread.passes


@contextmanager
def keeping_errors() -> Iterator[None]:
    """Around code that a pass calls. Paddle would turn its error into pages of an ``OSError``."""
    try:
        yield
    except Exception as error:
        _thread.error = error
        raise


def _sum(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    return b if a is None else a if b is None else a + b


def reentrant(vjp_fn: Callable[..., Any]) -> Callable[..., Any]:
    """A rule that takes a derivative gives nothing at first, and runs after the pass."""
    global _rules
    with lock:
        age = _rules = _rules + 1
    must_wait: list[bool] = []

    def patient(xs: Any, ys: Any, cotangents: Any, wanted: Any) -> Any:
        if _thread.waiting is None or not must_wait:
            try:
                return vjp_fn(xs, ys, cotangents, wanted)
            except _Reentered:
                must_wait.append(True)
        assert _thread.waiting is not None
        key = age, tuple(wanted)
        if key in _thread.waiting:
            cotangents = list(map(_sum, cotangents, _thread.waiting[key][3]))
        _thread.waiting[key] = vjp_fn, xs, ys, cotangents, wanted
        return [None] * len(xs)

    return patient


@contextmanager
def _one_pass(waiting: dict[Any, Any] | None) -> Iterator[None]:
    _thread.waiting, _thread.error = waiting, None
    try:
        with lock:
            yield
    except Exception:
        if _thread.error is None:
            raise
        raise _thread.error from None
    finally:
        _thread.waiting = _thread.error = None


def backward(ys: Tensors, xs: Tensors, given: Tensors) -> Sequence[Any]:
    """As ``grad``, for leaves of our own. Only this frees what each step saved as it goes."""
    _thread.passes += 1
    with _one_pass(None):
        paddle.autograd.backward(ys, given)
    return [x.grad for x in xs]


def grad(ys: Tensors, xs: Tensors, given: Tensors, retain: bool, keep: bool) -> Sequence[Any]:
    if _thread.waiting is not None:
        raise _Reentered("Paddle cannot take a derivative here, inside its own backward pass.")
    _thread.passes += 1
    waiting: dict[Any, tuple[Any, ...]] = {}
    totals: list[Any] = [None] * len(xs)
    retain = retain or _rules > 0
    pairs = list(zip(ys, given))
    while True:
        cotangents: dict[int, Any] = {}  # Paddle refuses an output that is named twice.
        for y, g in pairs:
            cotangents[id(y)] = _sum(cotangents.get(id(y)), g)
        if pairs:
            ys = list({id(y): y for y, _ in pairs}.values())
            with _one_pass(waiting):
                found = paddle.grad(ys, xs, [*cotangents.values()], retain, keep, allow_unused=True)
            totals = list(map(_sum, totals, found))
        if not waiting:
            return totals
        # The youngest has all of its cotangent by now. The pass goes on from its operands.
        vjp_fn, operands, *rest = waiting.pop(max(waiting))
        with paddle.set_grad_enabled(keep):
            results = zip(operands, vjp_fn(operands, *rest), rest[-1])
        pairs = [(x, g) for x, g, is_wanted in results if is_wanted and g is not None]
