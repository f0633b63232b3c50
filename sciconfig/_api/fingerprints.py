"""Tell whether two values that a file cannot hold are equal, in different processes.

A checkpoint needs that for a static field that holds a function, a dtype or another object.
An object is taken apart as pickle would do it, and what pickle cannot take apart is refused.
"""

from __future__ import annotations

import copyreg
import dataclasses
import dis
import hashlib
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from sciconfig._api.host_arrays import on_host
from sciconfig._util.nodes import is_array, is_dataclass
from sciconfig.errors import InvalidValueError

_CONSTANTS = (type(None), type(...), bool, int, float, complex, str, bytes)
#: The rest of a class is Python's own machinery, such as the descriptors of slots.
_IN_CLASSES = (*_CONSTANTS, tuple, list, FunctionType)
#: The folders of the standard library and of this package.
_OWN = tuple(os.path.dirname(path) + os.sep for path in (os.__file__, os.path.dirname(__file__)))
_TEXT_LENGTH = 200


def fields_of(instance: Any) -> dict[str, Any]:
    """The fields of a dataclass that have a value."""
    names = (field.name for field in dataclasses.fields(instance))
    return {name: getattr(instance, name) for name in names if hasattr(instance, name)}


def fingerprint(value: Any, path: str) -> dict[str, str]:
    """A ``text`` for messages, and a ``digest`` that depends on no address or hash seed."""
    try:
        text = _describe(value, {})
    except (TypeError, ValueError, RuntimeError, pickle.PickleError) as error:
        raise InvalidValueError(
            f"{path} is a static value that can be neither saved nor compared ({error}). Keep it "
            "out of the tree, or put None in its place before save and set it again after load."
        ) from error
    return {"text": text, "digest": _digest(text.encode("utf-8", "surrogatepass"))}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _describe(value: Any, seen: dict[int, tuple[Any, str]]) -> str:
    """``seen`` holds each value beside its text, so that no id is used again."""
    if id(value) in seen:
        return seen[id(value)][1]
    seen[id(value)] = value, "..."
    name, parts = _take_apart(value)
    texts = [_describe(part, seen) for part in parts]
    if type(value) in (set, frozenset, dict):
        texts.sort()
    text = f"{name}({', '.join(texts)})" if texts else name
    if len(text) > _TEXT_LENGTH:
        text = f"{text[: _TEXT_LENGTH - 20]}... {_digest(text.encode('utf-8', 'surrogatepass'))}"
    seen[id(value)] = value, text
    return text


def _is_library(module: Any) -> bool:
    """Whether the module of this name is Python's, an installed package's or ours."""
    found = sys.modules.get(module)
    file = getattr(found, "__file__", None) or ""
    return module in sys.builtin_module_names or file.startswith(_OWN) or "-packages" in file


def _take_apart(value: Any) -> tuple[str, Iterable[Any]]:
    """A name, and all the parts that tell it from others of that name."""
    kind, name = type(value), str(getattr(value, "__name__", ""))
    if kind in _CONSTANTS:
        return repr(value), ()
    if kind in (tuple, list, set, frozenset, dict, MappingProxyType):
        return kind.__name__, value.items() if hasattr(value, "items") else value
    if is_array(value) and not hasattr(value, "toarray") and not hasattr(value, "mask"):
        array = on_host(value)
        content = array.tolist() if array.dtype.hasobject else _digest(array.tobytes())
        return f"{array.dtype}{list(array.shape)}", [content]
    if isinstance(value, ModuleType):
        return value.__name__, ()
    module = str(getattr(value, "__module__", None))
    is_named = isinstance(value, type) or getattr(sys.modules.get(module), name, None) is value
    if is_named and _is_library(module):
        return f"{module.partition('.')[0]}.{name}", ()
    if isinstance(value, type):
        own = {key: x for key, x in vars(value).items() if key[:2] != "__" or key == "__call__"}
        own = {key: getattr(x, "fget", getattr(x, "__func__", x)) for key, x in own.items()}
        kept = {key: x for key, x in own.items() if type(x) in _IN_CLASSES or is_array(x)}
        return value.__name__, [kept, *value.__bases__]
    if kind is CodeType:
        return "code", [_digest(value.co_code), value.co_names, value.co_consts]
    if kind is FunctionType:
        return value.__name__, _parts_of_function(value)
    if kind is MethodType:
        return "method", [value.__func__, value.__self__]
    if is_dataclass(value) and callable(value) and hasattr(value, "_id"):
        return kind.__name__, [fields_of(value), kind]  # flax numbers each module that it makes.
    if kind.__name__ == "PjitFunction":  # The rest of what jax.jit gives is a cache.
        return "jit", [value.__wrapped__]
    reduce = copyreg.dispatch_table.get(kind)
    parts = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(parts, str):
        pickle.dumps(value)  # It raises unless that name leads to the value.
        return parts, [getattr(value, "__wrapped__", None)]
    parts = [x for x in reversed(parts) if x is not None]  # A message shows the state first.
    return kind.__name__, [list(x) if isinstance(x, Iterator) else x for x in parts]


def _parts_of_function(function: FunctionType) -> list[Any]:
    """A library's code goes by its name, so that an upgrade keeps a checkpoint open."""
    code, scope, found = function.__code__, function.__globals__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # The cell is empty.
            found[name] = cell.cell_contents
    parts = [found, function.__defaults__, function.__kwdefaults__]
    if _is_library(scope.get("__name__")):
        return [*parts, function.__qualname__, code if code.co_name == "<lambda>" else code.co_name]
    codes = [code]
    for each in codes:
        codes += [x for x in each.co_consts if type(x) is CodeType]
        names = [x.argval for x in dis.get_instructions(each) if x.opname == "LOAD_GLOBAL"]
        found.update({name: scope[name] for name in names if name in scope})
        for module in [x for x in found.values() if type(x) is ModuleType]:
            read = () if _is_library(module.__name__) else vars(module).keys() & each.co_names
            found.update({f"{module.__name__}.{name}": vars(module)[name] for name in read})
    return [*parts, code]
