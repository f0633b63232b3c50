"""The default float on NumPy, which has none of its own."""

from __future__ import annotations

from sciconfig._backends.contract.settings import FloatControl, Targets
from sciconfig.errors import UnsupportedError

_CHOICES = ("float16", "float32", "float64")
_name = "float32"


def default_name() -> str:
    return _name


class Float(FloatControl):
    def check(self, value: str, targets: Targets) -> None:
        if value not in _CHOICES:
            raise UnsupportedError(
                f"is not supported: NumPy cannot compute in it. Choices: {', '.join(_CHOICES)}."
            )

    def apply(self, value: str, targets: Targets) -> None:
        global _name
        _name = value

    def read(self) -> str:
        return _name
