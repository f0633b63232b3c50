"""The kernel of a function for which none is registered: the function itself, under ``jit``."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from types import MethodType
from typing import Any

from sciconfig._backends.shared.patching import Patches
from sciconfig._cgen.launch import support
from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.arguments import name_of
from sciconfig._transforms.compiler import compile_function
from sciconfig._util.tracing import SideEffect
from sciconfig._util.trees import flatten, tree_map
from sciconfig.kernels import _keys

_IN_PLACE = [f"__i{op}__" for op in "add sub mul truediv floordiv mod pow and or xor".split()]


def is_worthwhile(values: Sequence[Any]) -> bool:
    """Whether ``jit`` would compile, and give what the plain function gives."""
    if not active.has_compiler():
        return False
    tensors = _keys.tensors(values)
    if runtime.float_name() != "float64" and any(map(_is_wide_array, tensors)):
        return False
    # In graph mode jit runs the session, which would cut a tensor of the user's off its graph.
    is_native = active.operands().native.is_tensor
    return support().graph is None or not any(map(is_native, tensors))


def _is_wide_array(tensor: Any) -> bool:
    """NumPy computes on it in float64, and ``jit`` may make a float32 tensor of it."""
    return hasattr(tensor, "ctypes") and tensor.dtype == "float64"


def _refusing_writes(tensors: list[Any]) -> Patches:
    """``x -= 1`` changes the caller's NumPy array, and on a traced tensor would only rebind."""
    views = {id(x): x for x in tensors}

    def refusing(method: Any) -> Any:
        def in_place(x: Any, other: Any) -> Any:
            if id(x) in views:
                raise SideEffect("it changes an argument in place")
            return method(x, other) if method else NotImplemented

        return in_place

    def following(method: Any) -> Any:
        def getitem(x: Any, index: Any) -> Any:
            y = method(x, index)
            return views.setdefault(id(y), y) if id(x) in views and len(y.shape) else y

        return getitem

    patches = {**dict.fromkeys(_IN_PLACE, refusing), "__getitem__": following}.items()
    kinds = set(map(type, tensors))
    return Patches([(kind, name, make) for kind in kinds for name, make in patches], _IN_PLACE)


def _call(f: Callable[..., Any], values: Sequence[Any], keywords: Sequence[str]) -> Any:
    """Under ``jit`` the lists, dicts and dataclasses are copies, so a change would be lost."""
    cut = len(values) - len(keywords)
    before = flatten(values)
    with _refusing_writes([x for x in before[0] if _keys.is_tensor(x) and len(x.shape)]):
        result = f(*values[:cut], **dict(zip(keywords, values[cut:])))
    after = flatten(values)
    if before[1] != after[1] or any(map(operator.is_not, before[0], after[0])):
        raise SideEffect("it changes a list, a dict or a dataclass that it is given")
    return result


def build(f: Callable[..., Any], head: Sequence[Any], values: Sequence[Any]) -> Callable[..., Any]:
    """``f`` compiled, as a function of its values and the names of the last. ``head`` is self.

    It raises ``SideEffect`` where the plain function must run.
    """
    import numpy as np

    call: Any = partial(_call, MethodType(f, *head) if head else f)
    call.__name__ = name_of(f)
    jitted, operands = compile_function(call, must_compile=True), active.operands()
    floats = [n for n in map(operands.dtype_of, _keys.tensors(values)) if n in operands.FLOATS]
    if not floats or runtime.float_name() in floats:
        return jitted

    # jit gives a Python float the default type, where the plain function gives it the data's.
    dtype = np.dtype(max(floats, key=operands.FLOATS.index))
    return lambda values, keywords: jitted(
        tree_map(lambda x: np.asarray(x, dtype) if type(x) is float else x, values), keywords
    )
