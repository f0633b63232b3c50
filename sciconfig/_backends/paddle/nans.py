"""``check_nans`` on Paddle: its own switch."""

from __future__ import annotations

import paddle

from sciconfig._backends.contract.settings import Undo

# At any other level it only prints.
_FLAGS = {"FLAGS_check_nan_inf": True, "FLAGS_check_nan_inf_level": 0}


def turn_on() -> Undo:
    before = paddle.get_flags(list(_FLAGS))
    paddle.set_flags(_FLAGS)
    return lambda: paddle.set_flags(before)
