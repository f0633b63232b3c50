"""The one write path. Entries arrive parsed; then come plan, check and apply, all or none."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack
from typing import Any, NamedTuple

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import FloatControl
from sciconfig._backends.keras import patches as keras_patches
from sciconfig._hardware import ranks
from sciconfig._runtime import apply, recipients, report, seeding, validation
from sciconfig._runtime.backend_choice import DETECTED
from sciconfig._runtime.framework import Recipient
from sciconfig._runtime.overrides import Block
from sciconfig._runtime.plan import Plan
from sciconfig._runtime.view import SettingsView
from sciconfig._settings import environment
from sciconfig._settings.entries import Entry, Level, Stated
from sciconfig._settings.sources import Sources
from sciconfig._settings.table import SETTINGS, WITH_DEADLINE
from sciconfig._util.messages import caller, warn_once
from sciconfig.errors import ConfigError, TooLateError


class Change(NamedTuple):
    #: All that the program has stated, once the change is made.
    stated: Stated
    #: What this call states.
    written: Collection[Entry] = ()
    on_refusal: Callable[[ConfigError], None] = validation.reject
    #: The overrides that are open afterwards, if they are others.
    blocks: tuple[Block, ...] | None = None
    #: The sources to use, if not the present ones.
    sources: Sources | None = None

    def asked_for(self, plan: Plan) -> dict[str, Entry]:
        """Asked for by name, a value is applied even if it is in force: a seed restarts."""
        named = (entry for entry in self.written if entry.level >= Level.FLAG)
        return {entry.name: entry for entry in named if plan.entries[entry.name] == entry}

    @property
    def has_deadline(self) -> bool:
        return any(entry.name in WITH_DEADLINE for entry in self.written)


class Writer(SettingsView):
    def __init__(self) -> None:
        super().__init__()
        self.reach = recipients.Reach.NAMED
        self._is_load_expected = False
        self._lock = threading.RLock()
        #: True while a change is under way. It may import frameworks, which need no catching up.
        self.is_changing = False
        self._blocks: tuple[Block, ...] = ()
        self._closed: dict[str, str] = {}
        self._traced: tuple[Any, ...] = ()
        self._float_name: Callable[[], str] = lambda: "float32"

    def _is_named(self, backend: Entry) -> bool:
        return backend.source != DETECTED or self.choice.fixed is not None

    def _make(self, change: Change, way: Callable[[Change, Plan, ExitStack], None]) -> None:
        """``way`` is ``_stage`` or ``_enforce``. The caller holds the lock."""
        was_changing, was_loaded = self.is_changing, self.loaded
        change = change._replace(sources=change.sources or self.sources or Sources())
        try:
            self.is_changing = True
            plan = self._plan(change)
            with ExitStack() as undo:
                undo.callback(self.current.clear)
                undo.callback(environment.snapshot())
                way(change, plan, undo)
                undo.pop_all()
            self.is_changing = was_changing
        except BaseException:  # Not a finally, whose own line a Ctrl-C could skip.
            self.is_changing = was_changing
            raise
        if self.loaded and not was_loaded and plan.launch.size > 1:
            ranks.hooks().on_load()

    def _plan(self, change: Change) -> Plan:
        assert change.sources is not None
        entries = self._merge(change.stated, change.sources)
        spec = self._frameworks.named_by(entries["backend"]).spec
        # Once loaded, a mask that the program changes counts only if it asks for devices again.
        is_settled = bool(self.loaded) and all(e.name != "devices" for e in change.written)
        plan = Plan(spec, entries, self.plan, is_settled)
        for name, reason in self._closed.items():
            if self.plan and plan.targets.get(name) != self.plan.targets.get(name):
                with plan.blame(name):
                    raise TooLateError(
                        f"cannot be applied: {reason}. Set it at the top of the program, or run "
                        f"with {SETTINGS[name].variable}={plan.value(name)}."
                    )
        return plan

    def _stage(self, change: Change, plan: Plan, undo: ExitStack) -> None:
        """Before the load: reach the frameworks that are there, and import and fix nothing."""
        backend, chosen = plan.entries["backend"], self._frameworks.of(plan.spec)
        is_named = self._is_named(backend)
        if backend.level > Level.DEFAULT:
            with plan.blame("backend"):
                registry.require(plan.spec)
        recipients_of = recipients.recipients_of(
            plan, self._frameworks, self.reach, is_named, change.on_refusal
        )
        accepted = validation.check(plan, recipients_of)

        apply.accept(accepted, self._frameworks.values(), undo)
        # Only for a program that will need them: they may choose between a framework's modes.
        is_needed = self._is_load_expected or len(plan.entries) > 1
        needs = chosen.controls.variables() if is_named and is_needed else {}
        environment.write({**needs, **apply.variables(plan, accepted)}, change.has_deadline)
        for framework in accepted:
            if framework.is_imported:
                apply.apply(framework, plan, change.asked_for(plan), undo)
        self._offer_seed(plan, undo)
        is_reached = chosen.is_imported and (is_named or self.reach is recipients.Reach.ALL)
        if is_reached and plan.spec.handle:  # NumPy is there for any backend.
            apply.review(chosen, plan)
        self._commit(change, plan, undo)

    def _enforce(self, change: Change, plan: Plan, undo: ExitStack) -> None:
        """Bring the backend in line with the plan, and load it if that has not been done."""
        framework, asked_for = self._frameworks.of(plan.spec), change.asked_for(plan)
        share = Recipient(framework, SETTINGS, change.on_refusal)
        if not self.loaded:
            with plan.blame("backend"):
                registry.require(plan.spec)
        accepted = validation.check(plan, [share])

        apply.accept(accepted, self._frameworks.values(), undo)
        wanted = {**framework.controls.variables(), **apply.variables(plan, accepted)}
        environment.write(wanted, change.has_deadline or not self.loaded)
        if not self.loaded:
            self._load(share, plan, asked_for.values(), undo)
        apply.apply(framework, plan, asked_for, undo)
        if "random_seed" in asked_for:
            undo.callback(seeding.snapshot(plan.spec))
            seeding.restart(plan.spec, plan.value("random_seed"))
        else:
            self._offer_seed(plan, undo)
        apply.review(framework, plan)
        keras_patches.refuse_foreign_tensors(plan.spec)

        traced = [n for n, row in SETTINGS.items() if row.traced or n in plan.spec.traced]
        control = framework.controls.settings.get("default_float")
        self._commit(
            change,
            plan,
            undo,
            _traced=tuple(plan.targets.get(name, SETTINGS[name].default) for name in traced),
            _float_name=control.name if isinstance(control, FloatControl) else self._float_name,
            sources=change.sources,
            loaded=plan.spec,
        )

    def _load(
        self, share: Recipient, plan: Plan, calls: Collection[Entry], undo: ExitStack
    ) -> None:
        framework = share.framework
        cause = next((entry.where for entry in calls), None) or f"its first use at {caller()[1]}"
        if not framework.is_imported:
            apply.import_framework(framework, plan, cause, undo)
            # Some refusals need the framework itself.
            apply.accept(validation.check(plan, [share]), [framework], undo)
        self.choice.fix(plan.entries["backend"], cause)
        framework.controls.prepare()
        apply.replace_defaults(framework, framework.controls.settings, undo)
        # The seed belongs to the graph, and a new graph has none.
        if plan.spec.is_symbolic and framework.controls.generators.read() is None:
            seeding.offer_again(plan.spec.framework)

    def _offer_seed(self, plan: Plan, undo: ExitStack) -> None:
        seed = plan.value("random_seed")
        if seeding.is_due(plan.spec, seed):
            undo.callback(seeding.snapshot(plan.spec))
            seeding.offer(plan.spec, seed)

    def _commit(self, change: Change, plan: Plan, undo: ExitStack, **loaded: Any) -> None:
        assert change.sources is not None
        for message in plan.warnings:
            warn_once(message, message)
        for name in {entry.name for entry in change.written if entry.level >= Level.FLAG}:
            report.warn_if_overridden(plan.entries[name], plan.spec, change.stated, change.sources)
        held = self.plan.entries if self.plan and (self.loaded or not loaded) else {}
        if loaded:
            report.log_changes(held, plan.entries)
        else:
            report.log_changes(report.staged(held), report.staged(plan.entries))
        blocks = self._blocks if change.blocks is None else change.blocks
        undo.callback(vars(self).update, dict(vars(self)))
        vars(self).update(plan=plan, stated=change.stated, _blocks=blocks, **loaded)
        self.current.clear()
