"""``paddle.grad``, which keeps its state in a global: it crashes if it is entered twice at once."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import paddle

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.paddle._compat import grad_node
from sciconfig.errors import UnsupportedError

lock = threading.RLock()
#: How many rules have been made that may have to wait.
_rules = 0


class _Thread(threading.local):
    #: How many backward passes this thread has started.
    passes = 0
    #: During a pass, the rules that wait for its end, by their age and their wanted operands.
    waiting: dict[Any, tuple[Any, ...]] | None = None
    #: What our own code has raised during a pass.
    error: Exception | None = None
    #: During ``backward``, the addresses of the nodes that lead to the tensors it is asked for.
    needed: set[int] | None = None
    #: Whether the outermost ``value_and_grad`` has run a long scan, or one with ``checkpoint``.
    is_large = False


thread = _Thread()


class _Reentered(UnsupportedError):
    pass


def is_needed(x: Tensor) -> bool:
    """``paddle.grad`` runs only the nodes that it needs, and ``backward`` all that it reaches."""
    return thread.needed is None or grad_node(x).node_ptr() in thread.needed


def _leading_to(ys: Tensors, xs: Tensors) -> set[int]:
    pending, users = [grad_node(y) for y in ys], defaultdict(list)
    while pending:
        node = pending.pop()
        for parent in filter(None, node.next_functions):
            if parent.node_ptr() not in users:
                pending.append(parent)
            users[parent.node_ptr()].append(node.node_ptr())
    pending, found = [grad_node(x).node_ptr() for x in xs], set()
    while pending:
        found.add(address := pending.pop())
        pending += users.pop(address, ())
    return found


@contextmanager
def keeping_errors() -> Iterator[None]:
    """Around code that a pass calls. Paddle would turn its error into pages of an ``OSError``."""
    try:
        yield
    except Exception as error:
        thread.error = error
        raise


def _sum(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    return b if a is None else a if b is None else a + b


def _constant_detached(g: Tensor | None) -> Tensor | None:
    """Paddle marks a constant gradient as tracked, after which it looks like a user's leaf."""
    return g.detach() if g is not None and grad_node(g) is None else g


def reentrant(vjp_fn: Callable[..., Any]) -> Callable[..., Any]:
    """A rule that takes a derivative gives nothing at first, and runs after the pass."""
    global _rules
    with lock:
        age = _rules = _rules + 1
    must_wait: list[bool] = []

    def patient(xs: Any, ys: Any, cotangents: Any, wanted: Any) -> Any:
        if thread.waiting is None or not must_wait:
            try:
                return vjp_fn(xs, ys, cotangents, wanted)
            except _Reentered:
                must_wait.append(True)
        assert thread.waiting is not None
        key = age, tuple(wanted)
        if key in thread.waiting:
            cotangents = list(map(_sum, cotangents, thread.waiting[key][3]))
        thread.waiting[key] = vjp_fn, xs, ys, cotangents, wanted
        return [None] * len(xs)

    return patient


@contextmanager
def _one_pass(waiting: dict[Any, Any] | None, needed: set[int] | None) -> Iterator[None]:
    outer = thread.needed
    thread.waiting, thread.needed, thread.error = waiting, needed, None
    try:
        with lock:
            yield
    except Exception:
        if thread.error is None:
            raise
        raise thread.error from None
    finally:
        thread.waiting, thread.needed, thread.error = None, outer, None


def backward(ys: Tensors, xs: Tensors, given: Tensors) -> Sequence[Any]:
    """As ``grad``, for leaves of our own. Only this frees what each step saved as it goes."""
    thread.passes += 1
    with _one_pass(None, _leading_to(ys, xs)):
        paddle.autograd.backward(ys, given)
    return [x.grad for x in xs]


def grad(ys: Tensors, xs: Tensors, given: Tensors, retain: bool, keep: bool) -> Sequence[Any]:
    if thread.waiting is not None:
        raise _Reentered("Paddle cannot take a derivative here, inside its own backward pass.")
    thread.passes += 1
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
            with _one_pass(waiting, None):
                found = paddle.grad(ys, xs, [*cotangents.values()], retain, keep, allow_unused=True)
            totals = list(map(_sum, totals, map(_constant_detached, found) if keep else found))
        if not waiting:
            return totals
        # The youngest has all of its cotangent by now. The pass goes on from its operands.
        vjp_fn, operands, *rest = waiting.pop(max(waiting))
        with paddle.set_grad_enabled(keep):
            results = zip(operands, vjp_fn(operands, *rest), rest[-1])
        pairs = [(x, g) for x, g, is_wanted in results if is_wanted and g is not None]
