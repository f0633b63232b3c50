"""Takes every setting that some backend takes, with a note of the backends that refuse it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sciconfig._backends import registry
from sciconfig._backends.contract.settings import Control, Controls, FloatControl, Targets, Undo
from sciconfig._backends.numpy.controls import CONTROLS as _NUMPY
from sciconfig._backends.strict import findings
from sciconfig._settings.table import SETTINGS
from sciconfig.errors import ConfigError

_noted: set[tuple[str, str]] = set()


def _refuses(controls: Controls, name: str, value: Any, targets: Targets) -> bool:
    if name not in controls.settings:
        return bool(value != SETTINGS[name].neutral)
    try:
        controls.settings[name].check(value, targets)
    except ConfigError:
        return True
    return False


class Noting(FloatControl):
    """NumPy's own control acts wherever it can."""

    def __init__(self, setting: str) -> None:
        self._setting, self._numpy = setting, _NUMPY.settings.get(setting, Control())

    def check(self, value: Any, targets: Targets) -> None:
        name, specs = self._setting, registry.built_in()
        refusing = [s.name for s in specs if _refuses(s.controls, name, value, targets)]
        at = findings.place()
        if refusing and at is not None and (name, repr(value)) not in _noted:
            _noted.add((name, repr(value)))
            text = (
                f"{name} = {value!r} is refused on {', '.join(refusing)}. To leave the script "
                f"portable, give it from outside, as {SETTINGS[name].variable}, or in the "
                "backend's own table in sciconfig.toml."
            )
            findings.keep(findings.Finding(at.path, at.line, text, is_note=True))

    def variables(self, value: Any, targets: Targets) -> Mapping[str, str | None]:
        return self._numpy.variables(value, targets)

    def apply(self, value: Any, targets: Targets) -> None:
        if not _refuses(_NUMPY, self._setting, value, targets):
            self._numpy.apply(value, targets)

    def read(self) -> Any:
        return self._numpy.read()

    def snapshot(self) -> Undo:
        return self._numpy.snapshot()


CONTROLS = Controls({name: Noting(name) for name, row in SETTINGS.items() if row.controlled})
