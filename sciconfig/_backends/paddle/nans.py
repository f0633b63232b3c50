"""``check_nans`` on Paddle: its own switch."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import paddle

from sciconfig._backends.contract.settings import Undo
from sciconfig._backends.shared.nans import users_line

# At any other level it only prints.
_FLAGS = {"FLAGS_check_nan_inf": True, "FLAGS_check_nan_inf_level": 0}
_undos: list[dict[str, object]] = []


def turn_on() -> Undo:
    before = paddle.get_flags(list(_FLAGS))
    paddle.set_flags(_FLAGS)
    _undos.append(before)
    return lambda: paddle.set_flags(_undos.pop())


def current_line() -> str | None:
    """The user's line, while the check is on. Paddle notes it only for its own ops."""
    return users_line() if _undos else None


@contextmanager
def naming(op: str, line: str | None) -> Iterator[None]:
    """Around the rule of an op that was called at this line."""
    try:
        yield
    except RuntimeError as error:
        if line is None:
            raise
        raise RuntimeError(f"In the derivative of {op}, at {line}: {error}") from None
