"""What keeps TensorFlow's derivatives right while a user's function runs."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from sciconfig._backends.contract.primitives import Tensor
from sciconfig._backends.contract.transforms import Tensors
from sciconfig._backends.shared.escapes import refuse_function, watched_reads
from sciconfig._backends.shared.stand_ins import Function, StandIns
from sciconfig._backends.tensorflow import internals_tape as internals
from sciconfig.errors import UnsupportedError


def _except_for_tanh(custom_gradient: Function) -> Function:
    """In float64, ``tf.tanh`` takes its slope from ``abs(x)``, which is 0 for -2 at third order."""

    def decorate(f: Any = None) -> Any:
        if getattr(f, "__name__", None) == "_tanh_float64":
            return lambda x: f(x)[0]
        return custom_gradient(f)

    return decorate


#: A context for all code that may be differentiated.
plain_tanh = StandIns([(internals.custom_gradients, "custom_gradient", _except_for_tanh)])

#: The eager tapes whose function is running, by thread.
tapes: dict[int, tuple[Any, ...]] = {}


def _is_differentiated(x: Tensor) -> bool:
    return threading.get_ident() in tapes and internals.is_recorded([x])


def _after_ufunc(_: Any) -> Function:
    def wrap(x: Tensor, array: Any, context: Any = None, return_scalar: Any = None) -> Any:
        if context and array.dtype.kind in "fc" and _is_differentiated(x):
            refuse_function(f"NumPy's or SciPy's {context[0].__name__}")
        return array[()]

    return wrap


_reads = StandIns(
    [
        *watched_reads(
            internals.EagerTensor,
            "numpy __array__ __float__ __complex__",
            "tensorflow",
            _is_differentiated,
        ),
        (internals.EagerTensor, "__array_wrap__", _after_ufunc),
    ],
    may_add=["__array_wrap__"],
)
_without_buffer = internals.WithoutBuffer()


@contextmanager
def within_thread(results: Tensors) -> Iterator[None]:
    """Refuse if what the caller adds to ``results`` belongs on another thread's tape."""
    is_inside = threading.get_ident() in tapes
    others = [] if is_inside else [tape for each in list(tapes.values()) for tape in each]
    with internals.borrowed(others):
        yield
        is_recorded = bool(others) and internals.is_recorded(results)
    if is_recorded and not internals.is_recorded(results):
        raise UnsupportedError(
            "This call uses a tensor that another thread is differentiating by. TensorFlow "
            "records in that thread alone, so the work done here would count as a constant. Do it "
            "in that thread, or hand over the whole derivative."
        )


@contextmanager
def recording(inputs: Tensors) -> Iterator[Any]:
    """An eager tape that watches ``inputs``."""
    thread = threading.get_ident()
    outer = tapes.get(thread, ())
    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        tapes[thread] = (*outer, tape)
        try:
            with plain_tanh, _reads, _without_buffer:
                yield tape
        finally:
            if outer:
                tapes[thread] = outer
            else:
                del tapes[thread]
