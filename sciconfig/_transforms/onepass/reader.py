"""Runs the backend's recorder, and tells it what each op is from the table of ops."""

from __future__ import annotations

import functools
import importlib.util
import threading
from collections.abc import Callable, Sequence
from typing import Any

from sciconfig._backends.contract.primitives import Rule, Tensor
from sciconfig._backends.contract.recording import BackwardGraph, Node, Recording
from sciconfig._ops.op_table import OPS
from sciconfig._runtime.state import runtime
from sciconfig._transforms.onepass import calls
from sciconfig._transforms.onepass.eager_tracer import EagerTracer


class _Thread(threading.local):
    open_records = 0
    #: Those of them whose ops will need rules.
    swept_records = 0


_thread = _Thread()


@functools.cache
def recorder() -> Any:
    """The backend's ``recorder`` module, or None."""
    spec = runtime.load()
    return spec.module("recorder") if importlib.util.find_spec(f"{spec.package}.recorder") else None


def _form_of(op_name: str) -> str:
    if op_name in calls.OP_FORMS:
        return calls.OP_FORMS[op_name]
    kind = OPS[op_name].kind if op_name in OPS else "other"
    return "unknown" if kind == "other" else kind


class _Reader:
    def __init__(self) -> None:
        op_names = runtime.load().module("ops").NATIVE.op_names()
        self.ops: dict[str, tuple[Any, str | None]] = {
            name: (_form_of(op_name), op_name)
            for name, op_name in op_names.items()
            if _form_of(op_name) != "unknown"
        }
        for form, names in recorder().FORMS.items():
            self.ops.update({name: (form, op_names.get(name)) for name in names.split()})

    def ruled(self, rule: Rule, operands: Sequence[Any], position: int, y: Tensor) -> Node:
        return calls.ruled(rule, operands, position, y)

    def call(self, name: str, *facts: Any) -> Node:
        form, op_name = self.ops.get(name, ("unknown", None))
        return calls.read(form, calls.Call(name, op_name, *facts))

    def eager_tracer(self, points: Tensor, graph: BackwardGraph) -> EagerTracer:
        return EagerTracer(points, graph, self)


@functools.cache
def _reader() -> _Reader:
    return _Reader()


def record(f: Callable[[Any], Any], x: Any, is_swept: bool = True) -> Recording:
    """Unless it ``is_swept``, no rule will be needed for its ops."""
    _thread.open_records += 1
    _thread.swept_records += is_swept
    try:
        recording: Recording = recorder().record(f, x, _reader())
    finally:
        _thread.open_records -= 1
        _thread.swept_records -= is_swept
    return recording


def is_recording() -> bool:
    return _thread.open_records > 0


def shortcut(name: str) -> Any:
    """A faster step of the backend's own, unless an enclosing pass would need a rule for it."""
    return None if _thread.swept_records else getattr(recorder(), name, None)
