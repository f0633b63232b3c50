"""The kernel of a function for which none is registered: the function itself, under ``jit``."""

from __future__ import annotations

import copy
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType, ModuleType
from typing import Any

from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._transforms.wrapping import Transformed
from sciconfig._util.trees import branch, flatten, hashes_by_identity, tree_map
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


def _objects(head: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    """``self``, and the arguments that ``jit`` tells apart by their identity alone."""
    others = (
        leaf
        for leaf in flatten(values)[0]
        if hashes_by_identity(leaf)
        and not isinstance(leaf, (type, FunctionType, Transformed, ModuleType))
        and not _keys.is_tensor(leaf)
    )
    return [*head, *others]


def state(head: Sequence[Any], values: Sequence[Any]) -> Hashable:
    """Differs once an attribute of an object has changed, since a trace freezes them."""
    return tuple(map(_state_of, _objects(head, values)))


def _state_of(instance: Any) -> Hashable:
    slots = [name for kind in type(instance).__mro__ for name in _slot_names(kind)]
    attributes = dict(getattr(instance, "__dict__", {}))
    held = [attributes, [getattr(instance, name, None) for name in slots]]
    leaves, structure = flatten(held, opens=lambda _: False)
    return _Same(instance), structure, tuple(map(_frozen, leaves))


def _slot_names(kind: type) -> Sequence[str]:
    names = vars(kind).get("__slots__", ())
    return [names] if isinstance(names, str) else [n for n in names if not n.startswith("__")]


class SideEffectError(Exception):
    """The function does more than return a value, and a compiled one would not."""


class _Contents:
    """What the branches under some roots hold now."""

    def __init__(self, roots: Sequence[Any]) -> None:
        self._copies: list[tuple[Any, Any]] = []
        self._add(roots)

    def _add(self, items: Any) -> None:
        for item in items:
            opened = branch(item)
            if opened is not None:
                held = item if isinstance(item, (list, dict)) else getattr(item, "__dict__", ())
                if type(held) in (list, dict, OrderedDict):
                    self._copies.append((held, copy.copy(held)))
                self._add(opened[1])

    def undo_changes(self) -> bool:
        """Put back what has changed since, and say whether anything had."""
        changed = [(now, then) for now, then in self._copies if _ids(now) != _ids(then)]
        for now, then in changed:
            now.clear()
            (now.update if isinstance(now, dict) else now.extend)(then)
        return bool(changed)


def _ids(container: Any) -> Any:
    if isinstance(container, dict):
        return {key: id(item) for key, item in container.items()}
    return list(map(id, container))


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


def build(f: Callable[..., Any], head: Sequence[Any], values: Sequence[Any]) -> Callable[..., Any]:
    """``f`` compiled, as a function of its values and the names of the last. ``head`` is self."""
    import numpy as np

    from sciconfig._transforms import jit

    def call(values: Sequence[Any], keywords: Sequence[str]) -> Any:
        cut = len(values) - len(keywords)
        attributes = [getattr(instance, "__dict__", ()) for instance in _objects(head, values)]
        before = _Contents([values, attributes])
        try:
            result = f(*head, *values[:cut], **dict(zip(keywords, values[cut:])))
        finally:
            # The plain function will run next, and must meet neither a tracer nor half a step.
            has_changed = before.undo_changes()
        if has_changed:
            raise SideEffectError("it changes an attribute, or a list or dict that it is given")
        return result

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
