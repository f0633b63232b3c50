"""In TensorFlow 1, ``x == 0`` asks whether ``x`` is that object, and gives Python's False."""

from __future__ import annotations

import dis
import sys

from sciconfig._util.messages import warn
from sciconfig.errors import InvalidValueError


def _statement_compares() -> bool:
    """Whether the user's statement that led here holds == or != with anything but a string."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("sciconfig._"):
        frame = frame.f_back
    lines = dict(dis.findlinestarts(frame.f_code))
    line, operand = 0, None
    for step in dis.get_instructions(frame.f_code):
        line = lines.get(step.offset) or line
        is_here = line >= frame.f_lineno and step.offset < frame.f_lasti
        if (
            is_here
            and step.opname == "COMPARE_OP"
            and step.argval in ("==", "!=")
            and not isinstance(operand, str)
        ):
            return True
        operand = step.argval if step.opname == "LOAD_CONST" else None
    return False


def check_condition(condition: bool) -> None:
    message = (
        f"The condition is Python's {condition}. On TensorFlow 1, == and != give that for any "
        "tensor, since they compare identity. Use xp.equal or xp.not_equal. If a constant is "
        "meant, pass as_tensor(condition)."
    )
    if _statement_compares():
        raise InvalidValueError(message)
    warn(message)
