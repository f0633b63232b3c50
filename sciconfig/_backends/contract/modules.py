"""What a framework's ``modules`` file defines, for ``functional`` and ``assign``."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from sciconfig._backends.contract.primitives import Tensor


class Weight(NamedTuple):
    #: The module's own tensor, and no copy.
    value: Tensor
    is_trainable: bool


class StateChanged(Exception):
    """The call would have updated the module. Its text names what."""


class Modules(Protocol):
    def weights(self, module: Any) -> dict[str, Weight]:
        """By name, with one entry for weights that are tied."""

    def call(self, module: Any, params: Mapping[str, Tensor], run: Callable[[Any], Any]) -> Any:
        """``run(module)``, as if it had these weights. It may raise ``StateChanged``."""

    def write(self, module: Any, params: Mapping[str, Tensor]) -> None:
        """The tensors have the shapes and dtypes of the weights, and nobody else holds them."""
