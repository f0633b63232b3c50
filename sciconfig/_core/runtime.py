"""The one mutable runtime, and its one write path: parse, check, apply, undo on failure."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from importlib import import_module
from typing import Any

from sciconfig._core import environment, randomness, registry, tracing
from sciconfig._core.choice import DETECTED, Choice
from sciconfig._core.driver import Driver
from sciconfig._core.entries import Entry, Level, Stated
from sciconfig._core.imports import is_imported, is_installed
from sciconfig._core.messages import blame, caller, log, warn_once
from sciconfig._core.plan import Plan
from sciconfig._core.protocol import BackendSpec, FloatControl
from sciconfig._core.settings import SETTINGS
from sciconfig._core.sources import Sources
from sciconfig.errors import ConfigError, TooLateError, UnsupportedError

_WITH_DEADLINE = tuple(name for name, row in SETTINGS.items() if row.deadline)


class _Current(dict[str, Any]):
    """Values by name, worked out on first use, so that a hot path pays for one look-up."""

    def __missing__(self, name: str) -> Any:
        entry = runtime.entries().get(name)
        value = self[name] = SETTINGS[name].default if entry is None else entry.value
        return value


class Runtime:
    def __init__(self) -> None:
        self.current = _Current()
        #: The backend, once its framework is imported and holds the settings.
        self.loaded: BackendSpec | None = None
        self.plan: Plan | None = None
        #: Kept from the load on. Until then each write reads them afresh.
        self.sources: Sources | None = None
        self.stated: Stated = {}
        #: Entered around each write that reaches the framework. ``sciconfig run`` sets it.
        self.around_apply: Callable[[Plan], AbstractContextManager[Any]] = nullcontext
        self._choice = Choice()
        self._closed: dict[str, str] = {}
        self._drivers: dict[str, Driver] = {}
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
        return self.loaded or self._spec(self.chosen_backend())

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
        sources = Sources()
        return self._merge(self.stated, sources, self._choice.choose(self.stated, sources))

    def preview(self) -> Plan:
        """The plan in force, or the one that a load would apply now."""
        if self.loaded and self.plan:
            return self.plan
        entries = self.entries()
        return Plan(self._spec(entries["backend"]), entries, self.plan)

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
        if spec.name not in self._drivers:
            self._drivers[spec.name] = Driver(spec)
        return self._drivers[spec.name]

    # Writing

    def write(self, entries: Iterable[Entry], load: bool | None = None) -> None:
        """Apply parsed entries, all or none. By default, load unless all have a deadline."""
        entries = list(entries)
        if load is None:
            load = any(e.level > Level.DEFAULT and e.name not in _WITH_DEADLINE for e in entries)
        with self._writing():
            stated = {**self.stated, **{(entry.level, entry.name): entry for entry in entries}}
            is_urgent = any(e.name in _WITH_DEADLINE and e.name != "backend" for e in entries)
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
            if entry.name in _WITH_DEADLINE:
                with blame(entry.name, entry.value, entry.where):
                    raise UnsupportedError(
                        f"could not be undone, as it has a deadline "
                        f"({SETTINGS[entry.name].deadline}). Use configure() instead."
                    )
        keys = [(entry.level, entry.name) for entry in entries]
        with self.restoring(keys, generators=(Level.CODE, "random_seed") in keys, first=entries):
            yield

    @contextmanager
    def restoring(
        self,
        keys: Collection[tuple[Level, str]] | None = None,
        generators: bool = True,
        first: Collection[Entry] = (),
    ) -> Iterator[None]:
        """Write ``first``. After the block, put back what was stated under ``keys``, or all."""
        with self._writing():
            before = self.stated
            if self.loaded is None and first:
                self._vet_unloaded(first)
            spec = self.load()
            restore_generators = randomness.snapshot(spec) if generators else None
            self.write(first)
            self._overrides.append(threading.current_thread())
        try:
            yield
        finally:
            with self._lock:
                self._overrides.pop()
                kept = {k: e for k, e in self.stated.items() if keys is not None and k not in keys}
                back = {k: e for k, e in before.items() if keys is None or k in keys}
                self._transact({**kept, **back}, (), load=True, leaving=True)
                if restore_generators is not None:
                    restore_generators()

    def _vet_unloaded(self, entries: Iterable[Entry]) -> None:
        """Refuse what can be refused before a load, so that a refused override loads nothing."""
        merged = {**self.entries(), **{entry.name: entry for entry in entries}}
        spec = self._spec(merged["backend"])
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
        spec = self._spec(backend)
        plan = Plan(spec, self._merge(stated, sources, backend), self.plan)
        self._refuse_closed(plan)
        # Asked for by name, a value is applied even if it was ours already: a seed restarts.
        again = {e.name for e in written if e.level >= Level.FLAG and plan.entries[e.name] == e}
        with ExitStack() as undo:
            undo.callback(environment.write, environment.written())
            if load or self.loaded:
                with self.around_apply(plan):
                    self._apply(plan, again, undo, leaving)
            else:
                self._stage(plan, again, undo)
            self._warn(plan, stated, sources, again)
            undo.pop_all()
        is_first_load = load and self.loaded is None
        self._commit(plan, stated, sources if load or self.loaded else None)
        if is_first_load and plan.launch.size > 1:
            import_module("sciconfig.parallel._job").on_load()

    def _stage(self, plan: Plan, again: Collection[str], undo: ExitStack) -> None:
        """Before the load, hand over the settings with a deadline, and import nothing."""
        backend = plan.entries["backend"]
        if backend.level > Level.DEFAULT:
            with plan.blame("backend"):
                registry.require(plan.spec)
        # Until it is named, any framework may turn out to be the one. NumPy always takes part.
        is_open = backend.source == DETECTED and self._choice.fixed is None
        others = [
            spec
            for spec in registry.built_in()
            if spec != plan.spec and (is_installed(spec.framework) if is_open else not spec.handle)
        ]
        drivers = [self.driver(spec) for spec in (*others, plan.spec)]
        for driver in drivers:
            warnings = list(plan.warnings)
            is_chosen = driver.spec == plan.spec
            driver.accept(driver.vet(plan, _WITH_DEADLINE, lenient=not is_chosen), undo)
            plan.warnings = plan.warnings if is_chosen else warnings
        self._retire(drivers, undo)
        wanted = {name: text for d in drivers for name, text in d.variables(plan).items()}
        environment.write(wanted, insist=True)
        for driver in drivers:
            if is_imported(driver.spec.framework):
                driver.apply(plan, again, undo)
            else:
                driver.apply_at_import(plan, undo)

    def _retire(self, kept: Collection[Driver], undo: ExitStack) -> None:
        for driver in self._drivers.values():
            if driver not in kept and not is_imported(driver.spec.framework):
                driver.accept({}, undo)

    def _apply(self, plan: Plan, again: Collection[str], undo: ExitStack, leaving: bool) -> None:
        spec, driver = plan.spec, self.driver(plan.spec)
        if self.loaded is None:
            with plan.blame("backend"):
                registry.require(spec)
            self._retire([driver], undo)
        driver.accept(driver.vet(plan, SETTINGS, lenient=leaving), undo)
        insist = self.loaded is None or any(name in _WITH_DEADLINE for name in again)
        environment.write({**driver.controls.variables(), **driver.variables(plan)}, insist)
        if self.loaded is None:
            self._import(plan, driver, again, undo)
        driver.apply(plan, again, undo)
        seed = plan.value("random_seed")
        held = self.plan.value("random_seed") if self.loaded and self.plan else None
        if not leaving and ("random_seed" in again or seed != held):
            undo.callback(randomness.snapshot(spec))
            randomness.seed_all(spec, seed)
        driver.review(plan)

    def _import(self, plan: Plan, driver: Driver, again: Collection[str], undo: ExitStack) -> None:
        calls = [plan.entries[name].where for name in again]
        call = calls[0] if calls else f"its first use at {caller()[1]}"
        if not is_imported(plan.spec.framework):
            with plan.blame("backend"):
                driver.import_framework()
            if driver.controls.starts_at_import():
                # It has read our variables for good, whatever becomes of this write.
                driver.started_by = f"the load for {call}"
                read = {k: v for k, v in driver.accepted.items() if k in _WITH_DEADLINE}
                undo.pop_all()
                undo.callback(setattr, driver, "accepted", read)
            driver.accept(driver.vet(plan, SETTINGS), undo)
        self._choice.fix(plan.entries["backend"], call)
        driver.controls.prepare()

    def _commit(self, plan: Plan, stated: Stated, sources: Sources | None) -> None:
        before = self.plan.entries if self.plan and (self.loaded or not sources) else {}
        for name, entry in plan.entries.items():
            is_in_force = sources or (name in _WITH_DEADLINE and entry.source != DETECTED)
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

    def _warn(self, plan: Plan, stated: Stated, sources: Sources, again: Collection[str]) -> None:
        for message in plan.warnings:
            warn_once(message, message)
        from_code = [plan.entries[name] for name in again if plan.entries[name].level is Level.CODE]
        if not from_code:
            return
        flags = [entry for entry in stated.values() if entry.level is Level.FLAG]
        given = {entry.name: entry for entry in (*sources.entries(plan.spec), *flags)}
        for entry in from_code:
            user = given.get(entry.name)
            if user is None and entry.name == "backend":
                with suppress(ConfigError):
                    user = (named := sources.backend()) and named.parsed()
            if user and user.level >= Level.VARIABLE and user.value != entry.value:
                warn_once(
                    ("overridden", entry.name),
                    f"{entry.name} = {entry.value!r} (from {entry.where}) overrides "
                    f"{user.value!r} from {user.where}. Code that should yield to the user "
                    f"calls set_defaults({entry.name}={entry.value!r}) instead.",
                )

    def _refuse_closed(self, plan: Plan) -> None:
        for name, reason in self._closed.items():
            if self.plan and plan.targets.get(name) != self.plan.targets.get(name):
                with plan.blame(name):
                    raise TooLateError(
                        f"cannot be applied: {reason}. Set it at the top of the program, or run "
                        f"with {SETTINGS[name].variable}={plan.value(name)}."
                    )

    def _spec(self, entry: Entry) -> BackendSpec:
        known = self._drivers.get(entry.value)
        return known.spec if known else self.driver(registry.find(entry.value)).spec

    def _merge(self, stated: Stated, sources: Sources, backend: Entry) -> dict[str, Entry]:
        every = [*sources.entries(self._spec(backend)), *stated.values()]
        merged = {entry.name: entry for entry in sorted(every, key=lambda entry: entry.level)}
        merged["backend"] = backend
        return {name: merged[name] for name in SETTINGS if name in merged}

    def _after_fork(self) -> None:
        self._lock = threading.RLock()
        self._overrides = [threading.current_thread() for _ in self._overrides]


runtime = Runtime()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=runtime._after_fork)
