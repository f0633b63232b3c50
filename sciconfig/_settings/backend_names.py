"""The words that name a backend, in a file, a variable or a call. This loads no backend."""

from __future__ import annotations

from typing import Any

from sciconfig._settings.parsers import fold
from sciconfig._util.imports import entry_points
from sciconfig._util.messages import suggest
from sciconfig.errors import InvalidValueError

ENTRY_POINT_GROUP = "sciconfig.backends"
#: The built-in backends, each with its other names.
ALIASES = {
    "numpy": ("np",),
    "pytorch": ("torch",),
    "jax": (),
    "tensorflow": ("tf", "tf2"),
    "tensorflow.compat.v1": ("tf1",),
    "paddle": ("paddlepaddle",),
}
#: The backend behind ``sciconfig check``. It is used only when named, and stands in no list.
STRICT = "strict"
#: Rasa's names for three settings, which count on both TensorFlows.
TENSORFLOW_VARIABLES = {
    "TF_GPU_MEMORY_ALLOC": "gpu_memory",
    "TF_INTRA_OP_PARALLELISM_THREADS": "intra_op_threads",
    "TF_INTER_OP_PARALLELISM_THREADS": "inter_op_threads",
}


def key(name: str) -> str:
    """The form in which two aliases of a name are equal."""
    return fold(name).replace("_", ".")


def _built_in(text: str) -> str | None:
    return next((name for name, others in ALIASES.items() if key(text) in (name, *others)), None)


def outside() -> dict[str, Any]:
    """The entry points of outside backends, by name. They cannot replace a built-in one."""
    points = entry_points(ENTRY_POINT_GROUP)
    return {point.name: point for point in points if _built_in(point.name) is None}


def names() -> list[str]:
    """Every backend's name, installed or not."""
    return [*ALIASES, *sorted(outside())]


def named_by(text: str) -> str | None:
    """The backend with this name or alias, in any letter case."""
    return _built_in(text) or next(
        (name for name in (*outside(), STRICT) if key(name) == key(text)), None
    )


def parse_backend(value: object) -> str:
    name = named_by(value) if isinstance(value, str) else None
    if name is None:
        choices = names()
        hint = suggest(fold(value), choices) if isinstance(value, str) else ""
        raise InvalidValueError(f"is not a backend. {hint}Choices: {', '.join(choices)}.")
    return name
