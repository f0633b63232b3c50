"""What DeepXDE cannot work with, refused before it starts."""

from __future__ import annotations

from contextlib import suppress
from importlib import metadata

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._runtime.plan import Plan
from sciconfig._util.imports import is_installed
from sciconfig._util.messages import warn_once
from sciconfig.errors import BackendUnavailableError, UnsupportedError

TF1 = "tensorflow.compat.v1"
TENSORFLOWS = ("tensorflow", TF1)
BACKENDS = ("pytorch", "jax", *TENSORFLOWS, "paddle")
_TESTED = "1.15"


def check_package() -> None:
    if not is_installed("deepxde"):
        raise BackendUnavailableError(
            f"DeepXDE is not installed. Run `pip install 'deepxde=={_TESTED}.*'`."
        )
    # A checkout on the path has no metadata. It tells its version when it is imported.
    with suppress(metadata.PackageNotFoundError):
        check_version(metadata.version("deepxde"))


def check_version(version: str) -> None:
    if version.split(".")[:2] != _TESTED.split("."):
        warn_once(
            "deepxde version",
            f"DeepXDE {version} is untested: sciconfig is tested with DeepXDE {_TESTED}. If "
            f"anything fails, run `pip install 'deepxde=={_TESTED}.*'`.",
        )


def check_float(value: object) -> None:
    if value == "bfloat16":
        raise UnsupportedError(
            "does not work with DeepXDE, which keeps its points in NumPy arrays of that type. "
            "Choices: float16, float32, float64, mixed."
        )


def check_plan(plan: Plan) -> BackendSpec:
    """The backend, if DeepXDE can run on it with these settings."""
    if plan.spec.name not in BACKENDS:
        with plan.blame("backend"):
            raise UnsupportedError(
                f"does not work with DeepXDE, which has no networks for it. Choices: "
                f"{', '.join(BACKENDS)}. Install one, and name it with DDE_BACKEND."
            )
    with plan.blame("default_float"):
        check_float(plan.value("default_float"))
    return plan.spec
