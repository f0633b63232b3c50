"""``error_if``: the ops' rule for bad values, for the user's own functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sciconfig._transforms import active
from sciconfig._transforms.active import ops
from sciconfig._transforms.arguments import join, split
from sciconfig._transforms.placement import DevicePlacer
from sciconfig.errors import InvalidValueError


def error_if(x: Any, predicate: Any, message: str | Callable[[], str]) -> Any:
    """Raise if a condition holds. Inside ``jit``, ``vmap`` or a loop, give NaN instead.

    Args:
        x: A tensor or a tree.
        predicate: One boolean.
        message: The text of the error, or a function that gives it and may read tensors.

    Returns:
        ``x``. Where the predicate holds and cannot raise, its floats and their derivatives are
        NaN, and its integers have the smallest signed or the largest unsigned value.

    Raises:
        InvalidValueError: If the predicate holds, or is not one boolean.

    Example:
        >>> mass = sc.jit(lambda m: sc.error_if(m, m < 0, "The mass is negative."))
        >>> float(sc.to_numpy(mass(-1.0)))
        nan
    """
    from sciconfig._ops import value_checks

    active.load_for(x, predicate)
    if type(predicate) is bool:
        active.transforms().check_condition(predicate)
    holds = DevicePlacer(x).tensor(predicate)
    if ops.shape(holds) or active.operands().dtype_of(holds) != "bool":
        raise InvalidValueError(
            f"error_if's predicate is {active.operands().dtype_of(holds)} of shape "
            f"{ops.shape(holds)}, where one boolean is needed. Compare it, and reduce with xp.any."
        )

    def error() -> Exception:
        return InvalidValueError(message() if callable(message) else message)

    tensors, frame = split(x, holds)
    return join([value_checks.raise_or_mark(holds, y, error) for y in tensors], frame)
