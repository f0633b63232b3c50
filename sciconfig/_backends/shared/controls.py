"""Controls that are the same for several frameworks."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from sciconfig._backends.contract.settings import Control, Targets, Undo
from sciconfig._hardware import discovery, launcher, masks
from sciconfig._hardware.masks import Selection
from sciconfig._settings import environment
from sciconfig._util.imports import is_imported
from sciconfig._util.messages import warn_once
from sciconfig.errors import UnsupportedError

T = TypeVar("T")
#: Says why the framework's devices count as started, or gives None. It imports and starts nothing.
Started = Callable[[], "str | None"]
#: Packages whose threads only keep house.
_IDLE_OWNERS = (
    *("IPython", "ipykernel", "debugpy", "_pydevd_bundle", "pydevd", "execnet", "pytest_timeout"),
    *("tqdm", "rich", "logging", "multiprocessing.queues", "torch"),
)


class Mask(Control):
    """Hides GPUs through the driver's own mask."""

    is_shared = True
    #: True if ``apply`` points the framework at a rank's GPU. The other ranks' GPUs then stay
    #: in the mask, for a program that picks its GPU by its local rank.
    picks_own_gpu = False

    def __init__(self, started: Started) -> None:
        self._started = started

    def vendors(self) -> Collection[str]:
        """Whose GPUs this build of the framework can use. Empty if nobody's, or if unknown."""
        return ()

    def own_index(self, value: Selection) -> int:
        """The index of the GPU that the process computes on, among those that it sees."""
        return value.position if self.picks_own_gpu else 0

    def _in_mask(self, value: Selection) -> Selection:
        return value.among if self.picks_own_gpu and value.among else value

    def check(self, value: Selection, targets: Targets) -> None:
        if value == masks.APPLE_GPU:
            raise UnsupportedError(
                "is supported only on pytorch. With their Metal plugins, TensorFlow and JAX take "
                "Apple's GPU when devices is unset."
            )

    def can_use(self, value: Selection) -> bool:
        return value.vendor in self.vendors()

    def probe(self, value: Selection, targets: Targets) -> None:
        if value.ids and not value.is_optional and self.vendors() and not self.can_use(value):
            raise UnsupportedError(
                f"names {value.vendor} GPUs, and this build of the framework is for those of "
                f"{' and '.join(self.vendors())}. Install the other build, or write 'auto'."
            )

    def variables(self, value: Selection, targets: Targets) -> Mapping[str, str | None]:
        return dict(self._in_mask(value).variables)

    def too_late(self, value: Selection | None) -> str | None:
        reason = self._started()
        if discovery.cuda_started() or discovery.rocm_started():
            reason = f"{'CUDA' if discovery.cuda_started() else 'ROCm'} has already started"
        if reason is None or value == masks.APPLE_GPU:
            return None
        if value is None:
            wanted = masks.shown_entries(environment.inherited)
        else:
            wanted = self._in_mask(value).entries
        return None if wanted is not None and wanted == masks.shown_entries() else reason

    def read(self) -> str | None:
        entries = masks.shown_entries()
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


class CacheFolder(Control):
    """For ``compile_cache``. The frameworks make the folder late, and only log a failure."""

    def check(self, value: str, targets: Targets) -> None:
        existing = value
        while not os.path.lexists(existing) and os.path.dirname(existing) != existing:
            existing = os.path.dirname(existing)
        if not (os.path.isdir(existing) and os.access(existing, os.W_OK | os.X_OK)):
            raise UnsupportedError(
                f"cannot be used: {existing} is not a folder that can be written. Name another."
            )


class Blas(Control):
    """Limits every BLAS in the process. Data passes through NumPy on all backends."""

    #: For libraries that load later, such as SciPy's own BLAS, and for new threads.
    names: Sequence[str] = (
        "OMP_NUM_THREADS",
        "MKL_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    )

    #: The count that was in the variables when NumPy's BLAS loaded.
    _count_at_import: int | None = None

    def variables(self, value: int, targets: Targets) -> Mapping[str, str | None]:
        if not is_imported("numpy"):
            self._count_at_import = value
        return dict.fromkeys(self.names, str(value) if value else None)

    def apply(self, value: int, targets: Targets) -> None:
        found = libraries("blas")
        for library in found:
            library.set_num_threads(count(value))
        beyond = [library.prefix for library in found if library.num_threads > count(value)]
        if not found and is_imported("numpy") and value != self._count_at_import:
            beyond = ["NumPy's BLAS"]  # Apple's Accelerate has only its variable.
        if beyond and value and targets:
            warn_once(
                "BLAS without a limit",
                f"intra_op_threads = {value} does not reach {' or '.join(beyond)}, which takes no "
                "limit once it has loaded. Set it before NumPy is imported, or start Python with "
                f"OMP_NUM_THREADS={value} and VECLIB_MAXIMUM_THREADS={value}.",
            )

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


class OpenMp(Blas):
    """Also limits a framework on OpenMP, where each thread has a count that only it can change."""

    framework = ""
    _is_before_import = False

    def hold(self, threads: int) -> None:
        """Give the framework its count, for this thread."""
        raise NotImplementedError

    def check(self, value: int, targets: Targets) -> None:
        self._is_before_import |= not is_imported(self.framework)

    def apply(self, value: int, targets: Targets) -> None:
        is_change = count(value) != self.read() and not self._is_before_import
        self._is_before_import = False
        super().apply(value, targets)
        self.hold(count(value))
        others = _other_working_threads() if is_change and targets else []
        if others:
            warn_once(
                "threads that exist",
                f"intra_op_threads = {value} does not reach threads that have already computed "
                f"with {self.framework}, as {others[0]!r} may have: OpenMP keeps a count for "
                "each. Set it before you start them, or call set_num_threads() in each.",
            )

    def snapshot(self) -> Undo:
        threads = self.read() or 1
        return together(super().snapshot(), lambda: self.hold(threads))


def _other_working_threads() -> list[str]:
    def is_idle(thread: threading.Thread) -> bool:
        work = getattr(thread, "_target", None) or type(thread)
        return f"{getattr(work, '__module__', '')}.".startswith(
            tuple(f"{o}." for o in _IDLE_OWNERS)
        )

    others = (thread for thread in threading.enumerate() if thread != threading.current_thread())
    return [thread.name for thread in others if not is_idle(thread)]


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
    """The value that all GPUs share, for a framework that cannot tell them apart."""
    if len(set(values)) > 1:
        raise UnsupportedError(
            f"cannot be expressed: {framework} takes one {what} for all its GPUs. Give one "
            f"{what}, or choose a single GPU with the devices setting."
        )
    return values[0] if values else None


def index_after_own(own_gpu: int | None, index: int) -> int:
    """The framework's index for a GPU, where it may have been told to take a rank's own alone."""
    if own_gpu not in (None, index):
        raise ValueError(f"this rank computes on cuda:{own_gpu}, and Device('cuda') stands for it")
    return index if own_gpu is None else 0


def number_in(variable: str) -> int | None:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isascii() and text.isdigit() else None
