"""Ask the controls whether a plan can be honoured. Nothing here changes anything."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import Control
from sciconfig._runtime.framework import Framework, Recipient
from sciconfig._runtime.plan import Plan
from sciconfig._settings.table import SETTINGS
from sciconfig._util.messages import warn_once
from sciconfig.errors import ConfigError, TooLateError, UnsupportedError

#: For each framework, all the targets that it is to hold.
Accepted = dict[Framework, dict[str, Any]]


def reject(error: ConfigError) -> None:
    raise error


def carry_on(error: ConfigError) -> None:
    """For a change that cannot be refused as a whole, such as the end of an override."""
    warn_once(str(error), f"{error} Carrying on without it.")


def ignore(error: ConfigError) -> None:
    """For a framework that may never be the backend."""


def check(plan: Plan, recipients_of: Iterable[Recipient]) -> Accepted:
    accepted: Accepted = {}
    for framework, names, on_refusal in recipients_of:
        targets = accepted.setdefault(framework, dict(framework.accepted))
        for name in names:
            if not SETTINGS[name].controlled or not (name in plan.targets or name in targets):
                continue
            try:
                with plan.blame(name):
                    _check_one(framework, name, plan, targets)
            except ConfigError as error:
                was_implied = targets.get(name) == "implied" and name not in plan.targets
                if name in plan.without_effect or was_implied:
                    continue
                if name in plan.implied and on_refusal is not ignore:
                    plan.warnings.append(f"{error} Carrying on without it.")
                else:
                    on_refusal(error)
    return accepted


def _check_one(framework: Framework, name: str, plan: Plan, targets: dict[str, Any]) -> None:
    target, control = plan.targets.get(name), framework.controls.settings.get(name)
    if control is None:
        if target != SETTINGS[name].neutral:
            raise _no_control(framework, name)
    elif target is None:
        _check_in_time(framework, name, control, plan)
        del targets[name]
    else:
        control.check(target, plan.targets)
        if targets.get(name) != target:
            _check_in_time(framework, name, control, plan)
        applied = framework.applied.get(name)
        if framework.is_imported and (applied is None or applied.target != target):
            control.probe(target, plan.targets)
        targets[name] = target


def _no_control(framework: Framework, name: str) -> UnsupportedError:
    able = [spec.name for spec in registry.built_in() if name in spec.controls.settings]
    neutral = SETTINGS[name].neutral
    choices = "" if neutral is None else f"Choices: {str(neutral).lower()}. "
    return UnsupportedError(
        f"is not supported: {framework.spec.name} has no control for it. {choices}"
        f"Leave it unset, or use a backend that has one: {', '.join(able)}."
    )


def _check_in_time(framework: Framework, name: str, control: Control, plan: Plan) -> None:
    can_be_late = control.is_shared or framework.is_imported
    reason = control.too_late(plan.targets.get(name)) if can_be_late else None
    if reason is None:
        return
    cause = f" It was started by {framework.started_by}." if framework.started_by else ""
    value = plan.value(name)
    other = "" if value is None else f", or run with {SETTINGS[name].variable}={value}"
    raise TooLateError(
        f"cannot be applied: {reason}.{cause} Set it at the top of the program{other}."
    )
