"""Keeps sciconfig's ops working under XLA, which lacks some kernels and approximates others."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from sciconfig.errors import UnsupportedError


class Unfit(UnsupportedError):
    """Ends a trace for XLA, so that ``jit`` makes a plain graph. Its text names the op."""


class _Thread(threading.local):
    is_tracing = False


_thread = _Thread()


@contextmanager
def tracing(is_for_xla: bool) -> Iterator[None]:
    before, _thread.is_tracing = _thread.is_tracing, is_for_xla
    try:
        yield
    finally:
        _thread.is_tracing = before


def leave(what: str) -> None:
    if _thread.is_tracing and not tf.executing_eagerly():
        raise Unfit(what)


def op_types(graph: Any) -> set[str]:
    """The kinds of op in a graph, and in the functions that it calls."""
    whole = graph.as_graph_def()
    nodes = [*whole.node, *(node for f in whole.library.function for node in f.node_def)]
    return {node.op for node in nodes}


def has_control_flow(graph: Any) -> bool:
    return any(op.endswith(("While", "If")) for op in op_types(graph))


def unfit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a primitive.

    XLA has no ``eig`` and no complex ``svd`` or ``slogdet``. Its ``eigh`` and ``svd`` stop at seven
    digits, and its ``solve`` gives finite numbers for a singular matrix.
    """

    @functools.wraps(function)
    def primitive(*arguments: Any) -> Any:
        leave(function.__name__.removeprefix("try_"))
        return function(*arguments)

    return primitive
