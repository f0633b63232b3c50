"""What DeepXDE cannot work with, refused before it starts."""

from __future__ import annotations

from contextlib import suppress
from importlib import metadata

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._hardware import launcher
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
    """The backend, if DeepXDE can run on it with these settings and ranks."""
    if plan.spec.name not in BACKENDS:
        with plan.blame("backend"):
            raise UnsupportedError(
                f"does not work with DeepXDE, which has no networks for it. Choices: "
                f"{', '.join(BACKENDS)}. Install one, and name it with DDE_BACKEND."
            )
    with plan.blame("default_float"):
        check_float(plan.value("default_float"))
    if plan.launch.size > 1:
        _check_ranks(plan)
    return plan.spec


def _check_ranks(plan: Plan) -> None:
    engine = plan.targets["parallel_engine"]
    if plan.spec.name != TF1:
        cause = f"the backend is {plan.spec.name} (from {plan.entries['backend'].where})"
        cure = f"Run with DDE_BACKEND={TF1}"
    elif not is_installed("horovod"):
        cause, cure = "Horovod is not installed", "Install Horovod"
    elif engine != "horovod":
        cause, cure = f"the parallel engine is {engine}", "Set parallel_engine to horovod"
    elif plan.launch.launcher not in launcher.ON_MPI or not is_installed("mpi4py"):
        cause, cure = "that needs MPI to share out the points", "Install mpi4py and use mpirun"
    else:
        return
    size = next(f.size for f in launcher.FAMILIES if f.launcher == plan.launch.launcher)
    raise UnsupportedError(
        f"DeepXDE would train {plan.launch.size} unsynchronised copies (from {size}): it shares "
        f"gradients only through Horovod on {TF1}, and {cause}. {cure}, or start one process. "
        f"For copies that are meant to be independent, unset {size} in each."
    )
