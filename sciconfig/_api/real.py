"""A float type that gives its dtype in any package."""

from __future__ import annotations

from typing import Any

from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import from_code
from sciconfig._settings.parsers import as_integer
from sciconfig._util.lazy import is_looking
from sciconfig._util.messages import show
from sciconfig.errors import ConfigError, InvalidValueError


class Real:
    """``Real(64)(np)`` is ``np.float64``, and ``Real(64)(torch)`` is ``torch.float64``.

    Args:
        precision: The number of bits: 16, 32 or 64.
    """

    def __init__(self, precision: int) -> None:
        self.precision = precision

    @property
    def name(self) -> str:
        """The name of the type, such as ``"float64"``."""
        return self._name

    def _set(self, name: str) -> None:
        self._name = name

    @property
    def precision(self) -> int:
        """The number of bits."""
        return 16 if self.name == "mixed" else int(self.name[-2:])

    @precision.setter
    def precision(self, bits: int) -> None:
        if as_integer(bits) not in (16, 32, 64):
            raise InvalidValueError(
                f"precision = {show(bits)} (from Real) is not a float's width. Choices: 16, 32, 64."
            )
        self._set(f"float{as_integer(bits)}")

    def set_float16(self) -> None:
        """Change the type to float16."""
        self._set("float16")

    def set_float32(self) -> None:
        """Change the type to float32."""
        self._set("float32")

    def set_float64(self) -> None:
        """Change the type to float64."""
        self._set("float64")

    def __call__(self, package: Any) -> Any:
        """Spell the type for a package.

        Args:
            package: A module such as ``numpy``, ``jax`` or ``torch``.

        Returns:
            That package's own object for the type.
        """
        name = self.name
        # JAX keeps its types in jax.numpy. NumPy has no bfloat16, so arrays hold it as float32.
        for alias in (name, "float32") if name == "bfloat16" else (name,):
            for place in ("", "numpy"):
                dtype = getattr(getattr(package, place, None) if place else package, alias, None)
                if dtype is not None:
                    return dtype
        raise InvalidValueError(
            f"{show(package)} has no {name}. Pass a package such as numpy, jax.numpy or torch."
        )

    def __repr__(self) -> str:
        return f"<Real {self.name}>"


class SharedReal(Real):
    """A view of the ``default_float`` setting."""

    def __init__(self) -> None:
        pass

    @property
    def name(self) -> str:
        return self._preview() if runtime.loaded is None and is_looking() else runtime.float_name()

    def _preview(self) -> str:
        """The setting, with no load."""
        try:
            return str(runtime.value("default_float"))
        except ConfigError:
            return "float32"

    def __repr__(self) -> str:
        return f"<Real {self.name if runtime.loaded else self._preview()}>"

    def _set(self, name: str) -> None:
        runtime.write(from_code({"default_float": name}, f"real.set_{name}"))


real = SharedReal()
