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


state = _Thread()


@contextmanager
def differentiating() -> Iterator[None]:
    state.derivatives += 1
    try:
        yield
    finally:
        state.derivatives -= 1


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
