"""The primitives of the backend in use. Reading the first of them loads it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from sciconfig._backends.contract.primitives import Primitives
from sciconfig._backends.contract.transforms import Transforms
from sciconfig._ops.binding import bound
from sciconfig._ops.row import ROWS
from sciconfig._runtime.state import runtime
from sciconfig.errors import UnsupportedError


@cache
def _contract() -> Primitives:
    return Primitives(runtime.load().module("ops"))


class _Native(threading.local):
    """Each thread binds a name once, so that reading it again costs one look-up."""

    _stand_in: Callable[[str], Any] | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and not hasattr(Primitives, name):
            raise AttributeError(name)
        if self._stand_in is not None:
            return self._stand_in(name)
        module = runtime.load().module("ops")
        contract = _contract()
        found = None
        if name in ROWS:
            found = bound(ROWS[name], module, contract)
        if found is None:
            found = getattr(contract, name, None)
            if getattr(found, "__self__", None) is contract:  # It must compose repaired ops.
                found = found.__func__.__get__(self)  # type: ignore[union-attr]
        if found is None:
            raise UnsupportedError(f"{module.__name__} has no {name}. Use another backend.")
        return vars(self).setdefault(name, found)


if TYPE_CHECKING:

    class Native(Primitives):
        def __getattr__(self, name: str) -> Any: ...

    native: Native
else:
    native = _Native()


@contextmanager
def standing_in(stand_in: Callable[[str], Any]) -> Iterator[None]:
    """Have ``native.name`` be ``stand_in(name)`` in this thread, to run a rule on symbols."""
    bound = vars(native)
    kept = dict(bound)
    bound.clear()
    bound["_stand_in"] = stand_in
    try:
        yield
    finally:
        bound.clear()
        bound.update(kept)


@cache
def transforms() -> Transforms:
    """The backend's derivatives and compiler."""
    return Transforms(runtime.load().module("transforms"))
