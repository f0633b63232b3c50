"""Knows whether this thread is inside a function given to ``jit``."""

from __future__ import annotations

import threading

from sciconfig.errors import ConfigError


class _State(threading.local):
    #: ``jit`` raises this by one while the user's function runs, on every backend.
    depth = 0


state = _State()


def refuse_inside_jit(what: str, cure: str = "Do it outside, and pass the result in.") -> None:
    """Raise if a side effect is asked for where one backend would repeat it and another not."""
    if state.depth:
        raise ConfigError(
            f"{what} is not allowed inside jit: it would happen at every call on some backends "
            f"and only at the first on others. {cure}"
        )
