"""The one mutable runtime: the occasions on which settings change, and what needs a load."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Collection, Hashable, Iterable
from contextlib import suppress

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._backends.keras.packages import KERAS_PACKAGES
from sciconfig._runtime import overrides, seeding, validation
from sciconfig._runtime.framework import Recipient
from sciconfig._runtime.plan import Plan
from sciconfig._runtime.recipients import Reach
from sciconfig._runtime.write import Change, Writer
from sciconfig._settings.entries import Entry, Level, Stated
from sciconfig._settings.sources import Sources
from sciconfig._settings.table import SETTINGS, WITH_DEADLINE
from sciconfig._util import tracing
from sciconfig._util.imports import is_ready
from sciconfig._util.messages import blame, caller, is_importing
from sciconfig.errors import ConfigError, UnsupportedError


class Runtime(Writer):
    def __init__(self) -> None:
        super().__init__()
        #: The defaults that modules gave as they were imported. They will not be given again.
        self.defaults_from_imports: list[Entry] = []
        self._ended: list[object] = []

    # Reading, where that fixes the backend or loads it

    def backend(self) -> BackendSpec:
        """The backend. This fixes the choice, and loads nothing."""
        if self.choice.fixed is None:
            with self._lock:
                entry = self.chosen_backend()
                with blame("backend", entry.value, entry.where):
                    registry.require(registry.find(entry.value))
                self.choice.fix(entry, f"the use of its name at {caller()[1]}")
        return self.loaded or self._frameworks.named_by(self.chosen_backend()).spec

    def load(self) -> BackendSpec:
        """Import the framework and apply the settings, unless that is done."""
        if self.loaded is None:
            with self._lock:
                if self.loaded is None:
                    self._make(Change(self.stated), self._enforce)
        assert self.loaded is not None
        return self.loaded

    def load_for(self, *operands: object) -> None:
        """As ``load``. If no backend is named, the first tensor in these pytrees chooses it."""
        if self.loaded is None:
            with self._lock:
                self.choice.prefer(operands)
                self.load()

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

    # Writing

    def write(self, entries: Collection[Entry]) -> None:
        """Apply parsed entries. This loads, unless each is a default or has a deadline."""
        with self._lock:
            change = self._stating(entries)
            given = [entry for entry in entries if entry.level > Level.DEFAULT]
            has_hardware = any(e.name in WITH_DEADLINE and e.name != "backend" for e in entries)
            if any(entry.name not in WITH_DEADLINE for entry in given):
                self._make(change, self._enforce)
            elif given or has_hardware or self.choice.fixed:
                self._make_without_loading(change)
            else:  # A library's import must not fail on the user's files.
                self.stated = change.stated
                self.current.clear()
                with suppress(ConfigError):
                    self.catch_up(validation.carry_on)
            if len(given) < len(entries) and is_importing():
                self.defaults_from_imports += [e for e in entries if e.level is Level.DEFAULT]
            self._end_blocks()

    def stage(self, entries: Collection[Entry] = ()) -> None:
        """As ``write``, but it never loads. Settings with a deadline are handed over now."""
        with self._lock:
            self._make_without_loading(self._stating(entries))

    def restate(self, stated: Stated) -> None:
        """Replace all that the program has stated, or refuse and change nothing."""
        with self._lock:
            self._make_without_loading(self._stating(())._replace(stated=stated))

    def reread(self) -> None:
        """In a worker, take the sources anew, since its parent has sent other settings."""
        with self._lock:
            self.current.clear()
            if self.loaded:
                self._make(Change(self.stated, sources=Sources()), self._enforce)
            else:
                self.sources = None
                self.catch_up_or_warn()

    def pin(self) -> Sources:
        """Fix the backend, stage, and never read the variables again. Loads nothing."""
        self.backend()
        with self._lock:
            if self.sources is None:
                sources = Sources()
                self._make(Change(self.stated, sources=sources), self._stage)
                self.sources = sources
            return self.sources

    def expect_load(self) -> None:
        """From now on, write the variables that the backend needs even if no setting is given."""
        with self._lock:
            self._is_load_expected = True
            self._make_without_loading(Change(self.stated, on_refusal=validation.carry_on))

    def close(self, name: str, reason: str) -> None:
        """Note that the deadline of a setting with no control has passed."""
        self._closed.setdefault(name, reason)

    def rehearse(self, entries: Iterable[Entry] = ()) -> None:
        """Raise what a load with these entries would, as far as can be told without it."""
        merged = {**self.entries(), **{entry.name: entry for entry in entries}}
        framework = self._frameworks.named_by(merged["backend"])
        plan = Plan(framework.spec, merged, self.plan)
        with plan.blame("backend"):
            registry.require(plan.spec)
        validation.check(plan, [Recipient(framework, SETTINGS, validation.reject)])

    def _stating(self, entries: Collection[Entry]) -> Change:
        tracing.refuse_inside_jit("Changing a setting", "Change it before the call.")
        if self._blocks and self._blocks[0].thread is not threading.current_thread():
            raise ConfigError(
                f"Settings are shared by the whole process, and the thread "
                f"{self._blocks[0].thread.name!r} has an override open. Change them when it ends."
            )
        return Change({**self.stated, **{(e.level, e.name): e for e in entries}}, entries)

    def _make_without_loading(self, change: Change) -> None:
        self._make(change, self._enforce if self.loaded else self._stage)

    # Imports by other code

    def catch_up(self, on_refusal: Callable[[ConfigError], None], arriving: str = "") -> None:
        """Give the settings to packages imported since the last change, or to one ``arriving``."""
        # This runs under an import's lock, for which a thread that is loading may be waiting.
        if self.is_changing or not self._lock.acquire(timeout=1):
            return
        try:
            if not self.loaded:
                self._offer_seed_early()
            if self._is_anyone_waiting(arriving):
                self._make_without_loading(Change(self.stated, on_refusal=on_refusal))
        finally:
            self._lock.release()

    def catch_up_or_warn(self, arriving: str = "") -> None:
        """As ``catch_up``, where nothing may be raised. The first use of sciconfig will."""
        try:
            self.catch_up(validation.carry_on, arriving)
        except ConfigError as error:
            validation.carry_on(error)

    def _offer_seed_early(self) -> None:
        """The seed waits for no backend: given later, it would undo the program's own."""
        try:
            entries = self.entries()
        except ConfigError:  # The load raises it.
            return
        spec, entry = self._frameworks.named_by(entries["backend"]).spec, entries.get("random_seed")
        seed = None if entry is None else entry.value
        if seeding.is_due(spec, seed):
            seeding.offer(spec, seed)

    def _is_anyone_waiting(self, arriving: str) -> bool:
        if self.loaded:
            return not arriving
        if self.plan is not None or self.reach is not Reach.NAMED:
            return True
        frameworks = {spec.framework for spec in registry.built_in()}
        if not arriving and not any(map(is_ready, frameworks)):
            return False
        entries = self.entries()
        if len(entries) == 1 or not self._is_named(entries["backend"]):
            return False
        ours = self._frameworks.named_by(entries["backend"]).spec.framework
        return is_ready(ours) or arriving in (ours, *KERAS_PACKAGES)

    # Overrides

    def begin_override(self, ticket: object, entries: Collection[Entry]) -> None:
        """Apply entries until ``end_override`` is called with the same ticket."""
        for entry in entries:
            if entry.name in WITH_DEADLINE:
                with blame(entry.name, entry.value, entry.where):
                    raise UnsupportedError(
                        f"could not be undone, as it has a deadline "
                        f"({SETTINGS[entry.name].deadline}). Use configure() instead."
                    )
        with self._lock:
            change = self._stating(entries)
            if self.loaded is None and entries:
                self.rehearse(entries)  # So that a refused override loads nothing.
            spec, seeds = self.load(), any(entry.name == "random_seed" for entry in entries)
            block = overrides.Block(
                ticket,
                threading.current_thread(),
                [(entry, self.stated.get((entry.level, entry.name))) for entry in entries],
                seeding.snapshot(spec) if seeds else None,
            )
            self._make(change._replace(blocks=(*self._blocks, block)), self._enforce)
            self._end_blocks()

    def end_override(self, ticket: object) -> None:
        """It does nothing for a block that is not open, so it may be tried again."""
        with self._lock:
            self._ended.append(ticket)
            self._end_blocks()

    def _end_blocks(self) -> None:
        # The garbage collector may end a generator's block in the middle of another change.
        while self._ended and not self.is_changing:
            ticket = self._ended[0]
            if any(block.ticket is ticket for block in self._blocks):
                blocks, stated, restore = overrides.end(self._blocks, ticket, self.stated)
                if restore is not None:
                    restore()
                try:
                    self._make(Change(stated, (), validation.carry_on, blocks), self._enforce)
                except Exception:
                    self._blocks = blocks
                    raise
            del self._ended[0]

    def __reduce__(self) -> str:
        """By name, for a function that cloudpickle ships together with its globals."""
        return "runtime"

    def _before_fork(self) -> None:
        seeding.before_fork(self.loaded)

    def _after_fork(self) -> None:
        self._lock, thread = threading.RLock(), threading.current_thread()
        self._blocks = tuple(block._replace(thread=thread) for block in self._blocks)
        seeding.after_fork()


runtime = Runtime()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=runtime._before_fork, after_in_child=runtime._after_fork)
