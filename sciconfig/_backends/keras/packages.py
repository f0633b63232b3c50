"""Which of Keras 3 and Keras 2 the program has imported. The two keep separate state."""

from __future__ import annotations

import sys
from typing import Any

KERAS_PACKAGES = ("keras", "tf_keras")


def keras_modules() -> list[Any]:
    found = (sys.modules.get(name) for name in KERAS_PACKAGES)
    return [keras for keras in found if getattr(keras, "layers", None) is not None]


def is_keras3(keras: Any) -> bool:
    return hasattr(keras.backend, "standardize_dtype")


def keras3() -> Any:
    return next(filter(is_keras3, keras_modules()), None)


def keras2_modules() -> list[Any]:
    return [keras for keras in keras_modules() if not is_keras3(keras)]
