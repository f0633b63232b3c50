"""Keep one framework in step with a plan, through its controls."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import ExitStack
from typing import Any

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import BackendSpec, Control, Undo
from sciconfig._runtime.plan import Plan
from sciconfig._settings.table import SETTINGS
from sciconfig._util.imports import cancel, is_imported, when_imported
from sciconfig._util.messages import warn, warn_once
from sciconfig.errors import BackendUnavailableError, ConfigError, TooLateError, UnsupportedError


class Driver:
    def __init__(self, spec: BackendSpec) -> None:
        self.spec = spec
        self.controls = spec.controls
        #: Targets that were in time. Their variables are written.
        self.accepted: dict[str, Any] = {}
        #: Targets that the imported framework was given, each with the way back to unset.
        self._applied: dict[str, tuple[Any, Undo]] = {}
        #: The call of ours that started the framework's devices, if one did.
        self.started_by: str | None = None
        self._waiting: Plan | None = None
        #: Settings whose variables were in place before the framework's import.
        self._early: set[str] = set()

    def _control(self, name: str, target: Any) -> Control | None:
        control = self.controls.settings.get(name)
        if control is None and target != SETTINGS[name].neutral:
            able = [s.name for s in registry.built_in() if name in s.controls.settings]
            neutral = SETTINGS[name].neutral
            choices = "" if neutral is None else f"Choices: {str(neutral).lower()}. "
            raise UnsupportedError(
                f"is not supported: {self.spec.name} has no control for it. {choices}"
                f"Leave it unset, or use a backend that has one: {', '.join(able)}."
            )
        return control

    def _check_in_time(self, name: str, control: Control, target: Any, plan: Plan) -> None:
        can_be_late = control.is_shared or is_imported(self.spec.framework)
        reason = control.too_late(target) if can_be_late else None
        if reason is None:
            return
        row = SETTINGS[name]
        cause = f" It was started by {self.started_by}." if self.started_by else ""
        value = plan.value(name)
        other = "" if value is None else f", or run with {row.variable}={value}"
        raise TooLateError(
            f"cannot be applied: {reason}.{cause} Set it at the top of the program{other}."
        )

    def vet(self, plan: Plan, names: Collection[str], lenient: bool = False) -> dict[str, Any]:
        """The targets to hand over, after every check. Changes nothing.

        When ``lenient``, as for a target that nobody asked for, a refusal is only a warning.
        """
        accepted = dict(self.accepted)
        for name in names:
            target = plan.targets.get(name)
            if not SETTINGS[name].controlled or (target is None and name not in accepted):
                continue
            try:
                with plan.blame(name):
                    self._vet(name, target, plan, accepted)
            except ConfigError as error:
                was_implied = accepted.get(name) == "implied" and target is None
                if name in plan.without_effect or was_implied:
                    continue
                if name not in plan.implied and not lenient:
                    raise
                plan.warnings.append(f"{error} Carrying on without it.")
        return accepted

    def _vet(self, name: str, target: Any, plan: Plan, accepted: dict[str, Any]) -> None:
        if target is None:
            self._check_in_time(name, self.controls.settings[name], None, plan)
            del accepted[name]
            return
        control = self._control(name, target)
        if control is None:
            return
        control.check(target, plan.targets)
        if accepted.get(name) != target:
            self._check_in_time(name, control, target, plan)
        if is_imported(self.spec.framework) and self._applied.get(name, (None,))[0] != target:
            control.probe(target, plan.targets)
        accepted[name] = target

    def accept(self, accepted: dict[str, Any], undo: ExitStack) -> None:
        undo.callback(setattr, self, "accepted", self.accepted)
        self.accepted = accepted
        if not is_imported(self.spec.framework):
            self._early = set(accepted)

    def variables(self, plan: Plan) -> dict[str, str | None]:
        wanted: dict[str, str | None] = {}
        for name, target in self.accepted.items():
            wanted.update(self.controls.settings[name].variables(target, plan.targets))
        return wanted

    def import_framework(self) -> None:
        cancel(self.spec.framework, self.spec.name)
        try:
            self.controls.import_framework(self.spec.framework)
        except Exception as error:
            raise BackendUnavailableError(
                f"is installed, but importing {self.spec.framework} fails with {error!r}. "
                f"Reinstall it with `{self.spec.install}`, or name another backend."
            ) from error

    def apply(self, plan: Plan, again: Collection[str], undo: ExitStack) -> None:
        """Give the imported framework what has changed, and what was asked for ``again``."""
        undo.callback(setattr, self, "_applied", self._applied)
        applied = self._applied = dict(self._applied)
        names = [name for name in SETTINGS if name in self.accepted or name in applied]
        for name in sorted(names, key=lambda name: self.controls.settings[name].is_final):
            target = self.accepted.get(name)
            held, baseline = applied.get(name, (None, None))
            control = self.controls.settings[name]
            if target == held and (name not in again or control.too_late(target)):
                continue
            restore = control.snapshot()
            undo.callback(restore)
            if target is None:
                applied.pop(name)[1]()
                continue
            baseline = baseline or (control.as_if_unset() if name in self._early else restore)
            with plan.blame(name):
                try:
                    control.apply(target, plan.targets)
                except ConfigError:
                    raise
                except Exception as error:
                    raise UnsupportedError(f"was refused by the framework: {error!r}.") from error
            applied[name] = (target, baseline)
            if control.starts_devices and name in plan.entries and name not in plan.without_effect:
                self.started_by = self.started_by or f"{name} from {plan.entries[name].where}"

    def apply_at_import(self, plan: Plan, undo: ExitStack) -> None:
        """A script may import its framework itself, and never call sciconfig again."""

        def catch_up() -> None:
            try:
                with ExitStack() as stack:
                    self.apply(self._waiting or plan, (), stack)
                    stack.pop_all()
            except ConfigError as error:
                warn(str(error))

        undo.callback(setattr, self, "_waiting", self._waiting)
        self._waiting = plan
        if self.accepted:
            when_imported(self.spec.framework, self.spec.name, catch_up)

    def review(self, plan: Plan) -> None:
        """Warn of what holds in the loaded framework, but is probably not what was meant."""
        cards = plan.targets.get("devices")
        is_idle = cards and cards.ids and not self.controls.supports_gpu()
        # NumPy has no other build, so "auto" there is no mistake.
        if (
            is_idle
            and plan.value("devices")
            and (self.spec.handle or plan.value("devices") != "auto")
        ):
            warn_once(
                "CPU-only build",
                f"devices = {plan.value('devices')!r} (from {plan.entries['devices'].where}) "
                f"chose a GPU, but this {self.spec.framework} is a CPU-only build, so it computes "
                "on the CPU. Install a GPU build, or use a backend that has one.",
            )
        for message in self.controls.cautions():
            warn_once(message, message)
