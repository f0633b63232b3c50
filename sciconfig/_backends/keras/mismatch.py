"""Keras on another framework than the backend's: it would copy our tensors through NumPy."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._backends.keras import packages
from sciconfig.errors import UnsupportedError

_FRAMEWORKS = ("torch", "jax", "tensorflow")
_guarded: set[Any] = set()


def _framework_of_keras() -> str:
    """The one that Keras 3 runs on, or would if it were imported now."""
    keras = packages.keras3()
    if keras is not None:
        return str(keras.backend.backend())
    named = "tensorflow"
    folder = os.environ.get("KERAS_HOME", os.path.join("~", ".keras"))
    path = os.path.expanduser(os.path.join(folder, "keras.json"))
    with suppress(OSError, ValueError, KeyError, TypeError), open(path, "rb") as file:
        named = json.load(file)["backend"]
    return os.environ.get("KERAS_BACKEND") or str(named)


def is_keras_3_installed() -> bool:
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        return not metadata.version("keras").startswith("2.")
    return False


def describe(spec: BackendSpec) -> str | None:
    """What is wrong and how to mend it, or None if they agree. This imports nothing."""
    theirs = _framework_of_keras()
    if theirs == spec.framework:
        return None
    cure = (
        f"Run with KERAS_BACKEND={spec.framework}"
        if spec.framework in _FRAMEWORKS
        else "Use the backend that KERAS_BACKEND names"
    )
    return (
        f"Keras runs on {theirs}, and the backend is {spec.name}, so a Keras model cannot take "
        f"its tensors or be differentiated. {cure}."
    )


def guard(spec: BackendSpec) -> None:
    """Have the layers of a mismatched Keras refuse our tensors. Arrays still go through."""
    keras = packages.keras3()
    message = None if keras is None or keras in _guarded else describe(spec)
    if message is None:
        return
    _guarded.add(keras)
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
