"""Controls that are the same for several frameworks."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from sciconfig._backends.contract.settings import Control, Targets, Undo
from sciconfig._hardware import discovery, launcher, masks
from sciconfig._hardware.masks import Selection
from sciconfig._settings import environment
from sciconfig.errors import UnsupportedError

T = TypeVar("T")
#: Says why the framework's devices count as started, or gives None. It imports and starts nothing.
Started = Callable[[], "str | None"]


class Mask(Control):
    """Hides cards through the driver's own mask."""

    is_shared = True

    def __init__(self, started: Started) -> None:
        self._started = started

    def variables(self, value: Selection, targets: Targets) -> Mapping[str, str | None]:
        return dict(value.variables)

    def too_late(self, value: Selection | None) -> str | None:
        reason = "CUDA has already started" if discovery.cuda_started() else self._started()
        if reason is None:
            return None
        wanted = masks.shown(environment.inherited) if value is None else value.entries
        return None if wanted is not None and wanted == masks.shown() else reason

    def read(self) -> str | None:
        entries = masks.shown()
        return None if entries is None else ",".join(entries) or "cpu"

    def snapshot(self) -> Undo:
        return lambda: None


class AtStart(Control):
    """A setting that the framework reads once, when it starts its devices."""

    def __init__(self, started: Started) -> None:
        self._started = started

    def too_late(self, value: Any) -> str | None:
        return self._started()

    def snapshot(self) -> Undo:
        return lambda: None


class Blas(Control):
    """Limits every BLAS in the process. Data passes through NumPy on all backends."""

    #: For libraries that load later, such as SciPy's own BLAS, and for new threads.
    names: Sequence[str] = (
        "OMP_NUM_THREADS",
        "MKL_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    )

    def variables(self, value: int, targets: Targets) -> Mapping[str, str | None]:
        return dict.fromkeys(self.names, str(value) if value else None)

    def apply(self, value: int, targets: Targets) -> None:
        for library in libraries("blas"):
            library.set_num_threads(count(value))

    def read(self) -> int | None:
        return max((int(library.num_threads) for library in libraries("blas")), default=None)

    def snapshot(self) -> Undo:
        counts = {library.filepath: library.num_threads for library in libraries("blas")}

        def restore() -> None:
            later = max(counts.values(), default=count(0))
            for library in libraries("blas"):
                library.set_num_threads(counts.get(library.filepath, later))

        return restore

    def as_if_unset(self) -> Undo:
        return lambda: self.apply(number_in("OMP_NUM_THREADS") or 0, {})


def libraries(kind: str) -> list[Any]:
    """The loaded thread pools of a kind, "blas" or "openmp"."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api=kind).lib_controllers)


def count(threads: int) -> int:
    """A thread count, with 0 worked out."""
    return threads or len(launcher.usable_cores())


def together(*steps: Undo) -> Undo:
    def undo() -> None:
        for step in steps:
            step()

    return undo


def one_for_all(values: Sequence[T], framework: str, what: str) -> T | None:
    """The value that all cards share, for a framework that cannot tell them apart."""
    if len(set(values)) > 1:
        raise UnsupportedError(
            f"cannot be expressed: {framework} takes one {what} for all its cards. Give one "
            f"{what}, or choose a single card with the devices setting."
        )
    return values[0] if values else None


def number_in(variable: str) -> int | None:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isascii() and text.isdigit() else None
