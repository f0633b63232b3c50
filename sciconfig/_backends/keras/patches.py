"""What sciconfig replaces in Keras. It stays for the rest of the process.

Every Keras 3 that runs on another framework than the backend's copies our tensors through NumPy,
which cuts their derivatives in silence.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._backends.keras import mismatch, packages
from sciconfig.errors import UnsupportedError

_patched: set[Any] = set()


def refuse_foreign_tensors(spec: BackendSpec) -> None:
    """Have the layers of a mismatched Keras refuse our tensors. Arrays still go through."""
    keras = packages.keras3()
    message = None if keras is None or keras in _patched else mismatch.describe(spec)
    if message is None:
        return
    _patched.add(keras)
    # NumPy's tensors are plain arrays, but for those that are being differentiated.
    home = "autograd" if spec.framework == "numpy" else spec.framework

    def refusing(call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def checked(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
            leaves = keras.tree.flatten([args, kwargs])
            if any(type(leaf).__module__.startswith(home) for leaf in leaves):
                raise UnsupportedError(message)
            return call(layer, *args, **kwargs)

        return checked

    for name in ("__call__", "stateless_call"):
        setattr(keras.layers.Layer, name, refusing(getattr(keras.layers.Layer, name)))
