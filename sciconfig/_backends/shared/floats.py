"""A default float that lives in the framework, where other code can change it too."""

from __future__ import annotations

from sciconfig._backends.contract.settings import FloatControl, Targets, Undo
from sciconfig._backends.keras.precision import KerasFloat
from sciconfig._util.messages import warn_once


class SharedFloat(FloatControl):
    """A backend gives ``held`` and ``hold``. This adds Keras, and the watch on other code."""

    #: What other code calls to change it, for the warning.
    switch = ""

    def __init__(self, has_policies: bool = True) -> None:
        self._keras = KerasFloat(has_policies)
        #: The setting, and the type that ``held`` gave once it was applied.
        self.value: str | None = None
        self._expected: str | None = None

    def held(self) -> str:
        """The type that the framework gives new tensors now."""
        raise NotImplementedError

    def hold(self, value: str) -> None:
        """Change the framework."""

    def apply(self, value: str, targets: Targets) -> None:
        self.hold(value)
        self._keras.apply(value)
        self.value, self._expected = value, self.held()

    def name(self) -> str:
        name = self.held()
        if name != self._expected and self._expected is not None:
            warn_once(
                ("float changed", name),
                f"default_float is {self.value!r}, but other code has changed {self.switch}, so "
                f"new tensors are {name}. Call set_default_float({self.value!r}) again after it.",
            )
        return name

    def read(self) -> str:
        return self.held()

    def snapshot(self) -> Undo:
        held, ours, restore_keras = (
            self.held(),
            (self.value, self._expected),
            self._keras.snapshot(),
        )

        def restore() -> None:
            self.hold(held)
            restore_keras()
            self.value, self._expected = ours

        return restore
