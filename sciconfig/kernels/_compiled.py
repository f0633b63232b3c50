"""The kernel of a function for which none is registered: the function itself, under ``jit``."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from sciconfig._core.runtime import runtime
from sciconfig._core.trees import flatten, tree_map
from sciconfig._transforms import active
from sciconfig.kernels import _keys
from sciconfig.kernels._support import support


class _Same:
    """Equal only for the very same object, which it keeps alive so that no other takes its id."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def _frozen(leaf: Any) -> Hashable:
    if isinstance(leaf, (int, float, complex, str, bytes)):
        return type(leaf).__name__, repr(leaf)
    # A NumPy array can change in place.
    return _Same(leaf), hash(leaf.tobytes()) if hasattr(leaf, "ctypes") else None


def state(instance: Any) -> Hashable:
    """Differs once an attribute of ``self`` has changed, since a trace freezes them."""
    slots = [name for kind in type(instance).__mro__ for name in _slot_names(kind)]
    attributes = dict(getattr(instance, "__dict__", {}))
    leaves, structure = flatten([attributes, [getattr(instance, name, None) for name in slots]])
    return _Same(instance), structure, tuple(map(_frozen, leaves))


def _slot_names(kind: type) -> Sequence[str]:
    names = vars(kind).get("__slots__", ())
    return [names] if isinstance(names, str) else [n for n in names if not n.startswith("__")]


def is_worthwhile(values: Sequence[Any]) -> bool:
    """Whether ``jit`` would compile, and give what the plain function gives."""
    if not active.has_compiler():
        return False
    # In graph mode jit runs the session, which would cut a tensor of the user's off its graph.
    is_native = active.operands().native.is_tensor
    return support().graph is None or not any(map(is_native, _keys.tensors(values)))


def build(f: Callable[..., Any], head: Sequence[Any], values: Sequence[Any]) -> Callable[..., Any]:
    """``f`` compiled, as a function of its values and the names of the last. ``head`` is self."""
    import numpy as np

    from sciconfig._transforms import jit

    def call(values: Sequence[Any], keywords: Sequence[str]) -> Any:
        cut = len(values) - len(keywords)
        return f(*head, *values[:cut], **dict(zip(keywords, values[cut:])))

    call.__name__ = getattr(f, "__name__", "call")
    jitted, operands = jit(call), active.operands()
    floats = [n for n in map(operands.dtype_of, _keys.tensors(values)) if n in operands.FLOATS]
    if not floats or runtime.float_name() in floats:
        return jitted

    # jit gives a Python float the default type, where the plain function gives it the data's.
    dtype = np.dtype(max(floats, key=operands.FLOATS.index))
    return lambda values, keywords: jitted(
        tree_map(lambda x: np.asarray(x, dtype) if type(x) is float else x, values), keywords
    )
