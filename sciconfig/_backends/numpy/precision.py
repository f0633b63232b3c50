"""The default float on NumPy, which has none of its own."""

from __future__ import annotations

from sciconfig._backends.contract.settings import Targets
from sciconfig._backends.shared.floats import SharedFloat
from sciconfig.errors import UnsupportedError

_CHOICES = ("float16", "float32", "float64")
_name = "float32"


def default_name() -> str:
    return _name


class Float(SharedFloat):
    def check(self, value: str, targets: Targets) -> None:
        if value not in _CHOICES:
            raise UnsupportedError(
                f"is not supported: NumPy cannot compute in it. Choices: {', '.join(_CHOICES)}."
            )

    def hold(self, value: str) -> None:
        global _name
        _name = value

    def held(self) -> str:
        return _name

    name = held  # No other code can change it.
