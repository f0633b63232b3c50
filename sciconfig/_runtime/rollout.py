"""Carry a plan to the frameworks: before the load to all that may be chosen, then to the one."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import ExitStack

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._runtime import randomness
from sciconfig._runtime.choice import DETECTED, Choice
from sciconfig._runtime.driver import Driver
from sciconfig._runtime.plan import Plan
from sciconfig._settings import environment
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.table import SETTINGS, WITH_DEADLINE
from sciconfig._util.imports import is_imported, is_installed
from sciconfig._util.messages import blame, caller


class Drivers:
    def __init__(self, choice: Choice) -> None:
        self._choice = choice
        self._by_name: dict[str, Driver] = {}

    def of(self, spec: BackendSpec) -> Driver:
        if spec.name not in self._by_name:
            self._by_name[spec.name] = Driver(spec)
        return self._by_name[spec.name]

    def spec(self, backend: Entry) -> BackendSpec:
        if backend.value not in self._by_name:
            with blame("backend", backend.value, backend.where):
                self.of(registry.find(backend.value))
        return self._by_name[backend.value].spec

    def stage(self, plan: Plan, again: Collection[str], undo: ExitStack) -> None:
        """Before the load, hand over the settings with a deadline, and import nothing."""
        backend = plan.entries["backend"]
        if backend.level > Level.DEFAULT:
            with plan.blame("backend"):
                registry.require(plan.spec)
        # Until it is named, any framework may turn out to be the one. NumPy always takes part.
        is_open = backend.source == DETECTED and self._choice.fixed is None
        others = [
            self.of(spec)
            for spec in registry.built_in()
            if spec != plan.spec and (is_installed(spec.framework) if is_open else not spec.handle)
        ]
        warnings = list(plan.warnings)
        for driver in others:
            driver.accept(driver.vet(plan, WITH_DEADLINE, lenient=True), undo)
        plan.warnings = warnings  # What another framework would refuse is of no interest yet.
        chosen = self.of(plan.spec)
        chosen.accept(chosen.vet(plan, WITH_DEADLINE), undo)
        drivers = [*others, chosen]
        self._retire(drivers, undo)
        wanted = {name: text for d in drivers for name, text in d.variables(plan).items()}
        environment.write(wanted, insist=True)
        for driver in drivers:
            if is_imported(driver.spec.framework):
                driver.apply(plan, again, undo)
            else:
                driver.apply_at_import(plan, undo)

    def _retire(self, kept: Collection[Driver], undo: ExitStack) -> None:
        for driver in self._by_name.values():
            if driver not in kept and not is_imported(driver.spec.framework):
                driver.accept({}, undo)

    def apply(
        self, plan: Plan, held: Plan | None, again: Collection[str], undo: ExitStack, leaving: bool
    ) -> None:
        """Take the framework from the plan that it holds, or from not loaded, to a new plan.

        When ``leaving`` an override, nothing is seeded and nothing may be refused.
        """
        spec, driver = plan.spec, self.of(plan.spec)
        if held is None:
            with plan.blame("backend"):
                registry.require(spec)
            self._retire([driver], undo)
        driver.accept(driver.vet(plan, SETTINGS, lenient=leaving), undo)
        insist = held is None or any(name in WITH_DEADLINE for name in again)
        environment.write({**driver.controls.variables(), **driver.variables(plan)}, insist)
        if held is None:
            self._import(plan, driver, again, undo)
        driver.apply(plan, again, undo)
        seed = plan.value("random_seed")
        is_new = "random_seed" in again or seed != (held and held.value("random_seed"))
        if is_new and not leaving:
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
                read = {k: v for k, v in driver.accepted.items() if k in WITH_DEADLINE}
                undo.pop_all()
                undo.callback(setattr, driver, "accepted", read)
            driver.accept(driver.vet(plan, SETTINGS), undo)
        self._choice.fix(plan.entries["backend"], call)
        driver.controls.prepare()
