"""Hooks in multiprocessing and joblib, which offer none, that send the settings to their workers.

They send nothing for a program that has no setting, and leave alone a version that has moved what
they wrap.
"""

from __future__ import annotations

import functools
import sys
from importlib import import_module

TYPE_CHECKING = False  # As typing's, without the cost of importing it.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _CallOnUnpickle:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._call = function, args

    def __reduce__(self) -> Any:
        return self._call


def hook_spawn(spawn: Any, is_in_use: Callable[[], bool]) -> None:
    """A new process unpickles these data first, before it imports the script."""
    prepare = getattr(spawn, "get_preparation_data", None)
    if prepare is None:
        return

    @functools.wraps(prepare)
    def get_preparation_data(name: str, *args: Any, **kwargs: Any) -> Any:
        data = prepare(name, *args, **kwargs)
        # The fork server asks under this name, and is no worker.
        if name != "ignore" and is_in_use():
            from sciconfig._api import workers

            exported = workers.export_to_worker()
            if exported is not None:
                # Loky's workers count by the task, so that it does not matter how many there are.
                number = 0 if "loky" in spawn.__name__ else workers.take_numbers(1)
                path = data.get("sys_path", sys.path)  # It may be what makes sciconfig importable.
                data["sciconfig"] = (
                    _CallOnUnpickle(setattr, _CallOnUnpickle(import_module, "sys"), "path", path),
                    _CallOnUnpickle(workers.inherit, exported, number),
                )
        return data

    spawn.get_preparation_data = get_preparation_data


def hook_joblib(joblib: Any, is_in_use: Callable[[], bool]) -> None:
    """joblib keeps its workers between calls, so each batch of tasks brings the settings along."""
    batch = getattr(joblib.parallel, "BatchedCalls", None)
    loky = getattr(joblib.parallel, "LokyBackend", None)
    if batch is None or loky is None or not hasattr(loky, "_prepare_worker_env"):
        return
    make, reduce, prepare_variables = batch.__init__, batch.__reduce__, loky._prepare_worker_env

    def make_batch(self: Any, *args: Any, **kwargs: Any) -> None:
        make(self, *args, **kwargs)
        self._sciconfig_items = None
        # A worker makes the batch again as it unpickles it, and leaves this as it is.
        if is_in_use():
            from sciconfig._api import workers

            self._sciconfig_items = workers.with_settings(self.items)

    def reduce_batch(self: Any) -> Any:
        """Only a batch that leaves the process is pickled. Threads share the settings."""
        kind, (items, *rest) = reduce(self)
        return kind, (self._sciconfig_items or items, *rest)

    def worker_variables(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Other variables make joblib start other workers, as a setting with a deadline needs."""
        variables = prepare_variables(self, *args, **kwargs)
        if is_in_use():
            from sciconfig._api import workers

            variables.update(workers.pool_variables())
        return variables

    batch.__init__, batch.__reduce__ = make_batch, reduce_batch
    loky._prepare_worker_env = worker_variables
