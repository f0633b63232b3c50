"""Which frameworks get which settings before the load, while the backend may yet change."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum

from sciconfig._backends import registry
from sciconfig._runtime import validation
from sciconfig._runtime.framework import Frameworks, Recipient
from sciconfig._runtime.plan import Plan
from sciconfig._settings.table import SETTINGS, WITH_DEADLINE
from sciconfig._util.imports import is_installed, is_ready
from sciconfig.errors import ConfigError

_WITHOUT_DEADLINE = tuple(name for name in SETTINGS if name not in WITH_DEADLINE)


class Reach(Enum):
    """Who gets the settings with no deadline, as soon as it is imported."""

    #: The backend's framework, if the backend is named. Otherwise they wait for the load.
    NAMED = "named"
    #: Any framework, for a script that may never use sciconfig.
    ALL = "all"


def recipients_of(
    plan: Plan,
    frameworks: Frameworks,
    reach: Reach,
    is_named: bool,
    on_refusal: Callable[[ConfigError], None],
) -> list[Recipient]:
    """The backend's come last, so that its variables win."""
    found = []
    for spec in registry.built_in():
        # Until one is named, any framework may turn out to be it. NumPy always takes part.
        takes_part = not spec.handle if is_named else is_installed(spec.framework)
        if takes_part and spec != plan.spec:
            found.append(Recipient(frameworks.of(spec), WITH_DEADLINE, validation.ignore))
    for spec in registry.detect() if reach is Reach.ALL else ():
        if spec.handle and spec.framework != plan.spec.framework and is_ready(spec.framework):
            found.append(Recipient(frameworks.of(spec), SETTINGS, validation.carry_on))
    chosen = frameworks.of(plan.spec)
    found.append(Recipient(chosen, WITH_DEADLINE, on_refusal))
    if chosen.is_imported and (is_named or reach is Reach.ALL):
        # Code may still replace a value from a file or a default, so only the load rejects it.
        is_final = reach is Reach.ALL
        found.append(
            Recipient(chosen, _WITHOUT_DEADLINE, on_refusal if is_final else validation.carry_on)
        )
    return found
