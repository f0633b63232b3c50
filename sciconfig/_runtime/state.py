"""The one mutable runtime, and its one write path: parse, check, apply, undo on failure."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec, FloatControl
from sciconfig._hardware import ranks
from sciconfig._runtime import randomness
from sciconfig._runtime.choice import DETECTED, Choice
from sciconfig._runtime.driver import Driver
from sciconfig._runtime.plan import Plan
from sciconfig._runtime.rollout import Drivers
from sciconfig._settings import environment
from sciconfig._settings.entries import Entry, Level, Stated
from sciconfig._settings.sources import Sources
from sciconfig._settings.table import SETTINGS, WITH_DEADLINE
from sciconfig._util import tracing
from sciconfig._util.messages import blame, caller, log, warn_once
from sciconfig.errors import ConfigError, TooLateError, UnsupportedError


class _Current(dict[str, Any]):
    """Values by name, worked out on first use, so that a hot path pays for one look-up."""

    def __missing__(self, name: str) -> Any:
        entry = runtime.entries().get(name)
        value = self[name] = SETTINGS[name].default if entry is None else entry.value
        return value


def _warn_if_overridden(entry: Entry, spec: BackendSpec, stated: Stated, sources: Sources) -> None:
    """A library's setter must not beat the user's variable or flag in silence."""
    if entry.level is not Level.CODE:
        return
    given = {each.name: each for each in sources.entries(spec)}
    user = stated.get((Level.FLAG, entry.name)) or given.get(entry.name)
    if user is None and entry.name == "backend":
        with suppress(ConfigError):
            user = (named := sources.backend()) and named.parsed()
    if user and user.level >= Level.VARIABLE and user.value != entry.value:
        warn_once(
            ("overridden", entry.name),
            f"{entry.name} = {entry.value!r} (from {entry.where}) overrides {user.value!r} from "
            f"{user.where}. Code that should yield to the user calls "
            f"set_defaults({entry.name}={entry.value!r}) instead.",
        )


class Runtime:
    def __init__(self) -> None:
        self.current = _Current()
        #: The backend, once its framework is imported and holds the settings.
        self.loaded: BackendSpec | None = None
        self.plan: Plan | None = None
        #: Kept from the load on, or from ``pin``. Until then each write reads them afresh.
        self.sources: Sources | None = None
        self.stated: Stated = {}
        #: Entered around each write that reaches the framework. ``sciconfig run`` sets it.
        self.around_apply: Callable[[Plan], AbstractContextManager[Any]] = nullcontext
        self._choice = Choice()
        self._closed: dict[str, str] = {}
        self._drivers = Drivers(self._choice)
        self._lock = threading.RLock()
        self._overrides: list[threading.Thread] = []
        self._traced: tuple[Any, ...] = ()
        self._float_name: Callable[[], str] = lambda: "float32"

    # Reading

    def backend(self) -> BackendSpec:
        """The backend. This fixes the choice, and loads nothing."""
        if self._choice.fixed is None:
            with self._lock:
                if self._choice.fixed is None:
                    entry = self._choice.choose(self.stated, Sources())
                    with blame("backend", entry.value, entry.where):
                        registry.require(registry.find(entry.value))
                    self._choice.fix(entry, f"the use of its name at {caller()[1]}")
        return self.loaded or self._drivers.spec(self.chosen_backend())

    def chosen_backend(self) -> Entry:
        """The backend that is fixed, or that would be if it were used now."""
        return self._choice.fixed or self._choice.choose(self.stated, Sources())

    def load(self) -> BackendSpec:
        """Import the framework and apply the settings, unless that is done."""
        if self.loaded is None:
            with self._lock:
                if self.loaded is None:
                    self._transact(self.stated, (), load=True)
        assert self.loaded is not None
        return self.loaded

    def entries(self) -> dict[str, Entry]:
        """The strongest entry for each setting that has one. Loads and fixes nothing."""
        if self.loaded and self.plan:
            return dict(self.plan.entries)
        sources = self.sources or Sources()
        return self._merge(self.stated, sources, self._choice.choose(self.stated, sources))

    def preview(self) -> Plan:
        """The plan in force, or the one that a load would apply now."""
        if self.loaded and self.plan:
            return self.plan
        entries = self.entries()
        return Plan(self._drivers.spec(entries["backend"]), entries, self.plan)

    def float_name(self) -> str:
        """The type of new tensors, as the framework has it now."""
        self.load()
        return self._float_name()

    def engine(self) -> str | None:
        """The parallel engine, or None in one process."""
        self.load()
        assert self.plan is not None
        return self.plan.targets.get("parallel_engine")

    def xla_jit(self) -> bool | None:
        """Settled only when asked, since looking for a GPU ends the choice of devices."""
        controls = self.load().controls
        return controls.xla(self.current["xla_jit"], self.engine())

    def trace_key(self) -> Hashable:
        """Differs whenever a setting that a trace freezes does."""
        if self.loaded is None:
            self.load()
        return self._traced, self._float_name()

    def driver(self, spec: BackendSpec) -> Driver:
        return self._drivers.of(spec)

    # Writing

    def write(self, entries: Iterable[Entry], load: bool | None = None) -> None:
        """Apply parsed entries, all or none. By default, load unless all have a deadline."""
        entries = list(entries)
        if load is None:
            load = any(e.level > Level.DEFAULT and e.name not in WITH_DEADLINE for e in entries)
        with self._writing():
            stated = {**self.stated, **{(entry.level, entry.name): entry for entry in entries}}
            is_urgent = any(e.name in WITH_DEADLINE and e.name != "backend" for e in entries)
            only_defaults = all(entry.level <= Level.DEFAULT for entry in entries)
            if only_defaults and not (load or is_urgent or self._choice.fixed):
                # A library's import must not read files, let alone fail on them.
                self.stated = stated
                self.current.clear()
            else:
                self._transact(stated, entries, load)

    def stage(self) -> None:
        """Hand over the settings with a deadline, from every source, and load nothing."""
        with self._writing():
            self._transact(self.stated, (), load=False)

    def pin(self) -> Sources:
        """Fix the backend, stage, and never read the files and variables again. Loads nothing."""
        self.backend()
        with self._lock:
            if self.sources is None:
                sources = Sources()
                self._transact(self.stated, (), load=False)
                self.sources = sources
            return self.sources

    def restate(self, stated: Stated) -> None:
        """Replace all that the program has stated, or refuse and change nothing."""
        with self._writing():
            self._transact(stated, (), load=True)

    def close(self, name: str, reason: str) -> None:
        """Note that the deadline of a setting with no control has passed."""
        self._closed.setdefault(name, reason)

    @contextmanager
    def override(self, entries: list[Entry]) -> Iterator[None]:
        """Apply entries for the length of a block."""
        for entry in entries:
            if entry.name in WITH_DEADLINE:
                with blame(entry.name, entry.value, entry.where):
                    raise UnsupportedError(
                        f"could not be undone, as it has a deadline "
                        f"({SETTINGS[entry.name].deadline}). Use configure() instead."
                    )
        keys = [(entry.level, entry.name) for entry in entries]
        with self._writing():
            before = self.stated
            if self.loaded is None and entries:
                self._vet_unloaded(entries)
            spec, seeds = self.load(), (Level.CODE, "random_seed") in keys
            restore_generators = randomness.snapshot(spec) if seeds else None
            self.write(entries)
            self._overrides.append(threading.current_thread())
        try:
            yield
        finally:
            with self._lock:
                self._overrides.pop()
                kept = {k: e for k, e in self.stated.items() if k not in keys}
                back = {k: e for k, e in before.items() if k in keys}
                self._transact({**kept, **back}, (), load=True, leaving=True)
                if restore_generators is not None:
                    restore_generators()

    def _vet_unloaded(self, entries: Iterable[Entry]) -> None:
        """Refuse what can be refused before a load, so that a refused override loads nothing."""
        merged = {**self.entries(), **{entry.name: entry for entry in entries}}
        spec = self._drivers.spec(merged["backend"])
        self.driver(spec).vet(Plan(spec, merged, self.plan), SETTINGS)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        tracing.refuse_inside_jit("Changing a setting", "Change it before the call.")
        with self._lock:
            if self._overrides and self._overrides[0] is not threading.current_thread():
                raise ConfigError(
                    f"Settings are shared by the whole process, and the thread "
                    f"{self._overrides[0].name!r} has an override open. Change them when it ends."
                )
            yield

    def _transact(
        self, stated: Stated, written: Collection[Entry], load: bool, leaving: bool = False
    ) -> None:
        sources = self.sources or Sources()
        backend = self._choice.choose(stated, sources)
        spec = self._drivers.spec(backend)
        # Once loaded, a mask that the program changes counts only if it asks for devices again.
        is_settled = self.loaded is not None and all(e.name != "devices" for e in written)
        plan = Plan(spec, self._merge(stated, sources, backend), self.plan, is_settled)
        self._refuse_closed(plan)
        # Asked for by name, a value is applied even if it was ours already: a seed restarts.
        again = {e.name for e in written if e.level >= Level.FLAG and plan.entries[e.name] == e}
        with ExitStack() as undo:
            undo.callback(environment.write, environment.written())
            if load or self.loaded:
                with self.around_apply(plan):
                    self._drivers.apply(
                        plan, self.plan if self.loaded else None, again, undo, leaving
                    )
            else:
                self._drivers.stage(plan, again, undo)
            for message in plan.warnings:
                warn_once(message, message)
            for name in {entry.name for entry in written if entry.level >= Level.FLAG}:
                _warn_if_overridden(plan.entries[name], plan.spec, stated, sources)
            undo.pop_all()
        is_first_load = load and self.loaded is None
        self._commit(plan, stated, sources if load or self.loaded else None)
        if is_first_load and plan.launch.size > 1:
            ranks.hooks().on_load()

    def _commit(self, plan: Plan, stated: Stated, sources: Sources | None) -> None:
        before = self.plan.entries if self.plan and (self.loaded or not sources) else {}
        for name, entry in plan.entries.items():
            is_in_force = sources or (name in WITH_DEADLINE and entry.source != DETECTED)
            if is_in_force and (name not in before or before[name].value != entry.value):
                log.info("%s = %r (from %s)", name, entry.value, entry.where)
        for name in before.keys() - plan.entries.keys():
            log.info("%s is unset again", name)
        self.plan, self.stated = plan, stated
        if sources is not None:
            traced = [n for n, row in SETTINGS.items() if row.traced or n in plan.spec.traced]
            self._traced = tuple(plan.targets.get(name, SETTINGS[name].default) for name in traced)
            control = plan.spec.controls.settings.get("default_float")
            if isinstance(control, FloatControl):
                self._float_name = control.name
            self.sources, self.loaded = sources, plan.spec
        self.current.clear()

    def _refuse_closed(self, plan: Plan) -> None:
        for name, reason in self._closed.items():
            if self.plan and plan.targets.get(name) != self.plan.targets.get(name):
                with plan.blame(name):
                    raise TooLateError(
                        f"cannot be applied: {reason}. Set it at the top of the program, or run "
                        f"with {SETTINGS[name].variable}={plan.value(name)}."
                    )

    def _merge(self, stated: Stated, sources: Sources, backend: Entry) -> dict[str, Entry]:
        spec = self._drivers.spec(backend)
        every = [*sources.entries(spec), *stated.values()]
        merged = {entry.name: entry for entry in sorted(every, key=lambda entry: entry.level)}
        merged["backend"] = backend
        return {name: merged[name] for name in SETTINGS if name in merged}

    def _after_fork(self) -> None:
        self._lock = threading.RLock()
        self._overrides = [threading.current_thread() for _ in self._overrides]


runtime = Runtime()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=runtime._after_fork)
