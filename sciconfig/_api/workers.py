"""Settings for the workers of multiprocessing and joblib, where they rank as the strongest file."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from sciconfig._api import child_environment, isolation
from sciconfig._runtime import seeding
from sciconfig._runtime.backend_choice import DETECTED
from sciconfig._runtime.state import runtime
from sciconfig._settings import environment
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.files import ConfigFile
from sciconfig._settings.sources import FILE_VARIABLE, Sources, read_variables
from sciconfig._settings.table import WITH_DEADLINE
from sciconfig._util.messages import warn_once
from sciconfig.errors import ConfigError

#: Functions that pickle. Each worker calls them as it starts, and again before each joblib task.
also_run: list[Callable[[], None]] = []

Task = tuple[Callable[..., Any], Any, Any]


class WorkerSettings(NamedTuple):
    files: list[ConfigFile]
    #: What the parent's variables and code have said.
    entries: dict[str, Entry]
    #: The variables as the parent read them. A worker obeys only those that differ.
    variables: dict[str, tuple[str, str]]
    also_run: list[Callable[[], None]]


class _Process:
    #: A reused worker must also hear that the settings have been taken back.
    has_exported = False
    exported: WorkerSettings | None = None
    #: The settings with a deadline that an earlier task chose, and that could not be undone.
    left_by_a_task: Iterable[Entry] = ()


# In the parent


def export_to_worker() -> WorkerSettings | None:
    """None if there is nothing to pass on, or a mistake that the worker will meet by itself."""
    try:
        sources, entries = runtime.sources or Sources(), runtime.entries()
    except ConfigError:
        return None
    backend = entries["backend"]
    if backend.source == DETECTED and runtime.choice.fixed is None:
        del entries["backend"]
    if not (entries or also_run or _Process.has_exported):
        return None
    _Process.has_exported = True
    # A file's entry is left to the file, whose tables for the worker's own backend may differ.
    paths = {file.path for file in sources.files}
    own = {n: e for n, e in entries.items() if e.source not in paths or e.level is not Level.FILE}
    if "backend" in entries:
        source = "the parent process" if backend.source == DETECTED else backend.source
        own["backend"] = backend._replace(source=source, level=Level.FILE)
    gpus = runtime.plan and runtime.plan.targets.get("devices")
    if runtime.plan and gpus and dict(gpus.variables).keys() & environment.written().keys():
        for name, value in child_environment.within_our_mask(runtime.plan).items():
            if name in entries:
                own[name] = entries[name]._replace(value=value)
    own = {name: e._replace(level=min(e.level, Level.FILE)) for name, e in own.items()}
    return WorkerSettings(sources.files, own, sources.variables, list(also_run))


def take_numbers(count: int) -> int:
    """The first of so many numbers for workers or tasks, which count from the last seeding."""
    first = seeding.seed_state.workers_started
    seeding.seed_state.workers_started += count
    # Those that a worker starts itself must not repeat its siblings'.
    return first + (seeding.worker_number + seeding.seed_state.fork) * 1_000_003


def with_settings(tasks: list[Task]) -> list[Task] | None:
    is_unpickled = any(function is _run_task for function, _, _ in tasks)
    exported = None if is_unpickled else export_to_worker()
    if exported is None:
        return None
    numbered = enumerate(tasks, take_numbers(len(tasks)))
    return [(_run_task, (exported, number, *task), {}) for number, task in numbered]


def pool_variables() -> dict[str, str]:
    """They differ whenever a setting does that a worker cannot change once it is at work."""
    with suppress(ConfigError):
        entries = runtime.entries()
        if entries["backend"].source == DETECTED and runtime.choice.fixed is None:
            del entries["backend"]
        fixed = [f"{name}={entries[name].value}" for name in WITH_DEADLINE if name in entries]
        return {"_SCICONFIG_POOL": " ".join(fixed)} if fixed else {}
    return {}


# In the worker


def _take(exported: WorkerSettings) -> bool:
    """True if it differs from the last one."""
    if _Process.exported is None:
        Sources.parents_variables = exported.variables
    is_new = exported != _Process.exported
    if is_new:
        named = read_variables().get(FILE_VARIABLE)
        has_own_file = named is not None and named != Sources.parents_variables.get(FILE_VARIABLE)
        Sources.pinned_files = None if has_own_file else exported.files
        Sources.inherited = exported.entries
    _Process.exported = exported
    for function in exported.also_run:
        function()
    return is_new


def inherit(exported: WorkerSettings, number: int) -> None:
    """Take the parent's settings. This loads nothing, and leaves the backend open."""
    seeding.begin_task(number)
    if _take(exported):
        runtime.reread()
    elif seeding.seed_state.seed is not None:
        runtime.catch_up_or_warn()


def _run_task(
    exported: WorkerSettings, number: int, function: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """Each task starts from the parent's settings, whichever worker gets it."""
    inherit(exported, number)
    mark = isolation.mark()
    try:
        return function(*args, **kwargs)
    finally:
        for entry in _Process.left_by_a_task:
            parents = exported.entries.get(entry.name)
            is_repeated = runtime.stated.get((entry.level, entry.name)) is not entry
            if not is_repeated and (parents is None or parents.value != entry.value):
                warn_once(
                    ("left by a task", entry.name),
                    f"This task ran with {entry.name} = {entry.value!r}, which an earlier task in "
                    f"the same worker chose with {entry.where}. Choose it in the parent instead.",
                )
        kept = isolation.go_back(mark)
        _Process.left_by_a_task = {e.name: e for e in (*_Process.left_by_a_task, *kept)}.values()
