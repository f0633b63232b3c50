"""Make the settings hold for a script that does not ask for them.

Loading the backend first would pass every deadline before the script's own ``set_backend``, and
would guess at the framework. So each package gets the settings at the end of its own import, as
after ``import sciconfig``. But here no backend need be named, and a refusal ends the run.
"""

from __future__ import annotations

import os

from sciconfig._runtime import seeding, validation
from sciconfig._runtime.backend_choice import DETECTED
from sciconfig._runtime.recipients import Reach
from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import Entry, Level
from sciconfig._settings.table import SETTINGS
from sciconfig._util import imports
from sciconfig.errors import ConfigError


class Refused(BaseException):
    """A setting that was refused during an import. The script must not catch it and go on."""


def export(entries: list[Entry]) -> None:
    """Hand flags down as variables, to the script's subprocesses and to DeepXDE itself."""
    for entry in entries:
        # A child inherits our mask and caps, and would count GPU ids within that mask.
        if entry.level is not Level.FLAG or entry.name in ("devices", "gpu_memory"):
            continue
        row = SETTINGS[entry.name]
        if entry.name == "backend":
            os.environ.pop(row.variable, None)
            os.environ[row.other_variables[0]] = entry.value
        else:
            os.environ[row.variable] = entry.text


class _ImportListener(imports.Listener):
    def before_import(self, package: str) -> None:
        seeding.begin_import()

    def after_import(self, package: str) -> None:
        seeding.end_import()
        try:
            runtime.catch_up(validation.reject)
            if not runtime.is_changing and runtime.chosen_backend().source != DETECTED:
                framework = runtime.preview().spec.framework
                # A script that imports NumPy may yet name another backend.
                if framework != "numpy" and imports.is_ready(framework):
                    runtime.load()
        except ConfigError as error:
            raise Refused(str(error)) from error


def start() -> None:
    """Seed Python, and wait for the imports. The entries are already written."""
    runtime.expect_load()
    runtime.reach = Reach.ALL
    arrivals = _ImportListener()
    imports.listen(arrivals)
    arrivals.after_import("")
