"""Knows whether this thread is inside a function given to ``jit``."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sciconfig.errors import ConfigError

DRAW_WITH_A_KEY = (
    "Draw with a key of sciconfig.random: make `key = random.key('noise')` outside and pass it in, "
    "write `key, subkey = random.split(key)` and `random.normal(subkey, shape)`, and return `key`."
)


class _Thread(threading.local):
    #: ``jit`` raises this by one while the user's function runs, on every backend.
    depth = 0
    #: How many functions are being differentiated, where tensors may share memory with arrays.
    derivatives = 0
    #: While a function is traced, this is told of each dataclass that is taken apart as a tree.
    on_open: Callable[[Any], None] | None = None
    #: While one op is compiled for usual values, the flags that were taken to be all false.
    assumed: list[Any] | None = None


state = _Thread()
#: The thread-local objects that a derivative's rule must find as the caller left them.
carried: list[threading.local] = [state]


class _Owner(threading.local):
    #: The attributes of each of ``carried``, in the thread for which this one works.
    states: list[dict[str, Any]] | None = None


_owner = _Owner()


def thread_states() -> list[dict[str, Any]]:
    """A live view of this thread's state, for ``working_for``."""
    return _owner.states or [vars(each) for each in carried]


@contextmanager
def working_for(states: list[dict[str, Any]]) -> Iterator[None]:
    """Take on the state of another thread, which waits for this one."""
    own = [vars(each) for each in carried]
    kept, before = [dict(each) for each in own], _owner.states

    def take(sources: list[dict[str, Any]]) -> None:
        for target, source in zip(own, [*map(dict, sources)]):
            target.clear()
            target.update(source)

    try:
        take(states)
        _owner.states = states
        yield
    finally:
        take(kept)
        _owner.states = before


class differentiating:
    """A class, since it is entered at each step, and a generator takes five times as long."""

    def __enter__(self) -> None:
        state.derivatives += 1

    def __exit__(self, *error: object) -> None:
        state.derivatives -= 1


@contextmanager
def assuming() -> Iterator[list[Any]]:
    """Gives a list of flags. What is computed inside holds only if none of them is set."""
    before, state.assumed = state.assumed, []
    try:
        yield state.assumed
    finally:
        state.assumed = before


class SideEffect(Exception):
    """A function must run in plain Python, and has not run yet. The text says what it does."""


def hint_for(effect: object, otherwise: str) -> str:
    """What to do about a side effect, given its description."""
    return DRAW_WITH_A_KEY if "draws from " in str(effect) else otherwise


def refuse_inside_jit(what: str, hint: str = "Do it outside, and pass the result in.") -> None:
    """Raise if a side effect is asked for where one backend would repeat it and another not."""
    if state.depth:
        raise ConfigError(
            f"{what} is not allowed inside jit: it would happen at every call on some backends "
            f"and only at the first on others. {hint}"
        )
