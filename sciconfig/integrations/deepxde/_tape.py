"""Keeps a traced step true to the NumPy arrays that it was traced from.

While a step is traced, such an array is a ``HostArray``, and what NumPy computes from it goes on a
``Tape``. Where a result meets the framework it becomes a ``Slot``: an input of the step, and no
constant. For new arrays the tape is replayed and the slots are filled again. Only if Python has
read a value that has since changed must the step be traced anew.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np

Function = Callable[..., Any]
_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor".split()
_OTHERS = "lt le gt ge eq ne neg pos abs invert getitem".split()


class Slot(Protocol):
    def fill(self, value: Any) -> None: ...

    def tensor(self) -> Any: ...


def is_host(x: Any) -> bool:
    """Whether NumPy alone can compute with it."""
    if type(x) in (list, tuple):
        return all(map(is_host, x))
    return isinstance(x, (HostArray, np.ndarray, np.generic, int, float, complex))


def _mapped(function: Function, x: Any) -> Any:
    if type(x) in (list, tuple):
        return type(x)(_mapped(function, each) for each in x)
    if type(x) is dict:
        return {name: _mapped(function, each) for name, each in x.items()}
    return function(x)


def current(x: Any) -> Any:
    """The present values of the host arrays in a pytree. No trace comes to depend on them."""
    return _mapped(lambda leaf: leaf._value if isinstance(leaf, HostArray) else leaf, x)


def _copied(x: Any) -> Any:
    return x.copy() if isinstance(x, np.ndarray) else x


def _method(name: str) -> Function:
    return lambda array, *arguments, **keywords: getattr(array, name)(*arguments, **keywords)


class HostArray:
    """A NumPy array that knows how it was computed."""

    def __init__(self, tape: Tape, value: Any, recipe: Any = None, parents: Any = ()) -> None:
        self._tape, self._value, self._recipe, self._parents = tape, value, recipe, parents
        self._slot: Slot | None = None
        #: Whether the trace depends on its values, and on its shape.
        self._is_read = self._is_measured = False

    def read(self) -> Any:
        """The array itself. The trace then holds only for these values."""
        self._is_read = True
        return self._value

    def tensor(self) -> Any:
        """The array as a tensor of the trace, which follows later values of the same shape."""
        if self._slot is None:
            self._slot, self._is_measured = self._tape.make_slot(self), True
        return self._slot.tensor()

    def _accept(self, value: Any) -> bool:
        """Take a changed value, unless the trace depends on the old one."""
        is_alike = (value.shape, value.dtype) == (self._value.shape, self._value.dtype)
        if self._is_read or (self._is_measured and not is_alike):
            return False
        self._value = value
        if self._slot is not None:
            self._slot.fill(value)
        return True

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"A NumPy array has no attribute {name!r}")
        if name in ("dtype", "ndim", "shape", "size"):
            self._is_measured |= name in ("shape", "size")
            return getattr(self._value, name)
        if callable(getattr(np.ndarray, name)):
            return lambda *others, **named: self._tape.apply(_method(name), self, *others, **named)
        return self._tape.apply(getattr, self, name)

    def __array_ufunc__(self, ufunc: Any, method: str, *arguments: Any, **keywords: Any) -> Any:
        return self._tape.apply(getattr(ufunc, method), *arguments, **keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        return self._tape.apply(function, *arguments, **keywords)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return (np.array if copy else np.asarray)(self.read(), dtype)

    def __jax_array__(self) -> Any:
        return self.tensor()

    def __len__(self) -> int:
        return int(self.shape[0])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._tape.apply(operator.setitem, self, key, value)

    def __repr__(self) -> str:
        return repr(self._value)


def _operator(function: Function, is_reflected: bool = False) -> Function:
    def method(array: HostArray, *others: Any) -> Any:
        if function is not operator.getitem and not is_host(others):
            return NotImplemented  # A tensor's own operator asks for the slot.
        operands = (*others, array) if is_reflected else (array, *others)
        return array._tape.apply(function, *operands)

    return method


def _reader(function: Function) -> Function:
    return lambda array, *others: function(array.read(), *others)


for _name in (*_BINARY, *_OTHERS):
    setattr(HostArray, f"__{_name}__", _operator(getattr(operator, f"__{_name}__")))
for _name in _BINARY:
    setattr(HostArray, f"__r{_name}__", _operator(getattr(operator, f"__{_name}__"), True))
for _function in (bool, int, float, iter, format, operator.index):
    setattr(HostArray, f"__{_function.__name__}__", _reader(_function))


class _Source:
    def __init__(self, find: Callable[[], Any], convert: Function, tape: Tape) -> None:
        self.find, self.convert, self.found = find, convert, find()
        self.array = HostArray(tape, convert(self.found))


class Tape:
    """The host arrays of one trace, or of several that are renewed together."""

    def __init__(self, make_slot: Callable[[HostArray], Slot]) -> None:
        self.make_slot = make_slot
        self._sources: dict[Hashable, _Source] = {}
        self._results: list[HostArray] = []
        self._is_valid = True
        #: For the results that one run of the losses may take from another.
        self.shared: dict[Hashable, HostArray | None] = {}

    def follow(
        self, key: Hashable, find: Callable[[], Any], convert: Function = np.array
    ) -> HostArray:
        """The array that ``find`` gives. It counts as changed when that is another object."""
        if key not in self._sources:
            self._sources[key] = _Source(find, convert, self)
        return self._sources[key].array

    def record(self, value: Any, function: Function, /, *arguments: Any, **keywords: Any) -> Any:
        """Note that a call has given this value."""
        leaves: list[Any] = []
        _mapped(leaves.append, [arguments, keywords])
        parents = [leaf for leaf in leaves if isinstance(leaf, HostArray)]
        is_array = type(value) is np.ndarray or isinstance(value, np.generic)
        if not is_array or keywords.get("out") is not None:  # Such a call may write, too.
            for parent in parents:
                parent.read()
            return value
        recipe = function, *_mapped(_copied, [arguments, keywords])
        self._results.append(HostArray(self, value, recipe, parents))
        return self._results[-1]

    def apply(self, function: Function, /, *arguments: Any, **keywords: Any) -> Any:
        value = function(*current(arguments), **current(keywords))
        return self.record(value, function, *arguments, **keywords)

    def update(self) -> bool:
        """Bring the slots up to date. False if that cannot be done, and a new trace is needed."""
        for source in self._sources.values():
            if self._is_valid and source.find() is not source.found:
                self._is_valid = False  # It stays so if the script's function raises midway.
                self._is_valid = self._replay()
        return self._is_valid

    def _replay(self) -> bool:
        changed: set[int] = set()

        def offer(array: HostArray, value: Any) -> bool:
            if np.array_equal(value, array._value):
                return True
            changed.add(id(array))
            return array._accept(value)

        for source in self._sources.values():
            found = source.find()
            if found is not source.found:
                if not offer(source.array, source.convert(found)):
                    return False
                source.found = found
        for array in self._results:
            if any(id(parent) in changed for parent in array._parents):
                function, arguments, keywords = array._recipe
                if not offer(array, function(*current(arguments), **current(keywords))):
                    return False
        return True


#: The tape of the losses that are being traced.
recording: ContextVar[Tape | None] = ContextVar("recording", default=None)
