"""Carry checked targets to the environment and the frameworks.

Each step puts its own undoing on a stack before it changes anything, so that an error or a Ctrl-C
at any line leaves all as it was.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack

from sciconfig._backends.contract.settings import Control
from sciconfig._runtime import seeding
from sciconfig._runtime.framework import Applied, Framework
from sciconfig._runtime.plan import Plan
from sciconfig._runtime.validation import Accepted
from sciconfig._settings.table import SETTINGS, WITH_DEADLINE
from sciconfig._util.messages import warn_once
from sciconfig.errors import BackendUnavailableError, ConfigError, UnsupportedError


def accept(accepted: Accepted, everyone: Iterable[Framework], undo: ExitStack) -> None:
    """Note the targets. A framework that has no share, and is not imported, gives up its own."""
    for framework in everyone:
        if framework in accepted or not framework.is_imported:
            undo.callback(setattr, framework, "accepted", framework.accepted)
            framework.accepted = accepted.get(framework, {})
        if not framework.is_imported:
            framework.read_at_import = frozenset(framework.accepted)


def variables(plan: Plan, frameworks: Iterable[Framework]) -> Mapping[str, str | None]:
    """What the frameworks read at their start. Of two that want one variable, the later wins."""
    wanted: dict[str, str | None] = {}
    for framework in frameworks:
        for name, target in framework.accepted.items():
            wanted.update(framework.controls.settings[name].variables(target, plan.targets))
    return wanted


def import_framework(framework: Framework, plan: Plan, cause: str, undo: ExitStack) -> None:
    spec = framework.spec
    undo_draws = seeding.host_snapshot()  # The import of JAX draws from NumPy.
    with plan.blame("backend"):
        try:
            framework.controls.import_framework(spec.framework)
        except Exception as error:
            raise BackendUnavailableError(
                f"is installed, but importing {spec.framework} fails with {error!r}. "
                f"Reinstall it with `{spec.install}`, or name another backend."
            ) from error
    undo_draws()
    if framework.controls.starts_at_import():
        # It has read our variables for good, whatever becomes of this write.
        framework.started_by = f"the load for {cause}"
        read = {name: t for name, t in framework.accepted.items() if name in WITH_DEADLINE}
        undo.pop_all()
        undo.callback(setattr, framework, "accepted", read)


def replace_defaults(framework: Framework, names: Iterable[str], undo: ExitStack) -> None:
    """Once for each setting, so that what the program gives the framework later stays."""
    for name in set(names) - framework.replaced:
        control = framework.controls.settings[name]
        if type(control).replace_default is not Control.replace_default:
            undo.callback(control.snapshot())
            undo.callback(setattr, framework, "replaced", framework.replaced)
            framework.replaced |= {name}
            control.replace_default()


def apply(framework: Framework, plan: Plan, asked_for: Collection[str], undo: ExitStack) -> None:
    """Give an imported framework the targets that have changed, and those ``asked_for`` by name."""
    controls = framework.controls.settings
    undo.callback(setattr, framework, "applied", framework.applied)
    applied = framework.applied = dict(framework.applied)
    names = [name for name in SETTINGS if name in framework.accepted or name in applied]
    for name in sorted(names, key=lambda name: controls[name].is_final):
        control, target, held = controls[name], framework.accepted.get(name), applied.get(name)
        is_held = held is not None and held.target == target
        if is_held and (name not in asked_for or control.too_late(target)):
            continue
        replace_defaults(framework, [name], undo)
        restore = control.snapshot()
        undo.callback(restore)
        if target is None:
            applied.pop(name).unset()
            continue
        if held is not None:
            unset = held.unset
        else:
            unset = control.as_if_unset() if name in framework.read_at_import else restore
        with plan.blame(name):
            try:
                control.apply(target, plan.targets)
            except ConfigError:
                raise
            except Exception as error:
                raise UnsupportedError(f"was refused by the framework: {error!r}.") from error
        applied[name] = Applied(target, unset)
        if control.starts_devices and name in plan.entries and name not in plan.without_effect:
            framework.started_by = framework.started_by or f"{name} from {plan.entries[name].where}"


def review(framework: Framework, plan: Plan) -> None:
    """Warn of what holds in an imported framework, but is probably not what was meant."""
    gpus, request, spec = plan.targets.get("devices"), plan.value("devices"), framework.spec
    is_idle = gpus and gpus.ids and not framework.controls.supports_gpu()
    # NumPy has no other build, so "auto" there is no mistake.
    if is_idle and request and (spec.handle or request != "auto"):
        warn_once(
            "CPU-only build",
            f"devices = {request!r} (from {plan.entries['devices'].where}) chose a GPU, but this "
            f"{spec.framework} is a CPU-only build, so it computes on the CPU. Install a GPU "
            "build, or use a backend that has one.",
        )
    for message in framework.controls.cautions():
        warn_once(message, message)
