"""Tell whether two values that a file cannot hold are equal, in different processes.

A checkpoint needs that for a static field that holds a function, a dtype or another object.
"""

from __future__ import annotations

import dataclasses
import functools
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from sciconfig._api.host import on_host
from sciconfig._util.nodes import is_array, is_dataclass

_CONSTANTS = (type(None), bool, int, float, complex, str, bytes)
_TEXT_LENGTH = 200


def fields_of(instance: Any) -> dict[str, Any]:
    """The fields of a dataclass that have a value."""
    names = (field.name for field in dataclasses.fields(instance))
    return {name: getattr(instance, name) for name in names if hasattr(instance, name)}


def fingerprint(value: Any) -> dict[str, str]:
    """A ``text`` for messages, and a ``digest`` that depends on no address or hash seed."""
    text = _describe(value, {})
    return {"text": text, "digest": _digest(text.encode("utf-8", "surrogatepass"))}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _describe(value: Any, seen: dict[int, tuple[Any, str]]) -> str:
    """``seen`` holds each value beside its text, so that no id is used again."""
    if id(value) in seen:
        return seen[id(value)][1]
    seen[id(value)] = value, "..."
    name, parts = _take_apart(value)
    texts = [label + _describe(part, seen) for label, part in parts]
    if isinstance(value, (set, frozenset, Mapping)):
        texts.sort()
    text = f"{name}({', '.join(texts)})" if texts else name
    if len(text) > _TEXT_LENGTH:
        text = f"{text[: _TEXT_LENGTH - 20]}... {_digest(text.encode('utf-8', 'surrogatepass'))}"
    seen[id(value)] = value, text
    return text


def _take_apart(value: Any) -> tuple[str, list[tuple[str, Any]]]:
    """A name, and the parts that tell it from others of that name, each with a label."""
    kind = type(value).__name__
    if isinstance(value, Enum):
        return f"{kind}.{value.name}", []
    if isinstance(value, (type, ModuleType)):
        return value.__name__, []
    if isinstance(value, np.generic):
        return repr(value.item()), []
    if isinstance(value, _CONSTANTS):
        return repr(value), []
    if isinstance(value, Mapping):
        return kind, [("", item) for item in value.items()]
    if isinstance(value, (tuple, list, set, frozenset)):
        return "" if type(value) is tuple and value else kind, [("", item) for item in value]
    if is_array(value):
        array = on_host(value)
        content = array.tolist() if array.dtype.hasobject else _digest(array.tobytes())
        return "array", [("", array.shape), ("", content)]
    if isinstance(value, functools.partial):
        return "partial", [("", value.func), ("", value.args), ("", value.keywords)]
    if isinstance(value, MethodType):
        return getattr(value, "__name__", kind), [("self=", value.__self__)]
    if isinstance(value, FunctionType):
        return value.__name__, _constants_of(value)
    if is_dataclass(value):
        return kind, _labelled(fields_of(value))
    if callable(value) and isinstance(getattr(value, "__name__", None), str):
        wrapped = getattr(value, "__wrapped__", None)  # As by jit.
        return (value.__name__, []) if wrapped is None else _take_apart(wrapped)
    text = repr(value)
    return (kind, _labelled(_attributes(value))) if " at 0x" in text else (text, [])


def _labelled(parts: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(f"{name}=", parts[name]) for name in sorted(parts)]


def _attributes(value: Any) -> dict[str, Any]:
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    names = (name for name in (*slots, *getattr(value, "__dict__", ())) if name[:2] != "__")
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def _constants_of(function: FunctionType) -> list[tuple[str, Any]]:
    """What it closes over, such as a learning rate. A log that it appends to is no part of it."""
    code, found = function.__code__, dict(function.__kwdefaults__ or {})
    found.update(
        zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1])
    )
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # The cell is empty.
            found[name] = cell.cell_contents
    kinds = (*_CONSTANTS, np.generic, Enum, tuple, frozenset)
    kept = {name: x for name, x in found.items() if isinstance(x, kinds) or callable(x)}
    if function.__name__ == "<lambda>":  # It has no name to go by.
        constants = (x for x in code.co_consts if x is not None and isinstance(x, _CONSTANTS))
        kept["uses"] = (*code.co_names, *constants)
    return _labelled(kept)
