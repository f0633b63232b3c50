"""Keras on another framework than the backend's: it would copy our tensors through NumPy."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._backends.keras import packages

_FRAMEWORKS = ("torch", "jax", "tensorflow")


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
    """What is wrong and how to fix it, or None if they agree. This imports nothing."""
    theirs = _framework_of_keras()
    if theirs == spec.framework:
        return None
    hint = (
        f"Run with KERAS_BACKEND={spec.framework}"
        if spec.framework in _FRAMEWORKS
        else "Use the backend that KERAS_BACKEND names"
    )
    return (
        f"Keras runs on {theirs}, and the backend is {spec.name}, so a Keras model cannot take "
        f"its tensors or be differentiated. {hint}."
    )
