"""Wraps Paddle's ops while the one-pass method records a function. Paddle 3.3 has no hook."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import paddle

from sciconfig._backends.contract.recording import EagerTracer, Reader
from sciconfig._backends.paddle import rules
from sciconfig._backends.paddle._compat import c_ops
from sciconfig._backends.shared.patching import Patches

#: They have no rule, but their arguments decide whether they mix rows.
_WITH_AXES = """
    batch_norm layer_norm log_softmax cumprod logcumsumexp cummax cummin argsort topk median prod
    amax amin logsumexp p_norm take_along_axis
""".split()


def _simplified(name: str, args: Sequence[Any], kwargs: Any) -> tuple[str | None, Any, Any]:
    """A call without the options that change nothing."""
    if name == "scale" and len(args) == 4 and type(args[1]) in (int, float) and not kwargs:
        return ("multiply", args[:2], {}) if args[2] == 0 else (name, args, kwargs)
    if name == "matmul" and all(flag is False for flag in (*args[2:], *kwargs.values())):
        return name, args[:2], {}
    if name == "gelu" and args[1:] == (False,):
        return name, args[:1], kwargs
    if name == "dropout":
        is_at_rest = len(args) == 7 and args[3:5] == (True, "upscale_in_train") and not kwargs
        return "assign" if is_at_rest else None, args[:1], {}
    return name, args, kwargs


class _Thread(threading.local):
    tracers: tuple[EagerTracer, ...] = ()
    gradient_hooks = 0


_thread = _Thread()


def gradient_hooks() -> int:
    """How often this thread has called ``register_hook`` while ops were watched."""
    return _thread.gradient_hooks


def _watched(name: str, function: Any) -> Callable[..., Any]:
    @functools.wraps(function)
    def op(*args: Any, **kwargs: Any) -> Any:
        _thread.gradient_hooks += name == "register_hook"
        tracers = _thread.tracers
        _thread.tracers = ()  # What an op is made of is not recorded.
        try:
            result = function(*args, **kwargs)
        finally:
            _thread.tracers = tracers
        for tracer in tracers:
            options = kwargs and {k: x for k, x in kwargs.items() if x is not None and k != "name"}
            read_as, given, options = _simplified(name, args, options)
            tracer.saw(read_as, op, given, options, result)
        return result

    return op


@functools.lru_cache(maxsize=1)
def _patches(reader: Reader) -> Patches:
    """In place while any thread records. They pass the calls of other threads straight on."""
    owners = {name: paddle.Tensor if name.startswith("__") else c_ops() for name in reader.ops}
    owners.update(dict.fromkeys(_WITH_AXES, c_ops()))
    owners.update(clone=paddle.Tensor, dropout=c_ops(), under_rule=rules)
    owners.update(register_hook=paddle.Tensor)
    return Patches((x, name, functools.partial(_watched, name)) for name, x in owners.items())


@contextmanager
def traced_by(tracer: EagerTracer, reader: Reader) -> Iterator[None]:
    """Show ``tracer`` each op that this thread runs."""
    outer = _thread.tracers
    with _patches(reader):
        _thread.tracers = (*outer, tracer)
        try:
            yield
        finally:
            _thread.tracers = outer
