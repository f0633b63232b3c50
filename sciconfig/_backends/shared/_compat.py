"""What the backends need of CPython, and for which Python has no supported way."""

from __future__ import annotations

import dis
from types import FrameType


def is_formatting(frame: FrameType) -> bool:
    """Whether ``frame`` calls ``__float__`` for ``"%f" % x``, as ``logging`` does.

    In every version of Python, that call is just like the one from ``float(x)``, which must be
    refused or the derivative is wrong. Only a string's ``%`` makes it: a number's leaves the work
    to the tensor's ``__rmod__``.
    """
    return any(
        step.opname.endswith("_MODULO") or (step.opname == "BINARY_OP" and "%" in step.argrepr)
        for step in dis.get_instructions(frame.f_code)
        if step.offset == frame.f_lasti
    )
