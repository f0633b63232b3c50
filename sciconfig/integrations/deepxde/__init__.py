"""Run an unmodified DeepXDE with sciconfig as its ``config`` and ``backend``."""

from __future__ import annotations

import sys

from sciconfig._api import workers
from sciconfig._runtime.backend_choice import DETECTED
from sciconfig._runtime.state import runtime
from sciconfig._util.imports import is_imported
from sciconfig._util.messages import caller
from sciconfig.errors import TooLateError
from sciconfig.integrations.deepxde import _checks
from sciconfig.integrations.deepxde._hook import finder

__all__ = ["install"]


def install() -> None:
    """Make the next ``import deepxde`` use sciconfig. A second call does nothing.

    This loads no framework and fixes no choice, so the lines before that import may still name a
    backend or devices.
    """
    if finder in sys.meta_path:
        return
    if is_imported("deepxde"):
        raise TooLateError(
            f"install() at {caller()[1]} is too late: DeepXDE is already imported, and has bound "
            "its own config and backend. Call it before `import deepxde`, or start the script "
            "with `sciconfig run --deepxde`."
        )
    _checks.check_package()
    backend = runtime.chosen_backend()
    # A framework that was only detected is judged at the import, as the script may name another.
    if backend.source != DETECTED or backend.value not in _checks.BACKENDS:
        _checks.check_plan(runtime.preview())
        # A script may import TensorFlow before DeepXDE, and that import settles its Keras.
        runtime.expect_load()
    sys.meta_path.insert(0, finder)
    workers.also_run.append(_install_in_worker)


def _install_in_worker() -> None:
    if not is_imported("deepxde"):
        install()
