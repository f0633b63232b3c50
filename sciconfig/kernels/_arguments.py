"""From the arguments of a call to those of its kernel, however they were passed."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from inspect import Parameter
from typing import Any, NamedTuple

from sciconfig._util.messages import show, suggest
from sciconfig.errors import InvalidValueError

Values = tuple[Any, ...]

_VARIABLE = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def _picker(indices: Sequence[int]) -> Callable[[Values], Values]:
    """The fastest function from a tuple to the tuple of these items."""
    start = indices[0] if indices else 0
    if list(indices) == list(range(start, start + len(indices))):
        return operator.itemgetter(slice(start, start + len(indices)))
    return operator.itemgetter(*indices)


def _spreader(indices: Sequence[int]) -> Callable[[Values], Values]:
    """The same, with the first item replaced by its fields if it has any."""
    first, rest = indices[0], _picker(indices[1:])

    def spread(values: Values) -> Values:
        data = values[first]
        return (data if isinstance(data, tuple) else (data,)) + rest(values)

    return spread


class _Argument(NamedTuple):
    """One argument of the plain function."""

    #: Its place among the positions that ``include_args`` counts, if it has one.
    position: int | None
    #: None for an item of ``*args``.
    name: str | None
    #: Where the call holds its value.
    source: int
    is_required: bool = False


class CallLayout:
    """What calls with as many positions and the same keywords have in common.

    Such a call's values are ``(*args, *kwargs.values(), *layout.defaults)``.
    """

    def __init__(self, parameters: Parameters, count: int, keywords: Sequence[str]) -> None:
        given = count + len(keywords)
        bound = parameters.signature.bind(*range(count), **dict(zip(keywords, range(count, given))))
        slots, self.defaults = _slots(parameters, bound.arguments, given)
        required = [slot.source for slot in slots if slot.is_required and slot.position is not None]
        #: ``args`` for ``shape_fn``, if some required arguments came by keyword.
        self.as_positions = None
        self.other_keywords = [k for i, k in enumerate(keywords, count) if i not in required]
        if len(self.other_keywords) < len(keywords):
            self.as_positions = _picker([0] * parameters.skipped + required)

        #: All arguments but ``self``, in the order of the signature.
        self.everything = _picker([slot.source for slot in slots])
        #: The name of each value but ``self``, by its place among the values.
        self.labels = {slot.source: slot.name or f"argument {slot.position}" for slot in slots}
        self.keyword_only = [str(slot.name) for slot in slots if slot.position is None]

        by_position, by_name = parameters.choose(slots)
        passed = by_position + by_name
        spreads = parameters.spreads and bool(by_position) and by_position[0].position == 0
        #: The kernel's arguments, and the names of the last of them.
        self.passed = (_spreader if spreads else _picker)([slot.source for slot in passed])
        self.names = [slot.name for slot in passed[spreads:]]
        self.by_name = len(by_name)
        self.left_out = [
            self.labels[slot.source] for slot in slots if slot.source < given and slot not in passed
        ]

    def cut(self, kernel: Callable[..., Any], count: int) -> int:
        """How many of its ``count`` arguments a kernel gets by position. The rest go by name.

        A kernel may give its parameters other names, or the same names in another order.
        """
        names = [None] * (count - len(self.names)) + self.names
        most: int = count - self.by_name
        try:
            signature = inspect.signature(getattr(kernel, "forward", kernel))
        except (TypeError, ValueError):
            return most
        own = [p.name for p in signature.parameters.values() if p.kind not in _VARIABLE]
        fitting: list[int] = []
        for cut in list(range(most, -1, -1)) + list(range(most + 1, count + 1)):
            keywords: Any = dict(zip(names[cut:], range(cut, count)))
            with suppress(TypeError):
                bound = signature.bind(*range(cut), **keywords).arguments
                if all(bound.get(name) == i for i, name in enumerate(names) if name in own):
                    return cut
                fitting.append(cut)
        if fitting:
            return fitting[0]
        listed = ", ".join(name or "_" for name in names)
        raise TypeError(f"a kernel that takes {signature} cannot be called with ({listed})")


def _slots(parameters: Parameters, sources: Any, given: int) -> tuple[list[_Argument], Values]:
    slots: list[_Argument] = []
    defaults: list[Any] = []
    for p in parameters.signature.parameters.values():
        position = len(slots) - parameters.skipped
        if p.kind is p.VAR_POSITIONAL:
            slots += [
                _Argument(i, None, s) for i, s in enumerate(sources.get(p.name, ()), position)
            ]
        elif p.kind is p.VAR_KEYWORD:
            slots += [_Argument(None, k, s) for k, s in sorted(sources.get(p.name, {}).items())]
        else:
            source = sources.get(p.name, given + len(defaults))
            if p.name not in sources:
                defaults.append(p.default)
            place = None if p.kind is p.KEYWORD_ONLY else position
            slots.append(_Argument(place, p.name, source, p.default is p.empty))
    return slots[parameters.skipped :], tuple(defaults)


class Parameters:
    """A plain function's signature, and which of its arguments a kernel receives."""

    def __init__(
        self, f: Callable[..., Any], positions: Any, names: Any, spreads: bool, is_method: bool
    ) -> None:
        self.spreads, self.skipped = spreads, int(is_method)
        self._owner = getattr(f, "__qualname__", None) or show(f)
        try:
            self.signature = inspect.signature(f)
        except ValueError:
            self.signature = inspect.signature(lambda *args, **kwargs: None)
        self.positions = None if positions is None else self._checked_positions(positions)
        self.names = None if names is None else self._checked_names(names)

    def _has(self, kind: Any) -> bool:
        return any(p.kind is kind for p in self.signature.parameters.values())

    def _checked_positions(self, given: Any) -> list[int]:
        found = list(range(given)) if type(given) is int else given
        found = list(found) if isinstance(found, Iterable) else [None]
        if any(type(i) is not int or i < 0 for i in found) or len(set(found)) < len(found):
            raise InvalidValueError(
                f"include_args = {show(given)} (on {self._owner}) is not a list of distinct "
                "positions. They count from zero, and not self."
            )
        kinds = [p.kind for p in self.signature.parameters.values()]
        count = sum(kind < Parameter.VAR_POSITIONAL for kind in kinds) - self.skipped
        if max(found, default=-1) >= count and not self._has(Parameter.VAR_POSITIONAL):
            raise InvalidValueError(
                f"include_args = {show(given)} is out of range: {self._owner} has {count} "
                "positional arguments. They count from zero, and not self."
            )
        return found

    def _checked_names(self, given: Any) -> list[str]:
        found: list[Any] = list(given) if isinstance(given, Iterable) else [None]
        if isinstance(given, str) or not all(isinstance(name, str) for name in found):
            raise InvalidValueError(
                f"include_kwargs = {show(given)} (on {self._owner}) is not a list of names."
            )
        known = list(self.signature.parameters)[self.skipped :]
        for name in found:
            if name not in known and not self._has(Parameter.VAR_KEYWORD):
                raise InvalidValueError(
                    f"include_kwargs has {name!r}, which is not an argument of {self._owner}. "
                    f"{suggest(name, known)}Choices: {', '.join(known)}."
                )
        return found

    def choose(self, slots: list[_Argument]) -> tuple[list[_Argument], list[_Argument]]:
        """The arguments that a kernel receives: those by position, and those by name."""
        placed = [slot for slot in slots if slot.position is not None]
        if self.positions is not None:
            first = [placed[i] for i in self.positions if i < len(placed)]
        elif self.names is None or any(slot.name is None for slot in placed):
            first = placed
        else:
            first = [slot for slot in placed if slot.is_required]
        if self.names is None:
            return first, [slot for slot in slots if slot.position is None]
        named = [slot for slot in slots if slot.name in self.names and slot not in first]
        if self.spreads and named and named[0].position == 0:
            return [named[0], *first], named[1:]
        return first, named
